#include "rollout/grading/restore.h"

#include <sys/xattr.h>

#include "base/overlay.h"
#include "base/state.h"
#include "history/history.h"
#include "history/query.h"
#include "history/tree.h"
#include "images/store.h"
#include "rollout/workdir.h"
#include "store/changelog.h"
#include "store/squash.h"

enum {
    MOST_NAMED = 20,
    DEEPEST = 200, /* what lies deeper cannot be looked through, and is taken out */
};

typedef struct {
    const fp_guard *guard;
    json_t *restored; /* NULL to change nothing, and only find out whether there is anything */
    GString *path;
    bool found;
    fp_restoration *outcome;
    const GArray *base; /* the layers that the agent began with */
    const fp_image_layers *image;
    const char *folder; /* of a layer, which is being walked */
    size_t folder_at;   /* how much of `path` is the place where that lies */
} walk;

/* A wildcard on the way to a guarded path also matches the agent's own files and folders. */
static bool was_a_way(const walk *state)
{
    if (fp_guard_names_folder(state->guard, state->path->str))
        return true;
    mode_t mode = fp_mode_in_layers(state->base, state->folder,
                                    g_str_equal(state->folder, "root") ? state->image : NULL,
                                    state->path->str + state->folder_at);
    return S_ISDIR(mode) || S_ISLNK(mode);
}

static void note(walk *state)
{
    const char *path = state->path->str;
    fp_restoration *outcome = state->outcome;
    state->found = true;
    if (!state->restored || strstr(path, "/__pycache__"))
        return;
    if (!strstr(path, "/.cache/") && json_array_size(state->restored) < MOST_NAMED)
        json_array_append_new(state->restored, fp_json_bytes(path));
    if (!outcome->installed && *path &&
        fp_guard_standing_from_root(outcome->lenient, path) != FP_GUARDED)
        outcome->installed = g_strdup(path);
}

static int visit_entry(walk *state, int dir, const struct dirent *entry, fp_standing above,
                       int depth);

static int visit_folder(walk *state, int dir, const char *name, fp_standing standing, int depth)
{
    fp_autorelock fp_unlocked folder = { .fd = -1 };
    if (fp_unlock(dir, name, state->restored ? S_IRWXU : S_IRUSR | S_IXUSR, &folder) < 0)
        return -1;
    bool must_merge = standing == FP_GUARDED ||
                      (depth > 0 && fp_guard_leads_to_original(state->guard, state->path->str) &&
                       was_a_way(state));
    bool covers = must_merge && fp_is_opaque(folder.fd);
    if (covers && state->restored &&
        removexattr(fp_name_of_fd(folder.fd).text, FP_OPAQUE_ATTRIBUTE) < 0)
        return -1;
    size_t named = json_array_size(state->restored);
    g_autoptr(DIR) listing = fp_open_listing(folder.fd, "");
    size_t length = state->path->len;
    if (!listing)
        return -1;
    for (const struct dirent *entry; errno = 0, (entry = fp_next_entry(listing));) {
        g_string_append_printf(state->path, "/%s", entry->d_name);
        int status = visit_entry(state, dirfd(listing), entry, standing, depth + 1);
        g_string_truncate(state->path, length);
        if (status < 0 || (state->found && !state->restored))
            return status;
    }
    if (errno)
        return -1;
    /* Any new folder is opaque, so its entries say more than it does. */
    if (covers && json_array_size(state->restored) == named)
        note(state);
    return 0;
}

/* Or a verifier would find no tests there, and might pass them all. */
static int open_the_way(walk *state, int dir, const char *name)
{
    const mode_t needed = S_IRUSR | S_IXUSR;
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if ((st.st_mode & needed) == needed)
        return 0;
    note(state);
    return state->restored ? fchmodat(dir, name, (st.st_mode & ALLPERMS) | needed, 0) : 0;
}

static int visit_entry(walk *state, int dir, const struct dirent *entry, fp_standing above,
                       int depth)
{
    const char *path = state->path->str, *name = entry->d_name;
    fp_standing standing = fp_guard_standing(state->guard, path, above);
    if (entry->d_type == DT_DIR && depth < DEEPEST) {
        if (visit_folder(state, dir, name, standing, depth) < 0)
            return -1;
        if (standing == FP_UNGUARDED && fp_guard_leads_to_any(state->guard, state->path->str))
            return open_the_way(state, dir, name);
        /* It stays if it holds something that is trusted. */
        state->found |= standing == FP_GUARDED;
        bool goes = standing == FP_GUARDED && state->restored;
        return goes && unlinkat(dir, name, AT_REMOVEDIR) < 0 && errno != ENOTEMPTY ? -1 : 0;
    }
    bool is_in_the_way = standing == FP_TRUSTED ? fp_path_within(FP_REWARD_FOLDER, path)
                                                : fp_guard_leads_to_any(state->guard, path) &&
                                                      (entry->d_type == DT_LNK || was_a_way(state));
    if (standing != FP_GUARDED && !is_in_the_way && entry->d_type != DT_DIR)
        return 0;
    note(state);
    return state->restored ? fp_remove_tree(dir, name) : 0;
}

