#include "store/mirror/entry.h"

#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "store/content.h"

enum {
    OPEN_DEPTH = 32,
    MOST_ATTRIBUTE_BYTES = 1 << 20,
};

bool fp_look_same_attributes(const fp_look *a, const fp_look *b)
{
    return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           a->attributes == b->attributes;
}

bool fp_look_is_current(const fp_look *look, const struct stat *st)
{
    return look->inode == st->st_ino && look->mode == st->st_mode && look->size == st->st_size &&
           fp_same_time(look->ctime, st->st_ctim) && fp_same_time(look->mtime, st->st_mtim);
}

/* Overlayfs's own describe the mounted layer. It doubles the prefix of those that it only keeps. */
static bool is_carried(const char *name)
{
    if (g_str_has_prefix(name, "user.overlay."))
        return g_str_has_prefix(name, "user.overlay.overlay.");
    return g_str_has_prefix(name, "user.") || g_str_has_prefix(name, "system.posix_acl_");
}

static void read_attributes(fp_entry *entry)
{
    if (flistxattr(entry->fd, NULL, 0) <= 0)
        return;
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree char *pair = g_malloc(XATTR_NAME_MAX + 1 + XATTR_SIZE_MAX);
    ssize_t size = flistxattr(entry->fd, names, XATTR_LIST_MAX), total = 0;
    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        char *value = stpcpy(pair, name) + 1;
        ssize_t length = is_carried(name) ? fgetxattr(entry->fd, name, value, XATTR_SIZE_MAX) : -1;
        if (length < 0 || (total += length) > MOST_ATTRIBUTE_BYTES)
            continue;
        GBytes *attribute = g_bytes_new(pair, (size_t)(value - pair + length));
        if (!entry->attributes)
            entry->attributes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_ptr_array_add(entry->attributes, attribute);
        entry->look.attributes += g_bytes_hash(attribute);
    }
    entry->look.opaque = S_ISDIR(entry->look.mode) && fp_is_opaque(entry->fd);
}

int fp_entry_pass_attributes(const fp_entry *entry, int copy)
{
    for (guint i = 0; entry->attributes && i < entry->attributes->len; i++) {
        size_t size;
        const char *name = g_bytes_get_data(entry->attributes->pdata[i], &size);
        size_t skipped = strlen(name) + 1;
        if (fsetxattr(copy, name, name + skipped, size - skipped, 0) < 0)
            return -1;
    }
    return 0;
}

/* Odd enough to tell afterwards whether the sandbox has set another mode in the meantime. */
static mode_t loose_mode(mode_t mode)
{
    return mode | S_ISVTX | S_IRUSR | (S_ISDIR(mode) ? S_IXUSR : 0);
}

static int make_readable(fp_entry *entry)
{
    fp_fd_name name = fp_name_of_fd(entry->fd);
    mode_t mode = entry->look.mode;
    if ((loose_mode(mode) & ~mode & S_IRWXU) && geteuid() != 0) {
        if (chmod(name.text, loose_mode(mode)) < 0)
            return -1;
        entry->loosened = true;
    }
    int fd = open(name.text, O_RDONLY | O_NONBLOCK | O_NOATIME | O_CLOEXEC);
    if (fd < 0)
        return -1;
    close(entry->fd);
    entry->fd = fd;
    read_attributes(entry);
    return 0;
}

static bool is_recent(struct timespec ctime, struct timespec now)
{
    if (ctime.tv_nsec == 0) /* the file system may count in steps of two seconds */
        return ctime.tv_sec + 2 >= now.tv_sec;
    return ctime.tv_sec != now.tv_sec ? ctime.tv_sec > now.tv_sec : ctime.tv_nsec >= now.tv_nsec;
}

int fp_entry_open(int folder, const char *name, fp_entry *entry)
{
    struct stat st;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    *entry = (fp_entry){ .fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) };
    if (entry->fd < 0 || fstat(entry->fd, &st) < 0)
        return -1;
    entry->look = (fp_look){ st.st_mode,         st.st_uid,  st.st_gid, .inode = st.st_ino,
                             .size = st.st_size, st.st_mtim, st.st_ctim };
    entry->atime = st.st_atim;
    entry->links = st.st_nlink;
    entry->recent = is_recent(st.st_ctim, now);
    return S_ISREG(st.st_mode) || S_ISDIR(st.st_mode) ? make_readable(entry) : 0;
}

void fp_entry_close(fp_entry *entry)
{
    struct stat st;
    int saved = errno;
    if (entry->loosened && fstat(entry->fd, &st) == 0 && st.st_mode == loose_mode(entry->look.mode))
        chmod(fp_name_of_fd(entry->fd).text, entry->look.mode);
    entry->loosened = false;
    fp_close(&entry->fd);
    g_clear_pointer(&entry->attributes, g_ptr_array_unref);
    errno = saved;
}

static fp_entry *current(const fp_trail *trail)
{
    return &g_array_index(trail, fp_entry, trail->len - 1);
}

fp_trail *fp_trail_new(void)
{
    fp_trail *trail = g_array_new(false, false, sizeof(fp_entry));
    g_array_set_clear_func(trail, (GDestroyNotify)fp_entry_close);
    return trail;
}

void fp_trail_enter(fp_trail *trail, fp_entry *folder)
{
    if (trail->len > OPEN_DEPTH)
        fp_entry_close(current(trail));
    g_array_append_val(trail, *folder);
    *folder = FP_NO_ENTRY;
}

fp_entry fp_trail_leave(fp_trail *trail)
{
    fp_entry left = *current(trail);
    *current(trail) = FP_NO_ENTRY;
    g_array_set_size(trail, trail->len - 1);
    if (trail->len > OPEN_DEPTH && left.fd >= 0) {
        fp_entry *parent = current(trail);
        ino_t expected = parent->look.inode;
        if (fp_entry_open(left.fd, "..", parent) < 0 || parent->look.inode != expected)
            fp_entry_close(parent);
    }
    return left;
}

int fp_trail_fd(const fp_trail *trail)
{
    return current(trail)->fd;
}
