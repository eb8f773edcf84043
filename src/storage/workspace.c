#include "storage/workspace.h"

#include "base/archive.h"
#include "base/later.h"
#include "base/scratch.h"
#include "base/state.h"
#include "history/history.h"
#include "history/query.h"
#include "history/tree.h"
#include "sandbox/events.h"
#include "sandbox/records.h"
#include "storage/fingerprint.h"
#include "storage/layer_copy.h"
#include "store/flatten.h"

int fp_workspace_require_free(const fp_service *target, const char *name, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT sandboxes.name FROM workspaces JOIN sandboxes ON id = sandbox "
        "WHERE workspaces.tenant = ifnull(?, '') AND storage = ? AND workspaces.name = ?",
        "ttt", target->tenant, target->name, name);
    int found = query ? fp_query_step(query, err) : -1;
    return found <= 0 ? found
                      : fp_fail(err, FP_CONFLICT,
                                "the sandbox %s has the workspace '%s'; use that, or remove it",
                                fp_query_text(query, 0), name);
}

typedef struct {
    fp_sandbox *sandbox;
    const fp_service *target;
    const char *name, *version;
    const fp_id *layer; /* NULL for a new workspace */
} binding;

static int bind_sandbox(void *context, fp_error *err)
{
    const binding *bound = context;
    const fp_id *id = &bound->sandbox->id;
    g_autofree char *origin = g_strdup_printf("workspace %s", bound->name);
    if (fp_workspace_require_free(bound->target, bound->name, err) < 0 ||
        fp_records_save(bound->sandbox, err) < 0 ||
        (bound->layer &&
         fp_history_begin(id, &(fp_step){ "import", origin, .layer = bound->layer }, err) < 0))
        return -1;
    return fp_execute(err,
                      "INSERT INTO workspaces (sandbox, tenant, storage, name, version, head) "
                      "VALUES (?, ifnull(?, ''), ?, ?, ?, ?)",
                      "dttttd", id, bound->target->tenant, bound->target->name, bound->name,
                      bound->version, bound->layer);
}

int fp_workspace_restore(fp_sandbox *held, const fp_service *target, const char *name,
                         fp_error *err)
{
    fp_id layer = fp_id_new();
    g_autofree char *version = NULL;
    if (fp_workspace_require_free(target, name, err) < 0)
        return -1;
    fp_autoclose int archive = fp_storage_of(target)->fetch(target, name, &version, err);
    if (archive < 0 && err->code != FP_NOT_FOUND)
        return -1;
    binding bound = { held, target, name, archive < 0 ? FP_NO_VERSION : version,
                      archive < 0 ? NULL : &layer };
    if (bound.layer && fp_layer_from_archive(archive, held->settings->limits.disk, &layer, err) < 0)
        fp_error_prefix(err, "cannot restore the workspace '%s'", name);
    else if (fp_db_transaction(bind_sandbox, &bound, err) == 0)
        return fp_sandbox_reload_layers(held, err);
    fp_remove_tree(fp_state.layers_fd, layer.text);
    return -1;
}

int fp_workspace_is_bound(const fp_id *sandbox, fp_error *err)
{
    return fp_db_run("SELECT 1 FROM workspaces WHERE sandbox = ?", sandbox->text, err);
}

static bool is_no_whiteout(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *path,
                           const struct stat *st)
{
    return !S_ISCHR(st->st_mode);
}

static int pack_flat(const fp_stack *stack, const fp_id *flat, int archive, fp_error *err)
{
    const char *folder = fp_tree_folder(FP_TREE_PROJECT);
    g_autofree char *path = g_build_filename(flat->text, folder, NULL);
    fp_autorelock fp_unlocked tree = { .fd = -1 };
    if (mkdirat(fp_state.layers_fd, flat->text, 0700) < 0 ||
        fp_flatten(stack, folder, &(fp_new_layer){ flat }) < 0 ||
        (fp_unlock(fp_state.layers_fd, path, S_IRUSR | S_IXUSR, &tree) < 0 && errno != ENOENT))
        return fp_fail_errno(err, "gather the workspace's files");
    g_autoptr(fp_packer) packer = fp_packer_new(archive, FP_TAR_ZST, err);
    fp_pack_options options = { .admits = is_no_whiteout, .as_layer = true };
    if (!packer || (tree.fd >= 0 && fp_packer_add_tree(packer, tree.fd, &options, err) < 0))
        return -1;
    return fp_packer_finish(packer, err);
}

int fp_workspace_pack(const fp_sandbox *held, fp_error *err)
{
    fp_id flat = fp_id_new();
    fp_stack stack = fp_sandbox_stack(held);
    fp_autoclose int archive = fp_scratch_file(err);
    int status = archive < 0 ? -1 : pack_flat(&stack, &flat, archive, err);
    fp_later_remove(fp_state.layers_fd, &flat);
    return status < 0 ? -1 : fp_take_fd(&archive);
}

typedef struct {
    const char *storage, *name, *version;
    const char *attempt; /* "" if the last save is known to have arrived */
} stored_copy;

