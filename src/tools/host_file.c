#include "tools/host_file.h"

#include "base/files.h"

int fp_host_file_replace(fp_call *call, const char *path, const char *data, size_t size,
                         fp_error *err)
{
    struct stat st;
    if (lstat(path, &st) == 0 && !S_ISREG(st.st_mode))
        return fp_fail(err, FP_CONFLICT, "%s is there, and is no regular file; move it away", path);
    if (fp_call_require_started(call, err) < 0)
        return -1;
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    fp_autoclose int file =
        g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, (int)(0666 & ~call->caller->umask));
    if (file >= 0 && fp_write_all(file, data, size) == 0 && fsync(file) == 0 &&
        rename(draft, path) == 0)
        return 0;
    fp_error_set_errno(err, "write %s", path);
    if (file >= 0)
        unlink(draft);
    return -1;
}
