#include "store/flatten.h"

#include "base/state.h"
#include "store/attributes.h"
#include "store/content.h"

const char *const fp_private_folders[] = { "home", "tmp", "root", NULL };

enum {
    LARGEST_COPIED = 16 << 20,
    MOST_COPIED = 64 << 20,
    LEAST_COST = 32 << 10, /* making a file takes about as long as copying this much */
};

typedef struct {
    char *name;
    GArray *sources; /* positions of the layers whose folders merge here, newest first */
    bool opaque;
    bool entered;
    struct stat st;
} merged;

/* Sealed layers hold still, so ".." leads back, and any depth takes one descriptor for each. */
typedef struct {
    fp_unlocked *cursors; /* by position in the stack */
    int target;
    GPtrArray *pending; /* of merged; each lies above the folder that holds it */
    int64_t entries;
    fp_new_layer *layer;
} flattener;

static void free_merged(void *data)
{
    merged *folder = data;
    g_free(folder->name);
    g_array_unref(folder->sources);
    g_free(folder);
}

static merged *plan_folder(flattener *flat, const char *name)
{
    merged planned = { g_strdup(name), g_array_new(FALSE, FALSE, sizeof(guint)) };
    merged *folder = g_memdup2(&planned, sizeof planned);
    g_ptr_array_add(flat->pending, folder);
    return folder;
}

static fp_unlocked *source(const flattener *flat, const merged *folder, guint index)
{
    return &flat->cursors[g_array_index(folder->sources, guint, index)];
}

