/* Descriptors owned by a scope. Needs only libc, so the client and init use it too. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Closes `*fd` if it is open and marks it closed. Keeps errno. */
static inline void fp_close(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

#define fp_autoclose __attribute__((cleanup(fp_close)))

/* Hands a descriptor out of its scope. */
static inline int fp_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* A descriptor's name under /proc, for the calls that take only a path. */
typedef struct {
    char text[32];
} fp_fd_name;

static inline fp_fd_name fp_name_of_fd(int fd)
{
    fp_fd_name name;
    snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", fd);
    return name;
}

static inline int fp_write_all(int fd, const void *data, size_t size)
{
    for (const char *rest = data; size > 0;) {
        ssize_t written = write(fd, rest, size);
        if (written < 0 && errno != EINTR)
            return -1;
        if (written > 0) {
            rest += written;
            size -= (size_t)written;
        }
    }
    return 0;
}
