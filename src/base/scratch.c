#include "base/scratch.h"

#include <fcntl.h>

#include "base/state.h"

int fp_scratch_file(fp_error *err)
{
    int file = openat(fp_state.scratch_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return file < 0 ? fp_fail_errno(err, "create a file in %s", fp_state.path) : file;
}
