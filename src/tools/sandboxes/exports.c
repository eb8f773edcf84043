/* Tools that move a sandbox with its history. */
#include "base/draft.h"
#include "base/files.h"
#include "base/later.h"
#include "base/state.h"
#include "core/target.h"
#include "live/branch.h"
#include "live/frozen.h"
#include "storage/export.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/sandboxes/sandboxes.h"
#include "tools/tools.h"

static int write_with_base(const fp_sandbox *held, int archive, fp_error *err)
{
    fp_id base = fp_id_new();
    if (!held->settings->project.path || held->settings->frozen)
        return fp_export_write(held, NULL, archive, err);
    int status = fp_frozen_import(held->settings, NULL, NULL, &base, err) < 0
                     ? -1
                     : fp_export_write(held, &base, archive, err);
    fp_later_remove(fp_state.layers_fd, &base);
    return status;
}

/* The draft has no name until it is whole, so a copy of the project cannot take it in either. */
static int write_file(const fp_sandbox *held, const char *path, int64_t *size, fp_error *err)
{
    g_autofree char *folder = g_path_get_dirname(path);
    fp_autoclose int archive = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (archive < 0 || g_file_test(path, G_FILE_TEST_IS_DIR)) {
        errno = archive < 0 ? errno : EISDIR;
        return fp_fail_errno(err, "write %s", path);
    }
    if (write_with_base(held, archive, err) < 0)
        return -1;
    *size = lseek(archive, 0, SEEK_CUR);
    return fp_draft_publish(archive, path) < 0 ? fp_fail_errno(err, "write %s", path) : 0;
}

static int export(fp_call *call, fp_error *err)
{
    int64_t size;
    struct stat st;
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "file"), err);
    if (path && lstat(path, &st) == 0 && !S_ISREG(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is there, and is not a plain file", path);
    g_autoptr(fp_sandbox) held =
        path ? fp_sandbox_hold_settled(fp_arg_string(call, "sandbox"), err) : NULL;
    if (!held)
        return -1;
    fp_call_enter(call, &held->id, held->settings);
    if (fp_call_require_started(call, err) < 0 || write_file(held, path, &size, err) < 0)
        return -1;
    return json_object_update_new(
        call->result, json_pack("{so sI}", "file", fp_json_bytes(path), "size", (json_int_t)size));
}

const fp_tool fp_tool_sandbox_export = {
    .name = "sandbox_export",
    .help = "Write a sandbox, with its history and the project under it, to a tar.zst archive.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "file", FP_STRING, "The file of the host to write", .required = true },
            { 0 },
        },
    .run = export,
};

/* Of the options, an export decides only whether there is a project, and which image. */
static fp_settings *read_options(const fp_call *call, const json_t *manifest, fp_error *err)
{
    const json_t *image = json_object_get(manifest, "image");
    const char *digest = json_string_value(json_object_get(image, "digest"));
    const char *reference = json_string_value(json_object_get(image, "reference"));
    g_autoptr(json_t) args = json_copy(call->args);
    fp_call amended = *call;
    amended.args = args;
    json_object_set_new(args, "frozen", json_true());
    if (!json_is_true(json_object_get(manifest, "has_project")))
        json_object_del(args, "project");
    if (digest && !fp_arg_string(call, "image") &&
        g_regex_match_simple("^sha256:[0-9a-f]{64}\\z", digest, 0, 0))
        json_object_set_new(args, "image", json_string(digest));
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(&amended, NULL, err);
    if (!digest || (settings && g_strcmp0(settings->image.digest, digest) == 0) ||
        (!settings && err->code != FP_NOT_FOUND))
        return g_steal_pointer(&settings);
    fp_error_set(err, FP_CONFLICT,
                 "it needs the image %.200s (%.71s); get that with `forkpen image pull` first",
                 reference ? reference : "", digest);
    return NULL;
}

static int import(fp_call *call, fp_error *err)
{
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "file"), err);
    fp_autoclose int archive = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (archive < 0)
        return path ? fp_fail_errno(err, "open %s", path) : -1;
    g_autoptr(fp_export) source = fp_export_open(archive, err);
    const json_t *manifest = source ? fp_export_manifest(source) : NULL;
    g_autoptr(fp_settings) settings = source ? read_options(call, manifest, err) : NULL;
    if (!settings)
        return -1;
    fp_sandbox_spec spec = fp_sandbox_options_spec(call, settings);
    spec.name = spec.name ? spec.name : json_string_value(json_object_get(manifest, "name"));
    g_autoptr(fp_sandbox) held = fp_sandbox_new(&spec, err);
    if (!held)
        return -1;
    fp_call_mark_started(call);
    if (fp_export_load(source, held, err) < 0)
        return -1;
    fp_call_enter(call, &held->id, held->settings);
    return json_object_update_new(call->result, fp_sandbox_describe(held));
}

const fp_tool fp_tool_sandbox_import = {
    .name = "sandbox_import",
    .help =
        "Make a sandbox from an export. It is frozen, and applies to the project that is given.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "file", FP_STRING, "The file of the host to read", .required = true },
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = import,
};
