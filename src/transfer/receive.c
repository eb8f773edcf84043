/* On the host this runs with the operator's rights, on what a sandbox sends. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/units.h"
#include "transfer/tree.h"

enum {
    BYTES_PER_ENTRY = 4096,
    NOWHERE = -1, /* in place of a folder or file: what is sent for it is dropped */
};

typedef struct {
    fp_link *link;
    const fp_destination *destination;
    fp_tally *tally;
    GString *path; /* of the current entry */
    int64_t spent;
} receiver;

typedef struct {
    int parent;
    const char *name;
    mode_t mode;
    const char *target;
} entry;

fp_spare_name fp_spare_name_new(void)
{
    fp_spare_name name;
    snprintf(name.text, sizeof name.text, FP_SPARE_PREFIX "%08x%08x", arc4random(), arc4random());
    return name;
}

static int spend(receiver *in, int64_t bytes, fp_error *err)
{
    int64_t most = in->destination->max_bytes;
    in->spent += bytes;
    return most > 0 && in->spent > most
               ? fp_fail(err, FP_TOO_LARGE, "the copy stopped at %s; raise that with --max-size",
                         fp_format_size(most).text)
               : 0;
}

static int leave_hole(receiver *in, int file, int64_t size, fp_error *err)
{
    off_t end = file == NOWHERE ? 0 : lseek(file, size, SEEK_CUR);
    return end < 0 || (end > 0 && ftruncate(file, end) < 0)
               ? fp_fail_errno(err, "write %s", in->path->str)
               : spend(in, BYTES_PER_ENTRY, err);
}

static int receive_piece(receiver *in, int file, const fp_frame *frame, fp_error *err)
{
    int64_t size = (int64_t)frame->size;
    fp_frame_type kind = frame->type == FP_FRAME_HOLE ? FP_FRAME_HOLE : FP_FRAME_BULK;
    bool is_data = frame->type == FP_FRAME_DATA;
    if ((!is_data && fp_frame_open(frame, kind, &size, sizeof size, NULL, 0, err) < 0) ||
        size <= 0 || size > FP_LARGEST_SIZE)
        return fp_fail_garbled(err);
    if (kind == FP_FRAME_HOLE)
        return leave_hole(in, file, size, err);
    if (spend(in, size, err) < 0 ||
        (!is_data && fp_link_receive_bulk(in->link, file, size, in->path->str, err) < 0))
        return -1;
    if (is_data && file != NOWHERE && fp_write_all(file, frame->data, frame->size) < 0)
        return fp_fail_errno(err, "write %s", in->path->str);
    in->tally->bytes += file == NOWHERE ? 0 : size;
    return 0;
}

static int receive_content(receiver *in, int file, fp_error *err)
{
    for (fp_frame frame; fp_link_receive(in->link, &frame, err) == 0;) {
        if (frame.type == FP_FRAME_END)
            return 0;
        if (receive_piece(in, file, &frame, err) < 0)
            break;
    }
    return -1;
}

int fp_content_receive(fp_link *link, int file, const char *path, fp_error *err)
{
    g_autoptr(GString) shown = g_string_new(path);
    receiver in = { link, &(fp_destination){ 0 }, &(fp_tally){ 0 }, shown };
    return receive_content(&in, file, err);
}

static mode_t permissions(const receiver *in, const entry *item)
{
    return item->mode & ACCESSPERMS & ~in->destination->umask;
}

/* Makes the file or link under a name that is free. Returns 1 if it is not. */
static int create(receiver *in, const entry *item, const char *name, fp_error *err)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    fp_autoclose int file = -1;
    if (S_ISLNK(item->mode) ? symlinkat(item->target, item->parent, name) < 0
                            : (file = openat(item->parent, name, flags, permissions(in, item))) < 0)
        return errno == EEXIST ? 1 : fp_fail_errno(err, "create %s", in->path->str);
    if (file < 0 || receive_content(in, file, err) == 0)
        return 0;
    unlinkat(item->parent, name, 0);
    return -1;
}

