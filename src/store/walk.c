#include "store/walk.h"

#include <string.h>

#include "base/state.h"

/* A folder whose entries are still to be visited. They wait in a queue, so depth costs nothing. */
typedef struct {
    const char *key;
    size_t position; /* among the step's entries */
    bool in_upper;
    bool on_host; /* the host has a folder here, and it showed when the step began */
    bool masked;  /* what the upper does not have here is gone */
    bool hidden;
} pending;

typedef struct {
    fp_step *step;
    GArray *queue;
    struct statx_timestamp began; /* when the layer was made, which is no later than the step */
    pending folder;
    int upper, host; /* that folder, or -1 */
} walker;

bool fp_step_touched(const fp_step *step, const char *key)
{
    const fp_host_knowledge *host = &step->host[fp_key_tree(key)];
    return host->touched && host->touched(host->context, fp_key_path(key));
}

static bool is_hidden(const walker *walk, const char *key)
{
    const fp_host_knowledge *host = &walk->step->host[fp_key_tree(key)];
    return walk->folder.hidden || (host->hidden && host->hidden(host->context, fp_key_path(key)));
}

static struct statx_timestamp birth(int dir, const char *name)
{
    struct statx st;
    bool known =
        statx(dir, name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &st) == 0 && st.stx_mask & STATX_BTIME;
    return known ? st.stx_btime : (struct statx_timestamp){ 0 };
}

/* An editor's save also makes a new file, so one that git tracks counts as edited. */
static bool host_added(const walker *walk, const fp_change *change)
{
    if (!fp_step_touched(walk->step, change->key) || walk->began.tv_sec == 0)
        return false;
    struct statx_timestamp born = birth(walk->host, fp_key_name(change->key));
    bool is_new = born.tv_sec != walk->began.tv_sec ? born.tv_sec > walk->began.tv_sec
                                                    : born.tv_nsec >= walk->began.tv_nsec;
    return is_new && !fp_is_tracked(walk->step->ignored, change->key, S_ISDIR(change->base.mode));
}

/* Fills in the base. Returns whether the sandbox saw an entry here when the step began. */
static bool look_below(const walker *walk, fp_written *entry, bool *host_has_folder)
{
    fp_change *after = &entry->after;
    struct stat st;
    bool on_host = walk->host >= 0 &&
                   fstatat(walk->host, fp_key_name(after->key), &st, AT_SYMLINK_NOFOLLOW) == 0;
    *host_has_folder = on_host && S_ISDIR(st.st_mode);
    if (fp_files_find(walk->step->below, after->key, &entry->before)) {
        after->base = entry->before.base;
        after->kept = entry->before.kept;
        after->base_layer = entry->before.base_layer;
        after->flags = entry->before.flags & ~FP_SAME;
        return entry->before.mode != 0;
    }
    if (on_host)
        after->base = fp_version_of(&st);
    if (is_hidden(walk, after->key))
        after->flags |= FP_HIDDEN;
    entry->copied_up = on_host && !walk->folder.masked;
    return on_host;
}

/* `upper` is NULL for an entry that went along with its folder. */
static void visit(walker *walk, const char *name, const struct stat *upper)
{
    g_autofree char *key = fp_key_join(walk->folder.key, name);
    if (strlen(key) > FP_LONGEST_KEY) {
        walk->step->too_deep++;
        return;
    }
    fp_written entry = { .after = { .key = g_string_chunk_insert(walk->step->keys, key),
                                    .layer = walk->step->layer,
                                    .base_layer = walk->step->layer } };
    fp_change *after = &entry.after;
    bool host_has_folder, existed = look_below(walk, &entry, &host_has_folder);
    if (!upper &&
        (!existed || (!entry.before.key && (after->flags & FP_HIDDEN || host_added(walk, after)))))
        return;
    if (upper && !(S_ISCHR(upper->st_mode) && upper->st_rdev == 0)) {
        after->mode = upper->st_mode;
        after->size = upper->st_size;
        entry.mtime_ns = fp_version_of(upper).mtime_ns;
    }
    pending inside = { .key = after->key,
                       .position = walk->step->written->len,
                       .in_upper = S_ISDIR(after->mode),
                       .on_host = host_has_folder && !(after->flags & FP_COVERS),
                       .masked = walk->folder.masked || !S_ISDIR(after->mode),
                       .hidden = after->flags & FP_HIDDEN };
    if (inside.masked)
        after->flags |= FP_COVERS;
    g_array_append_val(walk->step->written, entry);
    if (inside.in_upper || inside.on_host || S_ISDIR(entry.before.mode))
        g_array_append_val(walk->queue, inside);
}

static void visit_covered(walker *walk)
{
    g_autoptr(GStringChunk) text = g_string_chunk_new(1024);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(DIR) host = walk->host < 0 ? NULL : fp_open_listing(walk->host, "");
    for (const struct dirent *entry; host && (entry = fp_next_entry(host));)
        g_hash_table_add(names, g_string_chunk_insert(text, entry->d_name));
    fp_files_add_names(walk->step->below, walk->folder.key, names);
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        struct stat st;
        if (walk->upper < 0 || fstatat(walk->upper, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            visit(walk, name, NULL);
    }
}

static int visit_upper(walker *walk)
{
    g_autoptr(DIR) listing = fp_open_listing(walk->upper, "");
    if (!listing)
        return -1;
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        struct stat st;
        if (fstatat(walk->upper, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        visit(walk, entry->d_name, &st);
    }
    return 0;
}

static int visit_folder(walker *walk)
{
    pending *folder = &walk->folder;
    g_autofree char *location = fp_key_join(walk->step->layer->text, folder->key);
    fp_autorelock fp_unlocked upper = { .fd = -1 };
    bool is_root = !*fp_key_path(folder->key);
    if (folder->in_upper && fp_unlock(fp_state.layers_fd, location, S_IRUSR | S_IXUSR, &upper) < 0)
        return is_root && errno == ENOENT ? 0 : -1;
    int root = walk->step->below->roots[fp_key_tree(folder->key)];
    fp_autoclose int host =
        folder->on_host ? fp_open_beneath(root, fp_key_path(folder->key), O_PATH, 0) : -1;
    walk->upper = upper.fd;
    walk->host = host;
    if (!folder->masked && !is_root && fp_is_opaque(upper.fd)) {
        folder->masked = true;
        g_array_index(walk->step->written, fp_written, folder->position).after.flags |= FP_COVERS;
    }
    if (folder->masked)
        visit_covered(walk);
    return folder->in_upper ? visit_upper(walk) : 0;
}

int fp_step_walk(fp_step *step, fp_error *err)
{
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(pending));
    walker walk = { step, queue, birth(fp_state.layers_fd, step->layer->text) };
    struct timespec since = step->host->mirrored_since;
    if (since.tv_sec)
        walk.began = (struct statx_timestamp){ since.tv_sec, (uint32_t)since.tv_nsec };
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        pending root = { .key = fp_tree_folder(tree),
                         .in_upper = true,
                         .on_host = !step->below->frozen };
        g_array_append_val(queue, root);
    }
    for (size_t i = 0; i < queue->len; i++) {
        walk.folder = g_array_index(queue, pending, i);
        if (visit_folder(&walk) < 0)
            return fp_fail_errno(err, "read what the sandbox wrote");
    }
    return 0;
}