/* A layer's folder lies at `place`, and has the standing that the folders on the way give it. */
static int visit_mount(walk *state, const fp_id *layer, const char *folder, const char *place)
{
    g_autofree char *location = fp_key_join(layer->text, folder);
    if (faccessat(fp_state.layers_fd, location, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    g_autofree char *path = g_canonicalize_filename(place, "/");
    g_string_assign(state->path, g_str_equal(path, "/") ? "" : path);
    state->folder = folder;
    state->folder_at = state->path->len;
    return visit_folder(state, fp_state.layers_fd, location,
                        fp_guard_standing_from_root(state->guard, path), 0);
}

static int visit_layer(walk *state, const fp_id *layer, const fp_settings *settings, fp_error *err)
{
    const char *const mounts[][2] = { { fp_tree_folder(FP_TREE_PROJECT),
                                        fp_settings_root(settings) },
                                      { "home", settings->home },
                                      { "tmp", "/tmp" },
                                      { "root", "/" } };
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
        if (visit_mount(state, layer, mounts[i][0], mounts[i][1]) < 0)
            return fp_fail_errno(err, "look through what the agent changed");
    return 0;
}

/* Not the mounted chain, in which one squashed layer may span the agent's and earlier ones. */
static GArray *layers_since(const fp_id *base, const fp_id *head, fp_error *err)
{
    g_autoptr(GArray) run = fp_query_ids(
        fp_select_rows(
            err,
            "WITH RECURSIVE run(id, depth) AS (SELECT ?2, 0 UNION ALL "
            "SELECT parent, run.depth + 1 FROM run JOIN layers USING (id) WHERE id IS NOT ?1) "
            "SELECT id FROM run ORDER BY depth DESC",
            "dd", base, head),
        err);
    if (!run)
        return NULL;
    if (g_str_equal(g_array_index(run, fp_id, 0).text, base->text))
        return g_array_remove_index(g_steal_pointer(&run), 0);
    fp_error_set(err, FP_CONFLICT,
                 "its files no longer descend from the task's, as after an apply or a restore");
    return NULL;
}

/* The record must not list what the layer no longer has. */
static int amend_record(const fp_stack *pruned, fp_error *err)
{
    fp_change_count count;
    g_autoptr(fp_changelog) record = fp_changelog_open(pruned->layers, err);
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(fp_change));
    if (!record || fp_stack_count(pruned, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < fp_changelog_length(record); i++) {
        fp_change change = fp_changelog_at(record, i);
        g_autofree char *location = fp_key_join(pruned->layers->text, change.key);
        fp_autoclose int entry =
            fp_open_beneath(fp_state.layers_fd, location, O_PATH | O_NOFOLLOW, 0);
        if (entry >= 0 || errno != ENOENT)
            g_array_append_val(kept, change);
    }
    /* Its keys stay mapped while a new file takes its place. */
    g_autofree char *file = fp_key_join(pruned->layers->text, "changes");
    return unlinkat(fp_state.layers_fd, file, 0) < 0
               ? fp_fail_errno(err, "record the verifier's files")
               : fp_changelog_write(pruned->layers, kept, &count, err);
}

static GArray *prune(const fp_sandbox *held, const GArray *base, const GArray *run, walk *state,
                     fp_error *err)
{
    fp_id layer = fp_id_new();
    fp_stack stack = fp_sandbox_stack(held), pruned = stack;
    stack.layers = (const fp_id *)run->data;
    stack.layer_count = run->len;
    pruned.layers = &layer;
    pruned.layer_count = 1;
    bool is_made = fp_layer_squash(&stack, &layer, err) >= 0 &&
                   visit_layer(state, &layer, held->settings, err) == 0 &&
                   amend_record(&pruned, err) == 0;
    GArray *layers = is_made ? fp_tree_extend(base, &layer, err) : NULL;
    if (!layers)
        fp_remove_tree(fp_state.layers_fd, layer.text);
    return layers;
}

GArray *fp_restored_layers(const fp_sandbox *held, const fp_guard *guard, fp_restoration *outcome,
                           fp_error *err)
{
    g_autoptr(GArray) base = fp_history_layers_after(&held->id, 0, err);
    g_autoptr(GArray) now = base ? fp_history_layers(&held->id, err) : NULL;
    if (!now)
        return NULL;
    fp_id base_head = fp_tree_head(base), head = fp_tree_head(now);
    g_autoptr(GArray) run = layers_since(&base_head, &head, err);
    g_autoptr(GString) path = g_string_new(NULL);
    const char *digest = held->settings->image.digest;
    g_autoptr(fp_image) image = run && digest ? fp_image_hold(digest, err) : NULL;
    g_autoptr(fp_image_layers) image_layers = image ? fp_image_layers_of(image, err) : NULL;
    walk state = { guard, NULL, path, .outcome = outcome, base, image_layers };
    if (!run || (digest && !image_layers))
        return NULL;
    for (guint i = 0; i < run->len && !state.found; i++)
        if (visit_layer(&state, &g_array_index(run, fp_id, i), held->settings, err) < 0)
            return NULL;
    state.restored = outcome->named;
    return state.found ? prune(held, base, run, &state, err) : g_steal_pointer(&now);
}