static int open_folder(int dir, const char *name)
{
    return openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int move(fp_unlocked *cursor, const char *name)
{
    fp_autoclose int next = open_folder(cursor->fd, name);
    if (next < 0)
        return -1;
    fp_relock(cursor);
    return fp_unlock(next, "", S_IRUSR | S_IXUSR, cursor);
}

static int copy_attributes(int folder, const char *name, const struct stat *st)
{
    const struct timespec times[] = { st->st_atim, st->st_mtim };
    if (fp_state_give_to_sandbox(folder, name) < 0 ||
        (!S_ISLNK(st->st_mode) && fchmodat(folder, name, st->st_mode & ALLPERMS, 0) < 0))
        return -1;
    return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_file(int from, const char *name, int to)
{
    fp_autorelock fp_unlocked file = { .fd = -1 };
    if (fp_unlock(from, name, S_IRUSR, &file) < 0)
        return -1;
    fp_autoclose int content = fp_content_open(from, name);
    if ((fp_has_content(file.st.st_mode) ? fp_content_copy(content, to, name)
                                         : mknodat(to, name, file.st.st_mode & S_IFMT, 0)) < 0)
        return -1;
    fp_autoclose int made = S_ISREG(file.st.st_mode) ? fp_open_beneath(to, name, O_PATH, 0) : -1;
    if (made >= 0)
        fp_attributes_copy_extended(file.fd, made);
    return copy_attributes(to, name, &file.st);
}

static bool afford_copy(fp_new_layer *layer, int from, const char *name)
{
    struct stat st;
    if (layer->copied >= MOST_COPIED || fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        st.st_size > LARGEST_COPIED)
        return false;
    layer->copied += MAX(st.st_size, LEAST_COST);
    return true;
}

int fp_carry_file(fp_new_layer *layer, int from, const char *name, int to)
{
    if (afford_copy(layer, from, name))
        return copy_file(from, name, to);
    if (linkat(from, name, to, name, 0) == 0)
        return 0;
    return errno == EMLINK ? copy_file(from, name, to) : -1;
}

static int carry_entry(const flattener *flat, int from, const struct dirent *entry)
{
    return entry->d_type == DT_CHR ? fp_make_whiteout(flat->target, entry->d_name)
                                   : fp_carry_file(flat->layer, from, entry->d_name, flat->target);
}

/* `seen` maps each name that a newer layer has to its folder, or to NULL for a file. */
static int take_entries(flattener *flat, guint position, GHashTable *seen)
{
    int from = flat->cursors[position].fd;
    g_autoptr(DIR) listing = fp_open_listing(from, "");
    if (!listing)
        return -1;
    for (const struct dirent *entry; errno = 0, (entry = fp_next_entry(listing));) {
        merged *folder = NULL;
        if (!g_hash_table_lookup_extended(seen, entry->d_name, NULL, (void **)&folder)) {
            if (entry->d_type == DT_DIR)
                folder = plan_folder(flat, entry->d_name);
            else if (carry_entry(flat, from, entry) < 0)
                return -1;
            g_hash_table_insert(seen, g_strdup(entry->d_name), folder);
            flat->entries++;
        }
        if (folder && entry->d_type != DT_DIR)
            folder->opaque = true;
        if (folder && !folder->opaque)
            g_array_append_val(folder->sources, position);
    }
    return errno ? -1 : 0;
}

static int enter(flattener *flat, merged *folder)
{
    bool is_root = flat->pending->len == 1;
    folder->entered = true;
    for (guint i = 0; i < folder->sources->len; i++) {
        if (move(source(flat, folder, i), folder->name) < 0)
            return -1;
        if (!is_root && fp_is_opaque(source(flat, folder, i)->fd)) {
            folder->opaque = true;
            g_array_set_size(folder->sources, i + 1);
        }
    }
    folder->st = source(flat, folder, 0)->st;
    fp_autoclose int parent = fp_take_fd(&flat->target);
    if (mkdirat(parent, folder->name, 0700) < 0 ||
        (flat->target = open_folder(parent, folder->name)) < 0 ||
        (folder->opaque && fp_make_opaque(flat->target) < 0))
        return -1;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < folder->sources->len; i++)
        if (take_entries(flat, g_array_index(folder->sources, guint, i), seen) < 0)
            return -1;
    return 0;
}

/* Attributes come last: a mode could shut us out, and new entries would inherit a default ACL. */
static int leave(flattener *flat, const merged *folder)
{
    fp_autoclose int made = fp_take_fd(&flat->target);
    if ((flat->target = open_folder(made, "..")) < 0)
        return -1;
    fp_attributes_copy_extended(source(flat, folder, 0)->fd, made);
    for (guint i = 0; i < folder->sources->len; i++)
        if (move(source(flat, folder, i), "..") < 0)
            return -1;
    return copy_attributes(flat->target, folder->name, &folder->st);
}

static int flatten(flattener *flat, const fp_stack *stack, const char *name)
{
    merged *root = plan_folder(flat, name);
    for (guint i = stack->layer_count; i-- > 0;) {
        fp_version found;
        if (fp_unlock(fp_state.layers_fd, stack->layers[i].text, 0, &flat->cursors[i]) < 0 ||
            fp_version_at(flat->cursors[i].fd, name, &found) < 0)
            return -1;
        if (found.mode)
            g_array_append_val(root->sources, i);
    }
    if (root->sources->len == 0)
        return 0;
    while (flat->pending->len > 0) {
        merged *folder = flat->pending->pdata[flat->pending->len - 1];
        bool is_done = folder->entered;
        if ((is_done ? leave(flat, folder) : enter(flat, folder)) < 0)
            return -1;
        if (is_done)
            g_ptr_array_remove_index(flat->pending, flat->pending->len - 1);
    }
    return 0;
}

int64_t fp_flatten(const fp_stack *stack, const char *folder, fp_new_layer *layer)
{
    g_autofree fp_unlocked *cursors = g_new(fp_unlocked, stack->layer_count);
    for (size_t i = 0; i < stack->layer_count; i++)
        cursors[i] = (fp_unlocked){ .fd = -1 };
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(free_merged);
    flattener flat = { cursors, open_folder(fp_state.layers_fd, layer->id->text), pending,
                       .layer = layer };
    int status = flat.target < 0 ? -1 : flatten(&flat, stack, folder);
    fp_close(&flat.target);
    for (size_t i = 0; i < stack->layer_count; i++)
        fp_relock(&cursors[i]);
    return status < 0 ? -1 : flat.entries;
}
