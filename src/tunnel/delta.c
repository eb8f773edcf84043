#include "tunnel/delta.h"

#include <limits.h>
#include <string.h>

#include "base/files.h"
#include "transfer/tree.h"

#define LARGEST_FILE (INT64_C(1) << 44)

enum {
    BYTES_PER_ENTRY = 4096
};

int fp_delta_send_entry(fp_link *link, const char *name, const struct stat *st, const char *target,
                        bool is_new, fp_error *err)
{
    fp_delta_entry entry = { 0 };
    if (st)
        entry = (fp_delta_entry){ st->st_mode, st->st_mtim.tv_sec, st->st_mtim.tv_nsec, is_new };
    return fp_link_send(link, FP_FRAME_ENTRY, &entry, sizeof entry,
                        FP_FRAME_STRINGS(name, target ? target : ""), err);
}

off_t fp_next_extent(int file, off_t *start, off_t size)
{
    off_t data = lseek(file, *start, SEEK_DATA);
    if (data < 0)
        data = errno == ENXIO ? size : *start;
    *start = MIN(data, size);
    off_t hole = *start < size ? lseek(file, *start, SEEK_HOLE) : size;
    lseek(file, *start, SEEK_SET);
    return (hole <= *start ? size : MIN(hole, size)) - *start;
}

int fp_delta_send_file(fp_link *link, const char *name, int file, const struct stat *st,
                       fp_error *err)
{
    bool is_sparse = st->st_blocks * 512 < st->st_size;
    if (fp_delta_send_entry(link, name, st, NULL, false, err) < 0)
        return -1;
    lseek(file, 0, SEEK_SET);
    for (off_t at = 0, sent = 1; at < st->st_size && sent > 0;) {
        off_t from = at;
        off_t left = is_sparse ? fp_next_extent(file, &at, st->st_size) : st->st_size - at;
        int64_t gap = at - from;
        if (gap > 0 && fp_link_send(link, FP_FRAME_HOLE, &gap, sizeof gap, NULL, err) < 0)
            return -1;
        for (; left > 0 && sent > 0; left -= sent, at += sent)
            if ((sent = fp_link_send_from(link, file, left, name, err)) < 0)
                return -1;
    }
    return fp_link_send_end(link, err);
}

static int fail_garbled(fp_error *err)
{
    return fp_fail(err, FP_CORRUPT, "the sandbox's files arrived garbled");
}

static int spend(fp_delta_receiver *in, int64_t bytes, fp_error *err)
{
    in->room -= bytes;
    return in->room < 0 ? fp_fail(err, FP_TOO_LARGE,
                                  "the sandbox's files exceed its disk limit; raise it with --disk")
                        : 0;
}

static int receive_content(fp_delta_receiver *in, int file, const char *name, fp_error *err)
{
    int64_t size = 0, gap;
    for (fp_frame frame; fp_link_receive(in->link, &frame, err) == 0;) {
        bool is_data = frame.type == FP_FRAME_DATA;
        if (frame.type == FP_FRAME_END)
            return 0;
        if (!is_data && (fp_frame_open(&frame, FP_FRAME_HOLE, &gap, sizeof gap, NULL, 0, err) < 0 ||
                         gap <= 0 || gap > LARGEST_FILE - size))
            return fail_garbled(err);
        size += is_data ? (int64_t)frame.size : gap;
        if (spend(in, is_data ? MAX((int64_t)frame.size, 1) : BYTES_PER_ENTRY, err) < 0)
            return -1;
        if (is_data ? fp_write_all(file, frame.data, frame.size) < 0
                    : ftruncate(file, size) < 0 || lseek(file, size, SEEK_SET) < 0)
            return fp_fail_errno(err, "write %s", name);
    }
    return -1;
}

