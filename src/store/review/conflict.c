#include "store/review/conflict.h"

#include "git/merge.h"
#include "store/repository.h"

enum {
    LARGEST_SEARCHED = 256 << 20
};

/* Whether the host's entry has that mode and the content of `fd`, which this closes. */
static bool host_has(const fp_files *files, const char *key, const fp_version *now, mode_t mode,
                     int fd)
{
    fp_autoclose int wanted = fd;
    if ((now->mode & (S_IFMT | ACCESSPERMS)) != (mode & ~07000))
        return false;
    fp_autoclose int host = fp_files_open_content(files, FP_ON_HOST, key);
    return fp_content_equal(host, wanted) ||
           (fp_key_is_git_index(key) && fp_repository_indexes_equal(files, key, host, wanted));
}

bool fp_host_is_unchanged(const fp_files *files, const fp_change *change, const fp_version *now)
{
    if (change->flags & FP_DOUBT)
        return false;
    if (!change->base.mode)
        return !now->mode;
    if (!change->kept)
        return fp_version_equal(now, &change->base);
    return fp_has_content(now->mode) &&
           host_has(files, change->key, now, change->base.mode, fp_change_open_base(files, change));
}

bool fp_host_has_result(const fp_files *files, const fp_change *change, const fp_version *now)
{
    return fp_has_content(now->mode) && fp_has_content(change->mode) &&
           host_has(files, change->key, now, change->mode, fp_change_open(change));
}

const char *fp_conflict_reason(const fp_change *change, const fp_version *now)
{
    return change->flags & FP_DOUBT ? "changed on the host while the sandbox ran"
           : !now->mode             ? "removed on the host"
           : !change->base.mode     ? "also created on the host"
           : !change->mode          ? "changed on the host since the sandbox removed it"
                                    : "changed on the host since the sandbox changed it";
}

bool fp_change_is_unresolved(const fp_change *change)
{
    fp_autoclose int fd = change->flags & FP_MARKED ? fp_change_open(change) : -1;
    g_autoptr(GString) text = fp_content_read(fd, LARGEST_SEARCHED);
    return text && fp_has_markers(text);
}
