#include "store/barrier.h"

#include "base/files.h"

void fp_barrier_clear(fp_barrier *set)
{
    while (set->count > 0)
        fp_close(&set->entries[--set->count].fd);
}

void fp_barrier_add(fp_barrier *set, int fd)
{
    struct stat st;
    if (set->too_many || (set->too_many = fstat(fd, &st) < 0))
        return;
    for (size_t i = 0; i < set->count; i++)
        if (set->entries[i].device == st.st_dev && set->entries[i].inode == st.st_ino)
            return;
    int own = set->count < set->most ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if ((set->too_many = own < 0))
        return;
    set->entries[set->count].fd = own;
    set->entries[set->count].device = st.st_dev;
    set->entries[set->count++].inode = st.st_ino;
}

void fp_barrier_add_folder(fp_barrier *set, int dir, const char *path)
{
    fp_autoclose int fd =
        set->too_many ? -1 : fp_open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0);
    fp_barrier_add(set, fd);
}

/* What has no content is synced with the folder that holds it. */
static void gather(fp_barrier *set, int dir, const char *name, int depth)
{
    g_autoptr(DIR) listing = depth < FP_BARRIER_CAPACITY ? fp_open_listing(dir, name) : NULL;
    bool is_empty = true;
    set->too_many |= !listing;
    for (const struct dirent *entry; !set->too_many && (entry = fp_next_entry(listing));
         is_empty = false) {
        if (entry->d_type == DT_DIR) {
            gather(set, dirfd(listing), entry->d_name, depth + 1);
        } else if (entry->d_type == DT_REG) {
            fp_autoclose int file = fp_open_regular(dirfd(listing), entry->d_name);
            fp_barrier_add(set, file);
        }
    }
    if (!is_empty)
        fp_barrier_add(set, dirfd(listing));
}

void fp_barrier_add_tree(fp_barrier *set, int dir, const char *name)
{
    gather(set, dir, name, 0);
}

int fp_barrier_wait(const fp_barrier *set, const int *roots, size_t count)
{
    if (set->too_many) {
        while (count-- > 0)
            if (roots[count] >= 0 && syncfs(roots[count]) < 0)
                return -1;
        return 0;
    }
    /* With all the writes under way, the first wait covers most of the others. */
    for (size_t i = 0; i < set->count; i++)
        sync_file_range(set->entries[i].fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    for (size_t i = 0; i < set->count; i++)
        if (fsync(set->entries[i].fd) < 0)
            return -1;
    return 0;
}
