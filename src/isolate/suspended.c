#include "isolate/suspended.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

int fp_suspended_read(pid_t pid, uint64_t address, void *data, size_t size)
{
    struct iovec local = { data, size }, remote = { (void *)address, size };
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size ? 0 : -1;
}

int fp_suspended_read_path(pid_t pid, uint64_t address, char path[PATH_MAX])
{
    /* In two parts, because the page after the string's may not be mapped. */
    size_t first = PATH_MAX - address % PATH_MAX;
    for (size_t done = 0; done < PATH_MAX; done = done ? PATH_MAX : first) {
        size_t size = done ? PATH_MAX - first : first;
        if (fp_suspended_read(pid, address + done, path + done, size) < 0)
            return -1;
        if (memchr(path + done, '\0', size))
            return 0;
    }
    return -1;
}

int fp_suspended_open(pid_t pid, int fd)
{
    char path[64];
    if (fd == AT_FDCWD)
        snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    else
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    return open(path, O_PATH | O_CLOEXEC);
}