/* By a rename, which neither follows a link nor changes a file that has other names. */
static int replace(receiver *in, const entry *item, fp_error *err)
{
    struct stat old;
    fp_spare_name spare = fp_spare_name_new();
    if (fstatat(item->parent, item->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail_errno(err, "replace %s", in->path->str);
    if (!S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))
        return fp_fail(err, FP_ALREADY_EXISTS, "%s is in the way and is not a file; move it first",
                       in->path->str);
    int status = create(in, item, spare.text, err);
    if (status != 0)
        return status < 0 ? -1 : fp_fail_errno(err, "replace %s", in->path->str);
    (void)!fchownat(item->parent, spare.text, old.st_uid, old.st_gid, AT_SYMLINK_NOFOLLOW);
    if (renameat(item->parent, spare.text, item->parent, item->name) == 0)
        return 0;
    fp_error_set_errno(err, "replace %s", in->path->str);
    unlinkat(item->parent, spare.text, 0);
    return -1;
}

static int receive_leaf(receiver *in, const entry *item, fp_error *err)
{
    if (item->parent == NOWHERE)
        return S_ISREG(item->mode) ? receive_content(in, NOWHERE, err) : 0;
    int status = create(in, item, item->name, err);
    status = status > 0 ? replace(in, item, err) : status;
    in->tally->files += status == 0;
    return status;
}

static int receive_entry(receiver *in, entry item, int depth, fp_error *err);

static int open_entry(const fp_frame *frame, entry *item, fp_error *err)
{
    fp_entry_frame head;
    const char *strings[2];
    if (fp_frame_open(frame, FP_FRAME_ENTRY, &head, sizeof head, strings, 2, err) < 0)
        return -1;
    *item = (entry){ NOWHERE, strings[0], (mode_t)head.mode, strings[1] };
    return 0;
}

static bool is_plain_name(const char *name)
{
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && !g_str_equal(name, ".") &&
           !g_str_equal(name, "..");
}

static int receive_entries(receiver *in, int folder, int depth, fp_error *err)
{
    size_t length = in->path->len;
    for (fp_frame frame; fp_link_receive(in->link, &frame, err) == 0;) {
        entry item;
        if (frame.type == FP_FRAME_END)
            return 0;
        if (open_entry(&frame, &item, err) < 0 || !is_plain_name(item.name) ||
            depth >= FP_DEEPEST_TREE)
            return fp_fail_garbled(err);
        g_autofree char *name = g_strdup(item.name);
        g_string_append(g_string_append_c(in->path, '/'), name);
        if (receive_entry(in, (entry){ folder, name, item.mode, item.target }, depth + 1, err) < 0)
            return -1;
        g_string_truncate(in->path, length);
    }
    return -1;
}

static int receive_folder(receiver *in, const entry *item, int depth, fp_error *err)
{
    if (item->parent == NOWHERE)
        return receive_entries(in, NOWHERE, depth, err);
    mode_t mode = permissions(in, item);
    bool is_new = mkdirat(item->parent, item->name, mode | S_IRWXU) == 0;
    if (!is_new && errno != EEXIST)
        return fp_fail_errno(err, "create %s", in->path->str);
    fp_autoclose int folder = fp_open_beneath(item->parent, item->name, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 && (errno == ENOTDIR || errno == ELOOP))
        return fp_fail(err, FP_ALREADY_EXISTS,
                       "%s is in the way and is not a folder; move it first", in->path->str);
    if (folder < 0)
        return fp_fail_errno(err, "open %s", in->path->str);
    if (receive_entries(in, folder, depth, err) < 0)
        return -1;
    return is_new && (mode & S_IRWXU) != S_IRWXU && fchmod(folder, mode) < 0
               ? fp_fail_errno(err, "set the mode of %s", in->path->str)
               : 0;
}

static int receive_entry(receiver *in, entry item, int depth, fp_error *err)
{
    const fp_destination *to = in->destination;
    if (spend(in, BYTES_PER_ENTRY, err) < 0)
        return -1;
    if (!S_ISREG(item.mode) && !S_ISDIR(item.mode) && !S_ISLNK(item.mode)) {
        fp_tally_skip(in->tally, in->path->str);
        return 0;
    }
    if (item.parent != NOWHERE && to->admits && !to->admits(to->context, in->path->str, item.mode))
        item.parent = NOWHERE;
    return S_ISDIR(item.mode) ? receive_folder(in, &item, depth, err)
                              : receive_leaf(in, &item, err);
}

int fp_tree_receive(fp_link *link, const fp_destination *destination, fp_tally *tally,
                    fp_error *err)
{
    fp_frame frame;
    entry top;
    if (fp_link_receive(link, &frame, err) < 0 || open_entry(&frame, &top, err) < 0)
        return -1;
    const char *path = destination->path;
    bool into = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!into && !S_ISDIR(top.mode) && g_str_has_suffix(path, "/"))
        return fp_fail(err, FP_NOT_FOUND, "there is no folder %s; create it first", path);
    g_autofree char *trimmed = g_strdup(path);
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    g_autofree char *folder = into ? g_strdup(trimmed) : g_path_get_dirname(trimmed);
    g_autofree char *name = into ? g_strdup(destination->name) : g_path_get_basename(trimmed);
    fp_autoclose int parent = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return fp_fail_errno(err, "copy into %s", folder);
    g_autoptr(GString) current = g_string_new(trimmed);
    if (into && !g_str_equal(name, "."))
        g_string_append(g_string_append_c(current, '/'), name);
    top.parent = parent;
    top.name = name;
    return receive_entry(&(receiver){ link, destination, tally, current }, top, 0, err);
}
