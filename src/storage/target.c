#include "storage/target.h"

#include "base/files.h"
#include "base/id.h"
#include "base/scratch.h"
#include "base/state.h"

const fp_storage *fp_storage_of(const fp_service *target)
{
    return target->kind == fp_storage_s3.kind        ? &fp_storage_s3
           : target->kind == fp_storage_archive.kind ? &fp_storage_archive
                                                     : &fp_storage_folder;
}

fp_service *fp_storage_target(const char *tenant, const char *name, char **environment,
                              fp_error *err)
{
    g_autofree char *usual = NULL;
    int found = name ? 1 : fp_service_default(tenant, FP_KEEPS_WORKSPACES, &usual, err);
    if (found == 0)
        fp_error_set(err, FP_NOT_FOUND,
                     "no storage is the default; name one, or add one with `forkpen provider add`");
    return found > 0
               ? fp_service_load(tenant, name ? name : usual, FP_KEEPS_WORKSPACES, environment, err)
               : NULL;
}

int fp_workspace_name_check(const char *name, fp_error *err)
{
    if (g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9_.-]{0,199}\\z", name, G_REGEX_RAW, 0))
        return 0;
    return fp_fail(err, FP_INVALID_ARGS,
                   "a workspace's name has up to 200 letters, digits, '.', '_' and '-', and starts "
                   "with a letter or digit; '%.80s' is none",
                   name);
}

int fp_storage_fail_absent(const fp_service *target, const char *name, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "%s has no workspace '%s'; see `forkpen workspace ls`",
                   target->name, name);
}

int fp_storage_fail_changed(const fp_service *target, const char *name, fp_error *err)
{
    return fp_fail(err, FP_CONFLICT,
                   "something else has changed the workspace '%s' in %s; to replace that, use "
                   "`forkpen workspace save --overwrite`",
                   name, target->name);
}

int fp_storage_test(const fp_service *target, json_t *report, fp_error *err)
{
    static const char empty_tar[1024];
    const fp_storage *storage = fp_storage_of(target);
    g_autofree char *name = g_strconcat("test-", fp_id_new().text, NULL);
    g_autofree char *stored = NULL, *fetched = NULL;
    fp_autoclose int archive = fp_scratch_file(err);
    if (archive >= 0 && fp_write_all(archive, empty_tar, sizeof empty_tar) < 0)
        return fp_fail_errno(err, "write in %s", fp_state.path);
    if (archive < 0 || storage->store(target, name, archive, FP_NO_VERSION, &stored, err) < 0)
        return -1;
    fp_error cause;
    fp_autoclose int copy = storage->fetch(target, name, &fetched, &cause);
    if (storage->remove(target, name, err) < 0)
        return -1;
    if (copy < 0)
        return fp_fail(err, cause.code, "%s", cause.message);
    return json_object_set_new(report, "checked", json_string("write, read and remove"));
}
