#include <limits.h>
#include <string.h>

#include "base/files.h"
#include "transfer/tree.h"

#define UNKNOWN_SIZE INT64_MAX

enum {
    SMALLEST_BULK = 256 << 10,
    LARGEST_BULK = 32 << 20,
};

typedef struct {
    fp_link *link;
    fp_tally *tally;
    GString *path; /* of the current entry, for messages */
} sender;

void fp_tally_skip(fp_tally *tally, const char *path)
{
    if (tally->skipped++ < FP_MOST_SKIPS_NAMED && tally->named)
        g_ptr_array_add(tally->named, g_strdup(path));
}

char *fp_tree_name(const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    return g_strdup(g_str_equal(name, "..") || g_str_equal(name, "/") ? "." : name);
}

static int announce(const sender *out, const char *name, mode_t mode, const char *target,
                    fp_error *err)
{
    return fp_link_send(out->link, FP_FRAME_ENTRY, &(fp_entry_frame){ mode },
                        sizeof(fp_entry_frame), FP_FRAME_STRINGS(name, target), err);
}

static int send_bytes(const sender *out, int file, int64_t count, fp_error *err)
{
    while (count >= SMALLEST_BULK && count != UNKNOWN_SIZE) {
        int64_t piece = MIN(count, LARGEST_BULK);
        if (fp_link_send_bulk(out->link, file, piece, out->path->str, err) < 0)
            return -1;
        out->tally->bytes += piece;
        count -= piece;
    }
    for (ssize_t sent = 1; count > 0 && sent > 0; count -= sent) {
        if ((sent = fp_link_send_from(out->link, file, count, out->path->str, err)) < 0)
            return -1;
        out->tally->bytes += sent;
    }
    return 0;
}

static int send_sparse(const sender *out, int file, off_t size, fp_error *err)
{
    for (off_t at = 0; at < size;) {
        off_t data = lseek(file, at, SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            return send_bytes(out, file, size - at, err);
        int64_t gap = (data < 0 ? size : data) - at;
        if (gap > 0 && fp_link_send(out->link, FP_FRAME_HOLE, &gap, sizeof gap, NULL, err) < 0)
            return -1;
        if (data < 0)
            break;
        if ((at = lseek(file, data, SEEK_HOLE)) < 0 || lseek(file, data, SEEK_SET) < 0)
            return fp_fail_errno(err, "read %s", out->path->str);
        if (send_bytes(out, file, at - data, err) < 0)
            return -1;
    }
    return 0;
}

/* A file that grows is sent as long as it was. Those in /proc have content, but no size. */
static int send_file(const sender *out, int file, const struct stat *st, fp_error *err)
{
    int status = st->st_blocks * 512 < st->st_size
                     ? send_sparse(out, file, st->st_size, err)
                     : send_bytes(out, file, st->st_size ? st->st_size : UNKNOWN_SIZE, err);
    out->tally->files++;
    return status < 0 ? -1 : fp_link_send_end(out->link, err);
}

static int send_entry(const sender *out, int parent, const char *name, mode_t type, int depth,
                      fp_error *err);

static int send_folder(const sender *out, int *folder, int depth, fp_error *err)
{
    if (depth >= FP_DEEPEST_TREE)
        return fp_fail(err, FP_TOO_LARGE, "folders nest more than %d deep at %s", FP_DEEPEST_TREE,
                       out->path->str);
    g_autoptr(DIR) listing = fdopendir(*folder);
    if (!listing)
        return fp_fail_errno(err, "list %s", out->path->str);
    fp_take_fd(folder);
    size_t length = out->path->len;
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        g_string_append(g_string_append_c(out->path, '/'), entry->d_name);
        if (send_entry(out, dirfd(listing), entry->d_name, DTTOIF(entry->d_type), depth + 1, err) <
            0)
            return -1;
        g_string_truncate(out->path, length);
    }
    return fp_link_send_end(out->link, err);
}

static int send_link(const sender *out, int parent, const char *name, fp_error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(parent, name, target, sizeof target - 1);
    if (length < 0)
        return fp_fail_errno(err, "read the link %s", out->path->str);
    target[length] = '\0';
    out->tally->files++;
    return announce(out, name, S_IFLNK, target, err);
}

static int send_entry(const sender *out, int parent, const char *name, mode_t type, int depth,
                      fp_error *err)
{
    if (S_ISLNK(type))
        return send_link(out, parent, name, err);
    if (!S_ISREG(type) && !S_ISDIR(type)) {
        fp_tally_skip(out->tally, out->path->str);
        return announce(out, name, type, "", err);
    }
    /* It may have become anything since it was listed: ask the descriptor. */
    struct stat st;
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (depth > 0 ? O_NOFOLLOW : 0);
    fp_autoclose int fd = openat(parent, name, flags);
    if (fd < 0 || fstat(fd, &st) < 0)
        return fp_fail_errno(err, "read %s", out->path->str);
    if ((st.st_mode ^ type) & S_IFMT)
        return fp_fail(err, FP_CONFLICT, "%s was replaced during the copy; try again",
                       out->path->str);
    if (announce(out, name, st.st_mode, "", err) < 0)
        return -1;
    return S_ISDIR(type) ? send_folder(out, &fd, depth, err) : send_file(out, fd, &st, err);
}

int fp_tree_send(fp_link *link, const char *path, bool follow, fp_tally *tally, fp_error *err)
{
    struct stat st;
    if (fstatat(AT_FDCWD, path, &st, follow ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail_errno(err, "copy %s", path);
    if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode) && !S_ISLNK(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is not a file, a folder or a link", path);
    g_autoptr(GString) current = g_string_new(path);
    return send_entry(&(sender){ link, tally, current }, AT_FDCWD, path, st.st_mode, 0, err);
}
