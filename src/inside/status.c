#include "inside/status.h"

#include "base/files.h"
#include "base/listing.h"
#include "inside/open.h"
#include "inside/requests.h"

char *fp_resolve_folder_of(const char *path)
{
    g_autofree char *bare = g_strdup(path);
    for (size_t end = strlen(bare); end > 1 && bare[end - 1] == '/';)
        bare[--end] = '\0';
    g_autofree char *folder = g_path_get_dirname(bare), *name = g_path_get_basename(bare);
    g_autofree char *resolved = fp_resolve(folder);
    return g_canonicalize_filename(name, resolved);
}

int fp_send_status(fp_link *link, const char *path, fp_file_event event, fp_error *err)
{
    struct stat st, end;
    if (lstat(path, &st) < 0)
        st = (struct stat){ 0 };
    g_autofree char *target = S_ISLNK(st.st_mode) ? g_file_read_link(path, NULL) : NULL;
    g_autofree char *reached = target ? fp_resolve(path) : NULL;
    int64_t seconds = CLAMP(st.st_mtim.tv_sec, 0, G_MAXINT64 / G_USEC_PER_SEC - 1);
    fp_status_frame status = { st.st_mode,
                               st.st_size,
                               seconds * G_USEC_PER_SEC + st.st_mtim.tv_nsec / 1000,
                               st.st_uid == geteuid(),
                               st.st_gid == getegid(),
                               event,
                               target && stat(path, &end) == 0 ? end.st_mode : 0 };
    return fp_link_send(link, FP_FRAME_STATUS, &status, sizeof status,
                        FP_FRAME_STRINGS(path, target ? target : "", reached ? reached : ""), err);
}

bool fp_is_folder(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

int fp_require_folder(const char *path, fp_error *err)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return fp_fail_at("open", path, err);
    return S_ISDIR(st.st_mode) ? 0 : fp_fail(err, FP_INVALID_ARGS, "%s is not a folder", path);
}

int fp_send_status_below(fp_link *link, const char *folder, int64_t depth, fp_error *err)
{
    g_autoptr(GPtrArray) names = fp_sorted_names(opendir(folder));
    if (!names)
        return errno == ENOENT ? 0 : fp_fail_errno(err, "list %s", folder);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (fp_send_status(link, path, FP_NO_EVENT, err) < 0 ||
            (depth > 1 && fp_is_folder(path) &&
             fp_send_status_below(link, path, depth - 1, err) < 0))
            return -1;
    }
    return 0;
}

int fp_answer_describe(fp_link *link, const fp_frame *request, fp_error *err)
{
    int64_t depth;
    const char *path;
    struct stat st;
    if (fp_frame_open(request, FP_FRAME_DESCRIBE, &depth, sizeof depth, &path, 1, err) < 0)
        return -1;
    if (lstat(path, &st) < 0) {
        errno = errno == ENOTDIR ? ENOENT : errno;
        return fp_fail_at("look at", path, err);
    }
    if ((depth > 0 && fp_require_folder(path, err) < 0) ||
        fp_send_status(link, path, FP_NO_EVENT, err) < 0 ||
        (depth > 0 && fp_send_status_below(link, path, depth, err) < 0))
        return -1;
    return fp_link_send(link, FP_FRAME_DONE, NULL, 0, NULL, err);
}
