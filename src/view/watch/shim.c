#include "view/watch/shim.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/id.h"
#include "base/state.h"

typedef struct {
    char text[24];
} slot;

static slot slot_named(uint64_t number)
{
    slot name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}

static slot new_slot(fp_shim *shim)
{
    return slot_named(shim->attic_next++);
}

static int make_folder(int dir, const char *name)
{
    return mkdirat(dir, name, 0700) < 0 ? -1
                                        : fp_open_beneath(dir, name, O_RDONLY | O_DIRECTORY, 0);
}

int fp_shim_create(fp_shim *shim)
{
    *shim =
        (fp_shim){ .name = g_strconcat("shim-", fp_id_new().text, NULL), .fd = -1, .attic_fd = -1 };
    shim->path = g_build_filename(fp_state.path, "scratch", shim->name, "tree", NULL);
    fp_autoclose int top = make_folder(fp_state.scratch_fd, shim->name);
    if (top < 0 || (shim->fd = make_folder(top, "tree")) < 0 ||
        (shim->attic_fd = make_folder(top, "attic")) < 0 || fp_state_give_to_sandbox(top, "") < 0)
        return -1;
    return fp_state_give_to_sandbox(shim->fd, "");
}

void fp_shim_destroy(fp_shim *shim)
{
    fp_close(&shim->fd);
    fp_close(&shim->attic_fd);
    fp_remove_tree(fp_state.scratch_fd, shim->name);
    g_clear_pointer(&shim->name, g_free);
    g_clear_pointer(&shim->path, g_free);
}

/* A folder must be writable to change, and also to be moved. */
static int make_writable(int dir, const char *name)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISDIR(st.st_mode) || st.st_mode & S_IWUSR)
        return 0;
    return fchmodat(dir, name, (st.st_mode & ALLPERMS) | S_IWUSR, 0);
}

static int open_parent(const fp_shim *shim, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *folder = g_strndup(path, slash ? slash - path : 0);
    *name = slash ? slash + 1 : path;
    fp_autoclose int parent = fp_open_beneath(shim->fd, folder, O_PATH | O_DIRECTORY, 0);
    if (parent < 0 || make_writable(parent, ".") < 0 || make_writable(parent, *name) < 0)
        return -1;
    return fp_take_fd(&parent);
}

/* The path is never absent in between, which would uncover what the host has there. */
static int move_in(const fp_shim *shim, const slot *staged, const char *path)
{
    const char *name;
    fp_autoclose int parent = open_parent(shim, path, &name);
    if (parent < 0 || fp_state_give_to_sandbox(shim->attic_fd, staged->text) < 0)
        return -1;
    if (renameat2(shim->attic_fd, staged->text, parent, name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST ||
        renameat2(shim->attic_fd, staged->text, parent, name, RENAME_EXCHANGE) < 0)
        return -1;
    unlinkat(shim->attic_fd, staged->text, 0);
    return 0;
}

int fp_shim_put_folder(fp_shim *shim, const char *path, bool opaque)
{
    slot staged = new_slot(shim);
    fp_autoclose int folder = make_folder(shim->attic_fd, staged.text);
    if (folder < 0 || (opaque && fsetxattr(folder, "user.overlay.opaque", "y", 1, 0) < 0))
        return -1;
    return move_in(shim, &staged, path);
}

int fp_shim_put_whiteout(fp_shim *shim, const char *path)
{
    slot staged = new_slot(shim);
    return mknodat(shim->attic_fd, staged.text, S_IFCHR, 0) < 0 ? -1 : move_in(shim, &staged, path);
}

static int set_mode_and_times(int fd, mode_t mode, const struct stat *like)
{
    const struct timespec times[] = { like->st_atim, like->st_mtim };
    return fchmod(fd, mode) < 0 ? -1 : futimens(fd, times);
}

/* The content is `text`, or else that of `source`. */
static int put_file(fp_shim *shim, const char *path, const GString *text, int source,
                    const struct stat *like)
{
    slot staged = new_slot(shim);
    fp_autoclose int file =
        fp_open_beneath(shim->attic_fd, staged.text, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0 ||
        (text ? fp_write_all(file, text->str, text->len) : fp_copy_content(source, file)) < 0 ||
        set_mode_and_times(file, like->st_mode & ACCESSPERMS, like) < 0)
        return -1;
    return move_in(shim, &staged, path);
}

int fp_shim_put_text(fp_shim *shim, const char *path, const GString *text, const struct stat *like)
{
    return put_file(shim, path, text, -1, like);
}

static int put_link(fp_shim *shim, const char *path, int link, const struct stat *like)
{
    const struct timespec times[] = { like->st_atim, like->st_mtim };
    char target[PATH_MAX] = { 0 };
    slot staged = new_slot(shim);
    if (readlinkat(link, "", target, sizeof target - 1) < 0 ||
        symlinkat(target, shim->attic_fd, staged.text) < 0 ||
        utimensat(shim->attic_fd, staged.text, times, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return move_in(shim, &staged, path);
}

int fp_shim_put_copy(fp_shim *shim, const char *path, int host_root)
{
    struct stat st;
    fp_autoclose int source = fp_open_regular(host_root, path);
    if (source < 0 && errno == ELOOP)
        source = fp_open_beneath(host_root, path, O_PATH, 0);
    if (source < 0 || fstat(source, &st) < 0)
        return -1;
    return S_ISLNK(st.st_mode) ? put_link(shim, path, source, &st)
                               : put_file(shim, path, NULL, source, &st);
}

int fp_shim_remove(fp_shim *shim, const char *path)
{
    const char *name;
    fp_autoclose int parent = open_parent(shim, path, &name);
    if (parent < 0)
        return -1;
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    return errno == EISDIR ? renameat(parent, name, shim->attic_fd, new_slot(shim).text) : -1;
}

int fp_shim_mirror(const fp_shim *shim, const char *path, const struct stat *like)
{
    fp_autoclose int folder = fp_open_beneath(shim->fd, path, O_RDONLY | O_DIRECTORY, 0);
    /* The host's folder could be listed, if only through its group, so this one can be too. */
    mode_t mode = (like->st_mode & ALLPERMS) | S_IRUSR | S_IXUSR;
    return folder < 0 ? -1 : set_mode_and_times(folder, mode, like);
}

void fp_shim_clear_attic(fp_shim *shim, uint64_t mark)
{
    for (; shim->attic_first < mark; shim->attic_first++)
        fp_remove_tree(shim->attic_fd, slot_named(shim->attic_first).text);
}
