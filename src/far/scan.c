#include "far/scan.h"

#include <limits.h>
#include <string.h>

#include "base/files.h"
#include "transfer/tree.h"
#include "tunnel/delta.h"

enum {
    NS_PER_S = 1000000000
};

struct fp_index {
    mode_t mode;
    ino_t inode;
    off_t size;
    struct timespec modified, changed;
    /* A write may yet leave all of those alone, so the content is compared too. */
    bool is_doubtful;
    uint64_t hash;
    GHashTable *entries; /* of a folder: indexes by name */
};

/* A folder on the way down, which is announced only once something in it has to be sent. */
typedef struct level {
    struct level *above;
    const char *name;
    struct stat st;
    int depth;
    bool is_new, announced;
} level;

void fp_index_free(fp_index *index)
{
    g_clear_pointer(&index->entries, g_hash_table_unref);
    g_free(index);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_index, fp_index_free)

static fp_index *index_of(const struct stat *st)
{
    fp_index index = { st->st_mode, st->st_ino, st->st_size, st->st_mtim, st->st_ctim };
    return g_memdup2(&index, sizeof index);
}

static bool looks_alike(const fp_index *index, const struct stat *st)
{
    return index && index->mode == st->st_mode && index->inode == st->st_ino &&
           index->size == st->st_size &&
           memcmp(&index->modified, &st->st_mtim, sizeof st->st_mtim) == 0 &&
           memcmp(&index->changed, &st->st_ctim, sizeof st->st_ctim) == 0;
}

static int announce(fp_scan *scan, level *folder, fp_error *err)
{
    if (!folder || folder->announced || !scan->link)
        return 0;
    folder->announced = true;
    return announce(scan, folder->above, err) < 0
               ? -1
               : fp_delta_send_entry(scan->link, folder->name, &folder->st, NULL, folder->is_new,
                                     err);
}

/* Returns 1 if the change is to be sent now. */
static int note_change(fp_scan *scan, level *folder, fp_error *err)
{
    scan->changed = true;
    return announce(scan, folder, err) < 0 ? -1 : scan->link != NULL;
}

static void leave_out(fp_scan *scan, const level *folder, const char *name)
{
    /* Anything else has just gone, or become something else. */
    if (scan->left_out->len > 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return;
    g_string_assign(scan->left_out, name);
    for (; folder->above && scan->left_out->len < PATH_MAX; folder = folder->above)
        g_string_prepend(g_string_prepend_c(scan->left_out, '/'), folder->name);
}

static int open_entry(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A command may put a link in the entry's place at any moment, and the clerk is not confined. */
static int set_mode(int dir, const char *name, mode_t mode)
{
    return fchmodat(dir, name, mode, AT_SYMLINK_NOFOLLOW);
}

static uint64_t hash_content(int file, off_t size)
{
    uint64_t hash = 0, words[4096];
    for (off_t at = 0, left, got = 1; got > 0 && (left = fp_next_extent(file, &at, size)) > 0;) {
        for (; left > 0 && (got = read(file, words, MIN(left, (off_t)sizeof words))) > 0;
             left -= got) {
            memset((char *)words + got, 0, (size_t)-got % sizeof *words);
            for (off_t i = 0; i < got; i += sizeof *words) {
                uint64_t word = words[i / (off_t)sizeof *words];
                /* Zeros count for nothing, so that a hole may be filled with them. */
                uint64_t mixed =
                    (word ^ word >> 29) * (((uint64_t)(at + i) << 1 | 1) * 0x9E3779B97F4A7C15);
                hash += (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
            }
            at += got;
        }
    }
    return hash;
}

/* Within the clock's tick, or through a mapping. No lease is given while anybody can write. */
static bool may_change_unseen(int file, const struct stat *st)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t age = (now.tv_sec - st->st_ctim.tv_sec) * NS_PER_S + now.tv_nsec - st->st_ctim.tv_nsec;
    if (age <= (st->st_ctim.tv_nsec ? 0 : 2 * (int64_t)NS_PER_S))
        return true;
    if (fcntl(file, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return false;
}

/* These give no index for what is not there after all. */

static int scan_file(fp_scan *scan, level *folder, int dir, const char *name, struct stat *st,
                     const fp_index *before, fp_index **found, fp_error *err)
{
    bool is_alike = looks_alike(before, st);
    fp_autoclose int file = open_entry(dir, name);
    if (file < 0 && errno == EACCES && set_mode(dir, name, S_IRUSR) == 0) {
        file = open_entry(dir, name);
        set_mode(dir, name, st->st_mode & ALLPERMS);
    }
    if (file < 0)
        leave_out(scan, folder, name);
    if (file < 0 || fstat(file, st) < 0 || !S_ISREG(st->st_mode))
        return 0;
    fp_index *index = *found = index_of(st);
    index->is_doubtful = may_change_unseen(file, st);
    if (index->is_doubtful || is_alike)
        index->hash = hash_content(file, st->st_size);
    int status = is_alike && index->hash == before->hash ? 0 : note_change(scan, folder, err);
    return status > 0 ? fp_delta_send_file(scan->link, name, file, st, err) : status;
}

static int scan_link(fp_scan *scan, level *folder, int dir, const char *name, const struct stat *st,
                     fp_index **found, fp_error *err)
{
    char target[PATH_MAX] = "";
    if (readlinkat(dir, name, target, sizeof target - 1) < 0)
        return 0;
    *found = index_of(st);
    int status = note_change(scan, folder, err);
    return status > 0 ? fp_delta_send_entry(scan->link, name, st, target, false, err) : status;
}

static int scan_folder(fp_scan *scan, level *self, int dir, const char *name,
                       const fp_index *before, fp_index **found, fp_error *err);

static int scan_entry(fp_scan *scan, level *folder, int dir, const char *name,
                      const fp_index *before, fp_index **found, fp_error *err)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
        leave_out(scan, folder, name);
        return 0;
    }
    if (S_ISDIR(st.st_mode)) {
        level inner = { folder, name, st, folder->depth + 1, !before || !before->entries };
        return scan_folder(scan, &inner, dir, name, inner.is_new ? NULL : before, found, err);
    }
    scan->disk += S_ISREG(st.st_mode) ? st.st_blocks * 512 : 0;
    if (looks_alike(before, &st) && !before->is_doubtful) {
        *found = index_of(&st);
        return 0;
    }
    if (S_ISREG(st.st_mode))
        return scan_file(scan, folder, dir, name, &st, before, found, err);
    return S_ISLNK(st.st_mode) ? scan_link(scan, folder, dir, name, &st, found, err) : 0;
}

static int send_removals(fp_scan *scan, level *folder, const fp_index *before, const fp_index *now,
                         fp_error *err)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, before->entries);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        if (!g_hash_table_contains(now->entries, name) &&
            (note_change(scan, folder, err) < 0 ||
             fp_delta_send_entry(scan->link, name, NULL, NULL, false, err) < 0))
            return -1;
    return 0;
}

