#include "base/overlay.h"

#include <sys/xattr.h>

/* Threads that loosen one entry at once must agree on its true mode, and on who puts it back. */
typedef struct {
    struct stat st;
    unsigned holders;
} loose_entry;

static GMutex loose_lock;
static GSList *loose_entries;

static loose_entry *find_loose(const struct stat *st)
{
    for (GSList *link = loose_entries; link; link = link->next) {
        loose_entry *loose = link->data;
        if (loose->st.st_ino == st->st_ino && loose->st.st_dev == st->st_dev)
            return loose;
    }
    return NULL;
}

static int loosen(fp_unlocked *entry, mode_t needed)
{
    if (entry->fd < 0)
        return -1;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&loose_lock);
    if (fstat(entry->fd, &entry->st) < 0)
        return -1;
    loose_entry *loose = find_loose(&entry->st);
    mode_t mode = entry->st.st_mode;
    if (!loose && ((mode & needed) == needed || geteuid() == 0))
        return 0;
    if (chmod(fp_name_of_fd(entry->fd).text, (mode | needed) & ALLPERMS) < 0)
        return -1;
    if (!loose) {
        loose = g_memdup2(&(loose_entry){ entry->st }, sizeof *loose);
        loose_entries = g_slist_prepend(loose_entries, loose);
    }
    loose->holders++;
    entry->st.st_mode = loose->st.st_mode;
    entry->loosened = true;
    return 0;
}

static void tighten(const fp_unlocked *entry)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&loose_lock);
    loose_entry *loose = find_loose(&entry->st);
    if (!loose || --loose->holders > 0)
        return;
    chmod(fp_name_of_fd(entry->fd).text, entry->st.st_mode & ALLPERMS);
    loose_entries = g_slist_remove(loose_entries, loose);
    g_free(loose);
}

static int open_through_locked_folders(int dir, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    fp_autoclose int reached = fcntl(dir, F_DUPFD_CLOEXEC, 0);
    for (char **name = names; *name; name++) {
        fp_autorelock fp_unlocked folder = { .fd = fp_take_fd(&reached) };
        if (loosen(&folder, S_IXUSR) < 0)
            return -1;
        reached = fp_open_beneath(folder.fd, *name, O_PATH, 0);
    }
    return fp_take_fd(&reached);
}

int fp_unlock(int dir, const char *path, mode_t needed, fp_unlocked *entry)
{
    *entry = (fp_unlocked){ .fd = fp_open_beneath(dir, path, O_PATH, 0) };
    if (entry->fd < 0 && errno == EACCES)
        entry->fd = open_through_locked_folders(dir, path);
    return loosen(entry, needed);
}

void fp_relock(fp_unlocked *entry)
{
    int saved = errno;
    if (entry->loosened)
        tighten(entry);
    entry->loosened = false;
    fp_close(&entry->fd);
    errno = saved;
}

bool fp_is_opaque(int folder)
{
    char value;
    return getxattr(fp_name_of_fd(folder).text, FP_OPAQUE_ATTRIBUTE, &value, 1) == 1 &&
           value == 'y';
}

int fp_make_opaque(int folder)
{
    return setxattr(fp_name_of_fd(folder).text, FP_OPAQUE_ATTRIBUTE, "y", 1, 0);
}

/* Where a folder merges with no other, overlayfs lists its whiteouts unless it has an origin. */
int fp_make_whiteout(int folder, const char *name)
{
    if (setxattr(fp_name_of_fd(folder).text, "user.overlay.origin", "", 0, 0) < 0)
        return -1;
    return mknodat(folder, name, S_IFCHR, 0);
}