/* The mode comes last, as it may shut us out. */
static int finish(const fp_delta_receiver *in, int made, const fp_delta_entry *entry)
{
    const struct timespec time = { entry->modified_s, CLAMP(entry->modified_ns, 0, 999999999) };
    if ((in->give && in->give(made, "") < 0) ||
        futimens(made, (struct timespec[]){ time, time }) < 0)
        return -1;
    return fchmod(made, entry->mode & (S_ISDIR(entry->mode) ? ACCESSPERMS | S_ISVTX : ACCESSPERMS));
}

static int make_link(const fp_delta_receiver *in, int folder, const char *name, const char *target)
{
    return symlinkat(target, folder, name) < 0 ? -1 : in->give ? in->give(folder, name) : 0;
}

static int make_folder(const fp_delta_receiver *in, int folder, const char *name, bool is_new)
{
    fp_autoclose int made = mkdirat(folder, name, 0700) < 0
                                ? -1
                                : openat(folder, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return made < 0 || (is_new && in->mark_new && in->mark_new(made) < 0) ? -1 : fp_take_fd(&made);
}

static int receive_entries(fp_delta_receiver *in, int folder, int depth, fp_error *err);

static int receive_entry(fp_delta_receiver *in, int folder, const fp_frame *frame, int depth,
                         fp_error *err)
{
    fp_delta_entry entry;
    const char *texts[2];
    if (fp_frame_open(frame, FP_FRAME_ENTRY, &entry, sizeof entry, texts, 2, err) < 0)
        return fail_garbled(err);
    g_autofree char *name = g_strdup(texts[0]);
    if (!*name || strchr(name, '/') || g_str_equal(name, ".") || g_str_equal(name, "..") ||
        depth > FP_DEEPEST_TREE)
        return fail_garbled(err);
    bool adds = entry.mode != 0 && (!S_ISDIR(entry.mode) || entry.is_new);
    if (!adds && in->spare >= BYTES_PER_ENTRY)
        in->spare -= BYTES_PER_ENTRY;
    else if (spend(in, BYTES_PER_ENTRY, err) < 0)
        return -1;
    if (entry.mode == 0 && in->mark_removed)
        return in->mark_removed(folder, name) < 0 ? fp_fail_errno(err, "record %s", name) : 0;
    if (S_ISLNK(entry.mode))
        return make_link(in, folder, name, texts[1]) < 0 ? fp_fail_errno(err, "create %s", name)
                                                         : 0;
    if (!S_ISDIR(entry.mode) && !S_ISREG(entry.mode))
        return fail_garbled(err);
    fp_autoclose int made =
        S_ISDIR(entry.mode) ? make_folder(in, folder, name, entry.is_new)
                            : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (made < 0)
        return fp_fail_errno(err, "create %s", name);
    if ((S_ISDIR(entry.mode) ? receive_entries(in, made, depth + 1, err)
                             : receive_content(in, made, name, err)) < 0)
        return -1;
    return finish(in, made, &entry) < 0 ? fp_fail_errno(err, "set the mode of %s", name) : 0;
}

static int receive_entries(fp_delta_receiver *in, int folder, int depth, fp_error *err)
{
    for (fp_frame frame; fp_link_receive(in->link, &frame, err) == 0;) {
        if (frame.type == FP_FRAME_END)
            return 0;
        if (receive_entry(in, folder, &frame, depth, err) < 0)
            break;
    }
    return -1;
}

int fp_delta_receive(fp_delta_receiver *receiver, int root, fp_error *err)
{
    fp_delta_entry entry;
    if (fp_link_expect(receiver->link, FP_FRAME_ENTRY, &entry, sizeof entry, err) < 0 ||
        receive_entries(receiver, root, 1, err) < 0)
        return -1;
    entry.mode = S_IFDIR | S_IRWXU | (entry.mode & ALLPERMS);
    /* A container's /tmp is not ours to change. */
    return finish(receiver, root, &entry) < 0 && errno != EPERM
               ? fp_fail_errno(err, "set the mode of a tree")
               : 0;
}
