#include "store/content.h"

#include <limits.h>
#include <string.h>

#include "base/state.h"

static int64_t nanoseconds(struct timespec time)
{
    /* Unsigned, as a sandbox may set any time. */
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

fp_version fp_version_of(const struct stat *st)
{
    return (fp_version){ st->st_mode, st->st_size, st->st_ino, nanoseconds(st->st_mtim),
                         nanoseconds(st->st_ctim) };
}

int fp_version_at(int dir, const char *path, fp_version *version)
{
    struct stat st;
    fp_autoclose int fd = fp_open_beneath(dir, path, O_PATH, 0);
    *version = (fp_version){ 0 };
    if (fd < 0 || fstat(fd, &st) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    *version = fp_version_of(&st);
    return 0;
}

bool fp_version_same_file(const fp_version *a, const fp_version *b)
{
    if (S_ISDIR(a->mode))
        return S_ISDIR(b->mode) && a->inode == b->inode;
    return a->mode == b->mode && a->size == b->size && a->inode == b->inode &&
           a->mtime_ns == b->mtime_ns;
}

bool fp_version_equal(const fp_version *a, const fp_version *b)
{
    return fp_version_same_file(a, b) && a->ctime_ns == b->ctime_ns;
}

/* Takes over `*handle` if it is a link. */
static int open_handle(int *handle, mode_t mode)
{
    if (S_ISLNK(mode))
        return fp_take_fd(handle);
    if (S_ISREG(mode))
        return open(fp_name_of_fd(*handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    errno = EINVAL;
    return -1;
}

int fp_content_open(int dir, const char *path)
{
    struct stat st;
    fp_autoclose int handle = fp_open_beneath(dir, path, O_PATH, 0);
    return handle < 0 || fstat(handle, &st) < 0 ? -1 : open_handle(&handle, st.st_mode);
}

int fp_content_open_stored(const char *path)
{
    fp_autorelock fp_unlocked entry = { .fd = -1 };
    if (fp_unlock(fp_state.layers_fd, path, S_IRUSR, &entry) < 0)
        return -1;
    return open_handle(&entry.fd, entry.st.st_mode);
}

static GString *read_link(int fd)
{
    g_autofree char *target = g_malloc(PATH_MAX);
    ssize_t length = readlinkat(fd, "", target, PATH_MAX);
    return length < 0 ? NULL : g_string_new_len(target, length);
}

GString *fp_content_read(int fd, size_t max_size)
{
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return NULL;
    if (S_ISLNK(st.st_mode))
        return read_link(fd);
    if ((uint64_t)st.st_size > max_size) {
        errno = EFBIG;
        return NULL;
    }
    return lseek(fd, 0, SEEK_SET) < 0 ? NULL : fp_read_all(fd, max_size);
}

static off_t next_data(int fd, off_t from, off_t size)
{
    off_t data = lseek(fd, from, SEEK_DATA);
    return data >= 0 ? data : errno == ENXIO ? size : from;
}

static bool files_equal(int a, int b, off_t size)
{
    size_t chunk = (size_t)MIN(size, 1 << 18);
    g_autofree char *bytes = g_malloc(2 * chunk);
    for (off_t at = 0; at < size;) {
        ssize_t got = pread(a, bytes, chunk, at);
        if (got <= 0 || pread(b, bytes + chunk, chunk, at) != got ||
            memcmp(bytes, bytes + chunk, (size_t)got) != 0)
            return false;
        if ((at += got) < size) {
            off_t in_a = next_data(a, at, size), in_b = next_data(b, at, size);
            at = MIN(in_a, in_b);
        }
    }
    return true;
}

bool fp_content_equal(int a, int b)
{
    struct stat first, second;
    if (fstat(a, &first) < 0 || fstat(b, &second) < 0 ||
        (first.st_mode & S_IFMT) != (second.st_mode & S_IFMT))
        return false;
    if (!S_ISLNK(first.st_mode))
        return first.st_size == second.st_size && files_equal(a, b, first.st_size);
    g_autoptr(GString) left = read_link(a);
    g_autoptr(GString) right = read_link(b);
    return left && right && g_string_equal(left, right);
}

int fp_content_copy(int fd, int dir, const char *name)
{
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    if (S_ISLNK(st.st_mode)) {
        g_autoptr(GString) target = read_link(fd);
        return target ? symlinkat(target->str, dir, name) : -1;
    }
    fp_autoclose int copy = fp_open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return copy < 0 ? -1 : fp_copy_content(fd, copy);
}