static int scan_listing(fp_scan *scan, level *self, DIR *listing, const fp_index *before,
                        fp_index *now, fp_error *err)
{
    bool has_changed = !before || before->mode != self->st.st_mode;
    if ((has_changed && note_change(scan, self, err) < 0) ||
        (!self->above && announce(scan, self, err) < 0))
        return -1;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autoptr(fp_index) found = NULL;
        const char *name = entry->d_name;
        if (scan_entry(scan, self, dirfd(listing), name,
                       before ? g_hash_table_lookup(before->entries, name) : NULL, &found, err) < 0)
            return -1;
        if (found)
            g_hash_table_insert(now->entries, g_strdup(name), g_steal_pointer(&found));
    }
    if (before && send_removals(scan, self, before, now, err) < 0)
        return -1;
    return self->announced ? fp_link_send_end(scan->link, err) : 0;
}

static int scan_folder(fp_scan *scan, level *self, int dir, const char *name,
                       const fp_index *before, fp_index **found, fp_error *err)
{
    const mode_t needed = S_IRUSR | S_IXUSR, mode = self->st.st_mode & ALLPERMS;
    bool loosened = (mode & needed) != needed && set_mode(dir, name, mode | needed) == 0;
    errno = ENAMETOOLONG;
    int fd = self->depth < FP_DEEPEST_TREE ? openat(dir, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                                           : -1;
    g_autoptr(DIR) listing = fd < 0 ? NULL : fdopendir(fd);
    int status = 0;
    if (!listing && self->above) {
        leave_out(scan, self->above, name);
    } else {
        scan->disk += self->st.st_blocks * 512;
        *found = index_of(&self->st);
        (*found)->entries =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)fp_index_free);
        status = scan_listing(scan, self, listing, before, *found, err);
    }
    if (loosened)
        set_mode(dir, name, mode);
    return status;
}

fp_index *fp_scan_tree(fp_scan *scan, const char *root, const fp_index *before, fp_error *err)
{
    g_autoptr(fp_index) found = NULL;
    level top = { .name = "" };
    /* Unlike a mount, a folder can be removed. It then counts as emptied. */
    if (lstat(root, &top.st) < 0 || !S_ISDIR(top.st.st_mode)) {
        unlink(root);
        if (mkdir(root, 0755) < 0 || lstat(root, &top.st) < 0) {
            fp_error_set_errno(err, "find %s", root);
            return NULL;
        }
    }
    return scan_folder(scan, &top, AT_FDCWD, root, before, &found, err) < 0
               ? NULL
               : g_steal_pointer(&found);
}
