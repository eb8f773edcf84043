#include "history/import.h"

#include <string.h>

#include "base/state.h"
#include "store/changelog.h"

enum {
    ATTEMPTS = 3
};

typedef struct {
    const char *key;
    struct stat st;
} folder;

typedef struct {
    const fp_import_request *request;
    const fp_id *layer;
    int layer_fd;
    GStringChunk *keys;
    GArray *changes;
    /* Of the tree in hand: */
    fp_watch_period *period;
    int root, shim;
    GArray *folders; /* each after the one that holds it */
} importer;

static int finish(int dir, const char *name, const struct stat *st)
{
    const struct timespec times[] = { st->st_atim, st->st_mtim };
    mode_t mode = st->st_mode & (S_ISDIR(st->st_mode) ? ALLPERMS : ACCESSPERMS);
    if (fp_state_give_to_sandbox(dir, name) < 0 ||
        (!S_ISLNK(st->st_mode) && fchmodat(dir, name, mode, 0) < 0))
        return -1;
    return utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW);
}

/* What has gone, is shut to us or is no file stays out. */
static bool can_be_left_out(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES ||
           errno == EINVAL;
}

static int copy_file(int dir, const char *path, int target, fp_change *change)
{
    struct stat st, copied;
    const char *name = fp_key_name(change->key);
    fp_autoclose int source = fp_content_open(dir, path);
    if (source < 0)
        return can_be_left_out() ? 0 : -1;
    if (fstat(source, &st) < 0 || fp_content_copy(source, target, name) < 0 ||
        finish(target, name, &st) < 0 || fstatat(target, name, &copied, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    change->mode = copied.st_mode;
    change->size = copied.st_size;
    change->base = fp_version_of(&st);
    change->base.size = change->size; /* the host may be writing to it */
    change->kept = FP_KEPT_IN_PLACE;
    return 0;
}

static int plan_folder(importer *import, int dir, const char *name, fp_change *change)
{
    folder found = { change->key };
    if (fstatat(dir, name, &found.st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return can_be_left_out() ? 0 : -1;
    if (!S_ISDIR(found.st.st_mode))
        return 0;
    change->mode = found.st.st_mode;
    change->base = fp_version_of(&found.st);
    g_array_append_val(import->folders, found);
    return 0;
}

static int take_entry(importer *import, const char *parent, int from, int to,
                      const struct dirent *entry)
{
    g_autofree char *key = fp_key_join(parent, entry->d_name);
    fp_change change = { g_string_chunk_insert(import->keys, key), FP_SAME,
                         .base_layer = import->layer };
    int status;
    if (fp_watch_hidden(import->period, fp_key_path(key))) {
        /* Of a file that is hidden in part, the shim has the rest. */
        change.flags |= FP_HIDDEN;
        status = copy_file(import->shim, fp_key_path(key), to, &change);
    } else if (entry->d_type == DT_DIR) {
        status = plan_folder(import, from, entry->d_name, &change);
    } else {
        status = copy_file(from, entry->d_name, to, &change);
    }
    if ((change.mode || change.flags & FP_HIDDEN) && strlen(key) <= FP_LONGEST_KEY)
        g_array_append_val(import->changes, change);
    return status;
}

static int copy_folder(importer *import, const char *key, fp_error *err)
{
    const fp_import_request *request = import->request;
    g_autoptr(DIR) listing = fp_open_listing(import->root, fp_key_path(key));
    if ((!listing && !can_be_left_out()) || mkdirat(import->layer_fd, key, 0700) < 0)
        return fp_fail_errno(err, "import the folder %s", key);
    fp_autoclose int target = fp_open_beneath(import->layer_fd, key, O_PATH, 0);
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        if (request->is_cancelled && request->is_cancelled(request->context))
            return fp_fail(err, FP_INTERRUPTED, "the import of the project was cancelled");
        if (take_entry(import, key, dirfd(listing), target, entry) < 0)
            return fp_fail_errno(err, "import %s/%s", key, entry->d_name);
    }
    return 0;
}

static int copy_tree(importer *import, fp_tree tree, fp_error *err)
{
    const char *path = import->request->roots[tree];
    const char *shim_path = fp_watch_shim_path(import->request->watches[tree]);
    fp_autoclose int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    fp_autoclose int shim = open(shim_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GArray) folders = g_array_new(FALSE, FALSE, sizeof(folder));
    import->root = root;
    import->shim = shim;
    import->folders = folders;
    if (root < 0 || shim < 0 ||
        plan_folder(import, root, "", &(fp_change){ fp_tree_folder(tree) }) < 0)
        return fp_fail_errno(err, "open %s", path);
    for (guint i = 0; i < folders->len; i++)
        if (copy_folder(import, g_array_index(folders, folder, i).key, err) < 0)
            return -1;
    for (guint i = folders->len; i-- > 0;) {
        const folder *made = &g_array_index(folders, folder, i);
        if (finish(import->layer_fd, made->key, &made->st) < 0)
            return fp_fail_errno(err, "import the folder %s", made->key);
    }
    return 0;
}

/* A secret that the host made meanwhile may have been copied before the watch knew of it. */
static bool took_a_secret(const importer *import, guint first)
{
    fp_watch_catch_up(import->period);
    for (guint i = first; i < import->changes->len; i++) {
        const fp_change *change = &g_array_index(import->changes, fp_change, i);
        if (!(change->flags & FP_HIDDEN) &&
            fp_watch_hidden(import->period, fp_key_path(change->key)))
            return true;
    }
    return false;
}

static int import_tree(importer *import, fp_tree tree, fp_error *err)
{
    guint first = import->changes->len;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_array_set_size(import->changes, first);
        if (fp_remove_tree(import->layer_fd, fp_tree_folder(tree)) < 0)
            return fp_fail_errno(err, "start the import again");
        if (!(import->period = fp_watch_begin(import->request->watches[tree], err)))
            return -1;
        int status = copy_tree(import, tree, err);
        bool is_spoiled = status == 0 && took_a_secret(import, first);
        fp_watch_end(import->period);
        if (!is_spoiled)
            return status;
    }
    return fp_fail(err, FP_CONFLICT,
                   "hidden files kept appearing in %s as it was imported; try again",
                   import->request->roots[tree]);
}

static int build(const fp_import_request *request, const fp_id *layer, fp_error *err)
{
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    fp_autoclose int layer_fd = fp_open_beneath(fp_state.layers_fd, layer->text, O_PATH, 0);
    g_autoptr(GStringChunk) keys = g_string_chunk_new(1 << 16);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    importer import = { request, layer, layer_fd, keys, changes };
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (request->roots[tree] && import_tree(&import, tree, err) < 0)
            return -1;
    return fp_changelog_write_import(layer, changes, err);
}

int fp_import(const fp_import_request *request, const fp_id *layer, fp_error *err)
{
    if (build(request, layer, err) == 0)
        return 0;
    fp_remove_tree(fp_state.layers_fd, layer->text);
    return -1;
}
