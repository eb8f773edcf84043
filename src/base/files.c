#include "base/files.h"

#include <linux/fs.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "base/units.h"

int fp_open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC | O_NOFOLLOW),
                            .mode = mode,
                            .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
    return (int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how);
}

int fp_open_through_links(int dir, const char *path, unsigned confinement)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC,
                            .resolve = confinement | RESOLVE_NO_MAGICLINKS };
    long fd;
    do /* A rename anywhere on the machine makes a walk through ".." start over. */
        fd = syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

int fp_open_regular(int dir, const char *path)
{
    struct stat st;
    fp_autoclose int fd = fp_open_beneath(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    if (!S_ISREG(st.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return fp_take_fd(&fd);
}

DIR *fp_open_listing(int dir, const char *path)
{
    fp_autoclose int fd = fp_open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fp_take_fd(&fd);
    return listing;
}

struct dirent *fp_next_entry(DIR *listing)
{
    for (struct dirent *entry; (entry = readdir(listing));) {
        struct stat st;
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        if (entry->d_type == DT_UNKNOWN) {
            if (fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            entry->d_type = IFTODT(st.st_mode);
        }
        return entry;
    }
    return NULL;
}

GString *fp_read_all(int fd, size_t max_size)
{
    g_autoptr(GString) content = g_string_new(NULL);
    for (char chunk[16384];;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got <= 0)
            return got == 0 ? g_steal_pointer(&content) : NULL;
        if (content->len + (size_t)got > max_size) {
            errno = EFBIG;
            return NULL;
        }
        g_string_append_len(content, chunk, got);
    }
}

GString *fp_read_input(int fd, size_t max_size, const char *what, fp_error *err)
{
    GString *content = fd < 0 ? NULL : fp_read_all(fd, max_size);
    if (!content && errno == EFBIG)
        fp_error_set(err, FP_TOO_LARGE, "%s is over %s; shorten it", what,
                     fp_format_size((int64_t)max_size).text);
    else if (!content)
        fp_error_set_errno(err, "read %s", what);
    return content;
}

GString *fp_read_file(int dir, const char *path, size_t max_size)
{
    fp_autoclose int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? NULL : fp_read_all(fd, max_size);
}

static int copy_range(int from, int to, off_t start, off_t end)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return -1;
    while (start < end) {
        ssize_t copied = TEMP_FAILURE_RETRY(sendfile(to, from, &start, (size_t)(end - start)));
        if (copied <= 0)
            return (int)copied;
    }
    return 0;
}

int fp_copy_content(int from, int to)
{
    struct stat st;
    if (fstat(from, &st) < 0)
        return -1;
    if (st.st_size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;
    if (st.st_blocks * 512 >= st.st_size)
        return copy_range(from, to, 0, st.st_size);
    for (off_t data, hole = 0; (data = lseek(from, hole, SEEK_DATA)) >= 0;) {
        if (data >= st.st_size) /* it is growing, maybe for ever */
            return ftruncate(to, st.st_size);
        hole = lseek(from, data, SEEK_HOLE);
        if (hole < 0 || copy_range(from, to, data, MIN(hole, st.st_size)) < 0)
            return -1;
    }
    return errno == ENXIO ? ftruncate(to, st.st_size) : -1;
}

static DIR *open_for_emptying(int dir, const char *name)
{
    fp_autoclose int handle = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;
    if (handle < 0 || fstat(handle, &st) < 0)
        return NULL;
    if ((st.st_mode & S_IRWXU) != S_IRWXU && chmod(fp_name_of_fd(handle).text, S_IRWXU) < 0)
        return NULL;
    return fp_open_listing(handle, "");
}

/* Directories deeper than this move up to the top, which bounds the stack and open descriptors. */
enum {
    REMOVAL_DEPTH = 32
};

static int hoist(int dir, const char *name, int top)
{
    g_autoptr(DIR) made_writable = open_for_emptying(dir, name);
    g_autofree char *unique = g_uuid_string_random();
    return made_writable ? renameat(dir, name, top, unique) : -1;
}

static int remove_entries(DIR *listing, int top, int depth)
{
    int dir = dirfd(listing);
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        int flags = entry->d_type == DT_DIR ? AT_REMOVEDIR : 0;
        if (unlinkat(dir, entry->d_name, flags) == 0 || errno == ENOENT)
            continue;
        if (errno != ENOTEMPTY)
            return -1;
        if (depth == REMOVAL_DEPTH) {
            if (hoist(dir, entry->d_name, top) < 0)
                return -1;
            continue;
        }
        g_autoptr(DIR) child = open_for_emptying(dir, entry->d_name);
        if (!child || remove_entries(child, top, depth + 1) < 0 ||
            unlinkat(dir, entry->d_name, AT_REMOVEDIR) < 0)
            return -1;
    }
    return 0;
}

int fp_remove_tree(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    while (unlinkat(dir, name, AT_REMOVEDIR) < 0) {
        g_autoptr(DIR) top = errno == ENOTEMPTY ? open_for_emptying(dir, name) : NULL;
        if (!top || remove_entries(top, dirfd(top), 0) < 0)
            return -1;
    }
    return 0;
}