/* Those fields if its latest state may not be the one that is stored; else []. */
static json_t *find_unsaved(const fp_id *sandbox, const fp_id *head, bool in_any_case,
                            fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT storage, name, version, ifnull(attempt, '') FROM workspaces "
                       "WHERE sandbox = ? AND (head IS NOT ? OR attempt NOT NULL OR ?)",
                       "ddf", sandbox, head, in_any_case);
    int found = query ? fp_query_step(query, err) : -1;
    json_t *row = found < 0 ? NULL : json_array();
    for (int column = 0; found > 0 && column < sqlite3_column_count(query); column++)
        json_array_append_new(row, fp_json_bytes(fp_query_text(query, column)));
    return row;
}

/*
 * The version that this sandbox left in the target. That is a newer one than it noted, if its last
 * save arrived just before a crash or a full disk.
 */
static char *own_version(const fp_service *target, const stored_copy *copy, fp_error *err)
{
    if (!*copy->attempt)
        return g_strdup(copy->version);
    g_autofree char *version = NULL;
    fp_autoclose int archive = fp_storage_of(target)->fetch(target, copy->name, &version, err);
    if (archive < 0)
        return err->code == FP_NOT_FOUND ? g_strdup(copy->version) : NULL;
    g_autofree char *found = fp_archive_fingerprint(archive, err);
    return g_strdup(g_strcmp0(found, copy->attempt) == 0 ? version : copy->version);
}

static int note_attempt(const fp_id *sandbox, int archive, const char *expected, fp_error *err)
{
    g_autofree char *attempt = fp_archive_fingerprint(archive, err);
    if (!attempt || fp_execute(err,
                               "UPDATE workspaces SET attempt = ?, version = ifnull(?, version) "
                               "WHERE sandbox = ?",
                               "ttd", attempt, expected, sandbox) < 0)
        return -1;
    return fp_db_sync(err);
}

static int save_as(const fp_sandbox *held, const fp_service *target, const stored_copy *copy,
                   bool overwrite, fp_error *err)
{
    fp_id head = fp_tree_head(held->layers);
    g_autofree char *expected = overwrite ? NULL : own_version(target, copy, err), *version = NULL;
    fp_autoclose int archive = overwrite || expected ? fp_workspace_pack(held, err) : -1;
    if (archive < 0 || note_attempt(&held->id, archive, expected, err) < 0 ||
        fp_storage_of(target)->store(target, copy->name, archive, expected, &version, err) < 0 ||
        fp_execute(err,
                   "UPDATE workspaces SET version = ?, head = ?, saved_us = ?, failure = NULL, "
                   "attempt = NULL WHERE sandbox = ?",
                   "tdid", version, &head, g_get_real_time(), &held->id) < 0)
        return -1;
    return fp_db_sync(err);
}

int fp_workspace_save(const fp_sandbox *held, char **environment, bool overwrite, fp_error *err)
{
    fp_error ignored;
    fp_id head = fp_tree_head(held->layers);
    stored_copy copy;
    g_autoptr(json_t) row = find_unsaved(&held->id, &head, overwrite, err);
    if (!row ||
        json_unpack(row, "[ssss]", &copy.storage, &copy.name, &copy.version, &copy.attempt) < 0)
        return row ? 0 : -1;
    g_autoptr(fp_service) target =
        fp_storage_target(held->settings->owner.tenant, copy.storage, environment, err);
    if (target && save_as(held, target, &copy, overwrite, err) == 0)
        return 1;
    fp_execute(&ignored, "UPDATE workspaces SET failure = ? WHERE sandbox = ?", "bd", err->message,
               &held->id);
    fp_events_publish_of("workspace", held,
                         json_pack("{so}", "failure", fp_json_bytes(err->message)));
    /* Whoever removes a sandbox takes not_found to mean that it has gone. */
    err->code = err->code == FP_NOT_FOUND ? FP_UNAVAILABLE : err->code;
    return fp_fail_prefix(err, "the workspace was not saved, and %s is kept", held->name);
}

void fp_workspaces_tidy(void)
{
    fp_error ignored;
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT DISTINCT nullif(tenant, ''), storage FROM workspaces WHERE attempt NOT NULL",
        &ignored);
    while (query && fp_query_step(query, &ignored) > 0) {
        g_autoptr(fp_service) target =
            fp_storage_target(fp_query_text(query, 0), fp_query_text(query, 1), NULL, &ignored);
        if (target && fp_storage_of(target)->tidy)
            fp_storage_of(target)->tidy(target);
    }
}

void fp_workspace_describe(const fp_id *sandbox, json_t *object)
{
    fp_error ignored;
    g_autoptr(fp_query) query = fp_select_rows(
        &ignored, "SELECT storage, name, saved_us, failure FROM workspaces WHERE sandbox = ?", "d",
        sandbox);
    if (query && fp_query_step(query, &ignored) > 0)
        json_object_set_new(object, "workspace",
                            json_pack("{so so so? so}", "storage",
                                      fp_json_bytes(fp_query_text(query, 0)), "name",
                                      fp_json_bytes(fp_query_text(query, 1)), "saved",
                                      fp_json_time(sqlite3_column_int64(query, 2)), "failure",
                                      fp_json_bytes(fp_query_text(query, 3))));
}
