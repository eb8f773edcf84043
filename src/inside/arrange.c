/* Making folders, and moving and removing entries. */
#include "base/files.h"
#include "base/listing.h"
#include "inside/open.h"
#include "inside/requests.h"
#include "inside/status.h"
#include "transfer/tree.h"

static int finish(fp_link *link, int64_t changed, fp_error *err)
{
    return fp_link_send(link, FP_FRAME_DONE, &changed, sizeof changed, NULL, err);
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){ 0 }) == 0;
}

int fp_answer_mkdir(fp_link *link, const fp_frame *request, fp_error *err)
{
    const char *path;
    if (fp_frame_open(request, FP_FRAME_MKDIR, NULL, 0, &path, 1, err) < 0)
        return -1;
    bool is_new = !exists(path);
    if (is_new && g_mkdir_with_parents(path, ACCESSPERMS) < 0)
        return fp_fail_at("create", path, err);
    if (fp_require_folder(path, err) < 0 || fp_send_status(link, path, FP_NO_EVENT, err) < 0)
        return -1;
    return finish(link, is_new, err);
}

/* `destination` may be NULL. The server hears of it first, and then of all that is at `path`. */
static int obtain_consent(fp_link *link, const char *path, const char *destination, fp_error *err)
{
    if ((destination && fp_send_status(link, destination, FP_NO_EVENT, err) < 0) ||
        fp_send_status(link, path, FP_NO_EVENT, err) < 0 ||
        (fp_is_folder(path) && fp_send_status_below(link, path, G_MAXINT64, err) < 0) ||
        fp_link_send_end(link, err) < 0)
        return -1;
    return fp_link_expect(link, FP_FRAME_END, NULL, 0, err);
}

static int copy_tree(const char *from, const char *to);

static int copy_file(const char *from, const char *to)
{
    fp_autoclose int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    fp_autoclose int copy =
        source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copy < 0 ? -1 : fp_copy_content(source, copy);
}

static int copy_folder(const char *from, const char *to)
{
    g_autoptr(GPtrArray) names = mkdir(to, S_IRWXU) < 0 ? NULL : fp_sorted_names(opendir(from));
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *source = g_build_filename(from, names->pdata[i], NULL);
        g_autofree char *copy = g_build_filename(to, names->pdata[i], NULL);
        if (copy_tree(source, copy) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

static int copy_tree(const char *from, const char *to)
{
    struct stat st;
    if (lstat(from, &st) < 0)
        return -1;
    g_autofree char *target = S_ISLNK(st.st_mode) ? g_file_read_link(from, NULL) : NULL;
    int status = target                ? symlink(target, to)
                 : S_ISDIR(st.st_mode) ? copy_folder(from, to)
                 : S_ISREG(st.st_mode) ? copy_file(from, to)
                                       : mknod(to, st.st_mode, 0);
    if (status < 0 || (!target && chmod(to, st.st_mode & ALLPERMS) < 0))
        return -1;
    return utimensat(AT_FDCWD, to, (struct timespec[]){ st.st_atim, st.st_mtim },
                     AT_SYMLINK_NOFOLLOW);
}

static int remove_tree(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    fp_autoclose int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -1 : fp_remove_tree(folder, name);
}

/* The top of a mount, such as home, could be emptied but would then stay. */
static int require_removable(const char *verb, const char *path, fp_error *err)
{
    struct statx st;
    g_autofree char *parent = g_path_get_dirname(path);
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &st) < 0)
        return fp_fail_at(verb, path, err);
    if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return fp_fail(err, FP_DENIED,
                       "cannot %s %s, which is part of the sandbox itself; name what is in it",
                       verb, path);
    return access(parent, W_OK) < 0 ? fp_fail_at(verb, path, err) : 0;
}

/* The project, home and /tmp are separate file systems. */
static int move(const char *from, const char *to, fp_error *err)
{
    g_autofree char *folder = g_path_get_dirname(to);
    if (g_mkdir_with_parents(folder, ACCESSPERMS) < 0)
        return fp_fail_at("create", folder, err);
    if (rename(from, to) == 0)
        return 0;
    if (errno != EXDEV)
        return fp_fail_errno(err, "move %s to %s", from, to);
    g_autofree char *spare = g_build_filename(folder, fp_spare_name_new().text, NULL);
    if (copy_tree(from, spare) == 0 && rename(spare, to) == 0)
        return remove_tree(from) < 0 ? fp_fail_errno(err, "remove %s, which was copied", from) : 0;
    fp_error_set_errno(err, "move %s to %s", from, to);
    remove_tree(spare);
    return -1;
}

int fp_answer_move(fp_link *link, const fp_frame *request, fp_error *err)
{
    fp_change_request how;
    const char *paths[2];
    if (fp_frame_open(request, FP_FRAME_MOVE, &how, sizeof how, paths, 2, err) < 0)
        return -1;
    g_autofree char *from = fp_resolve_folder_of(paths[0]), *to = fp_resolve_folder_of(paths[1]);
    if (fp_path_within(to, from) && !g_str_equal(to, from))
        return fp_fail(err, FP_INVALID_ARGS, "%s cannot be moved into itself", paths[0]);
    if (require_removable("move", from, err) < 0 ||
        (how.asks && obtain_consent(link, from, to, err) < 0) || move(from, to, err) < 0 ||
        fp_send_status(link, paths[1], FP_NO_EVENT, err) < 0)
        return -1;
    return finish(link, true, err);
}

int fp_answer_remove(fp_link *link, const fp_frame *request, fp_error *err)
{
    fp_change_request how;
    const char *paths[2];
    if (fp_frame_open(request, FP_FRAME_REMOVE, &how, sizeof how, paths, 2, err) < 0)
        return -1;
    g_autofree char *path = fp_resolve_folder_of(paths[0]);
    bool is_there = exists(path) || (errno != ENOENT && errno != ENOTDIR);
    if ((is_there && require_removable("remove", path, err) < 0) ||
        (how.asks && obtain_consent(link, path, NULL, err) < 0))
        return -1;
    if (!is_there || (how.recursive ? remove_tree(path) : remove(path)) == 0)
        return finish(link, is_there, err);
    return errno == ENOTEMPTY
               ? fp_fail(err, FP_CONFLICT, "%s is not empty; pass recursive: true", paths[0])
               : fp_fail_at("remove", path, err);
}
