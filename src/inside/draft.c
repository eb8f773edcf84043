#include "inside/draft.h"

#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "inside/open.h"
#include "transfer/tree.h"

enum {
    TURN_ATTEMPTS = 2000,
    TURN_PAUSE_US = 1000,
};

/* A command may hold the same lock for as long as it likes, so the wait is bounded. */
int fp_take_turn(const char *path)
{
    g_autofree char *target = fp_resolve(path), *name = g_path_get_dirname(target);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; folder >= 0 && attempt < TURN_ATTEMPTS; attempt++) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        g_usleep(TURN_PAUSE_US);
    }
    return folder;
}

static int make_folders(fp_draft *draft)
{
    g_autofree char *folder = g_strdup(draft->target);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(folder, ACCESSPERMS) == 0)
            g_ptr_array_add(draft->made, g_strdup(folder));
        else if (errno != EEXIST)
            return -1;
    }
    return 0;
}

static int open_spare(fp_draft *draft, const char *folder)
{
    g_autofree char *spare = g_build_filename(folder, fp_spare_name_new().text, NULL);
    mode_t mode = draft->exists ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    if ((draft->file = open(spare, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) >= 0)
        draft->spare = g_steal_pointer(&spare);
    return draft->file;
}

static int begin(fp_draft *draft, fp_error *err)
{
    const char *path = draft->path;
    if (g_str_has_suffix(path, "/"))
        return fp_fail(err, FP_INVALID_ARGS, "%s names a folder; add the file's name", path);
    draft->exists = stat(draft->target, &draft->old) == 0;
    if (draft->exists && fp_require_regular(path, draft->old.st_mode, err) < 0)
        return -1;
    if (draft->exists ? access(draft->target, W_OK) < 0
                      : errno != ENOENT || make_folders(draft) < 0)
        return fp_fail_at("write", path, err);
    g_autofree char *folder = g_path_get_dirname(draft->target);
    draft->is_beside = open_spare(draft, folder) >= 0;
    /* A file can be writable in a folder that is not. */
    return draft->is_beside || (draft->exists && open_spare(draft, "/tmp") >= 0)
               ? 0
               : fp_fail_at("write", path, err);
}

fp_draft *fp_draft_new(const char *path, fp_error *err)
{
    g_autoptr(fp_draft) draft = g_new(fp_draft, 1);
    *draft = (fp_draft){ path, fp_resolve(path), .file = -1,
                         .made = g_ptr_array_new_with_free_func(g_free) };
    return begin(draft, err) < 0 ? NULL : g_steal_pointer(&draft);
}

/* Security labels do not count: a new file gets its own. */
static bool has_attributes(const char *path)
{
    char names[1024];
    ssize_t length = listxattr(path, names, sizeof names);
    for (const char *name = names; name < names + length; name += strlen(name) + 1)
        if (!g_str_has_prefix(name, "security."))
            return true;
    return length < 0 && errno == ERANGE;
}

static bool rename_loses_nothing(const fp_draft *draft, const struct stat *fresh)
{
    const struct stat *old = &draft->old;
    return draft->is_beside && old->st_nlink == 1 && old->st_uid == fresh->st_uid &&
           old->st_gid == fresh->st_gid && !has_attributes(draft->target);
}

static mode_t with_executable(mode_t mode, int64_t executable)
{
    mode &= ALLPERMS;
    return executable < 0 ? mode : executable ? mode | (mode & 0444) >> 2 : mode & ~0111U;
}

static int64_t put_by_rename(fp_draft *draft, const struct stat *fresh, int64_t executable)
{
    mode_t mode = with_executable((draft->exists ? &draft->old : fresh)->st_mode, executable);
    if (fchmod(draft->file, mode) < 0 || rename(draft->spare, draft->target) < 0)
        return -1;
    g_clear_pointer(&draft->spare, g_free);
    return fresh->st_size;
}

static int64_t put_in_place(const fp_draft *draft, off_t size, const fp_write_request *how)
{
    struct stat st;
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    fp_autoclose int file = open(draft->target, flags, DEFFILEMODE);
    int origin = how->offset == FP_WRITE_APPEND ? SEEK_END : SEEK_SET;
    off_t start = file < 0 ? -1 : lseek(file, MAX(how->offset, 0), origin);
    /* Room first, so that the write does not stop halfway. */
    if (start < 0 || (size > 0 && fallocate(file, 0, start, size) < 0 && errno != EOPNOTSUPP))
        return -1;
    for (off_t copied = 0; copied < size;)
        if (sendfile(file, draft->file, &copied, size - copied) <= 0)
            return -1;
    if ((how->offset == FP_WRITE_WHOLE && ftruncate(file, size) < 0) || fstat(file, &st) < 0 ||
        (how->executable >= 0 && fchmod(file, with_executable(st.st_mode, how->executable)) < 0))
        return -1;
    return st.st_size;
}

int64_t fp_draft_commit(fp_draft *draft, const fp_write_request *how, fp_error *err)
{
    struct stat fresh;
    if (fstat(draft->file, &fresh) < 0)
        return fp_fail_at("write", draft->path, err);
    bool renames =
        how->offset == FP_WRITE_WHOLE && (!draft->exists || rename_loses_nothing(draft, &fresh));
    int64_t size = renames ? put_by_rename(draft, &fresh, how->executable)
                           : put_in_place(draft, fresh.st_size, how);
    if (size >= 0) {
        g_ptr_array_set_size(draft->made, 0);
        return size;
    }
    fp_fail_at("write", draft->path, err);
    if (!draft->exists && !renames)
        unlink(draft->target);
    return -1;
}

void fp_draft_free(fp_draft *draft)
{
    fp_close(&draft->file);
    if (draft->spare)
        unlink(draft->spare);
    for (guint i = draft->made->len; i-- > 0;)
        rmdir(draft->made->pdata[i]);
    g_ptr_array_unref(draft->made);
    g_free(draft->spare);
    g_free(draft->target);
    g_free(draft);
}
