#include "limits/tree_walk.h"

#include "base/files.h"
#include "limits/inodes.h"

/* Deeper folders give up their descriptor and are found again through "..". */
enum {
    OPEN_DEPTH = 32
};

typedef struct {
    int handle; /* O_PATH, or -1 while a deeper folder is being read */
    ino_t inode;
    GSList *subfolders; /* names still to visit */
} level;

struct fp_tree_walk {
    GArray *levels; /* from the top down to the current folder */
    DIR *listing;   /* of the current folder, until it has been read */
    GHashTable *linked;
    int64_t bytes;
};

/*
 * Opens an entry of a folder whose mode may shut its owner out. It is unlocked for that one call,
 * with a mode odd enough to tell whether the sandbox set another in the meantime.
 */
static int open_in(int folder, const char *name, int flags)
{
    const mode_t unlocked = S_ISVTX | S_IRUSR | S_IXUSR;
    flags |= O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(folder, name, flags);
    struct stat before, after;
    if (fd >= 0 || errno != EACCES || fstat(folder, &before) < 0 ||
        chmod(fp_name_of_fd(folder).text, before.st_mode | unlocked) < 0)
        return fd;
    fd = openat(folder, name, flags);
    if (fstat(folder, &after) == 0 && after.st_mode == (before.st_mode | unlocked))
        chmod(fp_name_of_fd(folder).text, before.st_mode);
    return fd;
}

static int stat_in(int folder, const char *name, struct stat *st)
{
    if (fstatat(folder, name, st, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    fp_autoclose int entry = errno == EACCES ? open_in(folder, name, O_PATH) : -1;
    return entry < 0 ? -1 : fstat(entry, st);
}

static level *current(const fp_tree_walk *walk)
{
    return &g_array_index(walk->levels, level, walk->levels->len - 1);
}

static void clear_level(void *element)
{
    level *folder = element;
    fp_close(&folder->handle);
    g_slist_free_full(folder->subfolders, g_free);
}

static void descend(fp_tree_walk *walk, int parent, const char *name)
{
    fp_autoclose int handle = open_in(parent, name, O_PATH | O_DIRECTORY);
    fp_autoclose int fd = handle < 0 ? -1 : open_in(handle, ".", O_RDONLY | O_DIRECTORY);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !(walk->listing = fdopendir(fd)))
        return;
    fp_take_fd(&fd);
    if (walk->levels->len > OPEN_DEPTH)
        fp_close(&current(walk)->handle);
    level entered = { .handle = fp_take_fd(&handle), .inode = st.st_ino };
    g_array_append_val(walk->levels, entered);
}

/* If the folder was moved meanwhile, ".." is some other one, and the rest of its parent is lost. */
static void ascend(fp_tree_walk *walk)
{
    level *child = current(walk);
    level *parent = walk->levels->len > 1 ? child - 1 : NULL;
    if (parent && parent->handle < 0 && child->handle >= 0) {
        struct stat st;
        parent->handle = open_in(child->handle, "..", O_PATH | O_DIRECTORY);
        if (parent->handle >= 0 && (fstat(parent->handle, &st) < 0 || st.st_ino != parent->inode))
            fp_close(&parent->handle);
    }
    g_array_set_size(walk->levels, walk->levels->len - 1);
}

static void count_next_entry(fp_tree_walk *walk)
{
    level *folder = current(walk);
    const struct dirent *entry = fp_next_entry(walk->listing);
    struct stat st;
    if (!entry) {
        g_clear_pointer(&walk->listing, closedir);
        return;
    }
    if (stat_in(folder->handle, entry->d_name, &st) < 0)
        return;
    if (S_ISDIR(st.st_mode))
        folder->subfolders = g_slist_prepend(folder->subfolders, g_strdup(entry->d_name));
    else if (st.st_nlink > 1 && !fp_inodes_add(walk->linked, st.st_dev, st.st_ino))
        return;
    walk->bytes += MAX(st.st_blocks * 512, FP_ENTRY_BYTES);
}

static void move_on(fp_tree_walk *walk)
{
    level *folder = current(walk);
    if (!folder->subfolders || folder->handle < 0) {
        ascend(walk);
        return;
    }
    g_autofree char *name = folder->subfolders->data;
    folder->subfolders = g_slist_delete_link(folder->subfolders, folder->subfolders);
    descend(walk, folder->handle, name);
}

fp_tree_walk *fp_tree_walk_new(int dir)
{
    fp_tree_walk *walk = g_new0(fp_tree_walk, 1);
    walk->levels = g_array_new(false, false, sizeof(level));
    g_array_set_clear_func(walk->levels, clear_level);
    walk->linked = fp_inodes_new();
    descend(walk, dir, ".");
    return walk;
}

void fp_tree_walk_free(fp_tree_walk *walk)
{
    g_clear_pointer(&walk->listing, closedir);
    g_array_unref(walk->levels);
    g_hash_table_unref(walk->linked);
    g_free(walk);
}

bool fp_tree_walk_advance(fp_tree_walk *walk, gint64 deadline)
{
    while (walk->levels->len > 0) {
        if (walk->listing)
            count_next_entry(walk);
        else
            move_on(walk);
        if (g_get_monotonic_time() > deadline)
            break;
    }
    return walk->levels->len == 0;
}

int64_t fp_tree_walk_bytes(const fp_tree_walk *walk)
{
    return walk->bytes;
}
