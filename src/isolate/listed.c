#include "isolate/listed.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/fd.h"

enum {
    MOST_LINKS = 16
};

typedef struct {
    int links;
    bool passed_writable; /* a folder on the way could be renamed, and another put in its place */
} walk;

static bool is_read_only(int fd)
{
    struct statvfs mount;
    return fstatvfs(fd, &mount) == 0 && mount.f_flag & ST_RDONLY;
}

static int resolve(int from, char *path, walk *state);

static int step(int dir, const char *name, walk *state)
{
    struct stat st;
    char target[PATH_MAX];
    fp_autoclose int entry = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0 || fstat(entry, &st) < 0)
        return -1;
    bool is_fixed = is_read_only(entry);
    state->passed_writable |= !is_fixed;
    if (!S_ISLNK(st.st_mode))
        return fp_take_fd(&entry);
    ssize_t size = readlinkat(entry, "", target, sizeof target - 1);
    if (!is_fixed || size <= 0 || ++state->links > MOST_LINKS)
        return -1;
    target[size] = '\0';
    return resolve(dir, target, state);
}

/* As the kernel would, but through no link that the sandbox could have made. Destroys `path`. */
static int resolve(int from, char *path, walk *state)
{
    int at = openat(from, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (const char *name; at >= 0 && (name = strsep(&path, "/"));) {
        int next = step(at, *name ? name : ".", state);
        close(at);
        at = next;
    }
    return at;
}

static fp_start_stage exec_fixed(const char *path, char *const *arguments)
{
    char copy[PATH_MAX];
    walk state = { 0 };
    snprintf(copy, sizeof copy, "%s", path);
    fp_autoclose int program = resolve(AT_FDCWD, copy, &state);
    if (program < 0 || !is_read_only(program))
        return FP_START_UNLISTED;
    if (!state.passed_writable) {
        execv(path, arguments);
        return FP_START_EXEC;
    }
    /* The name could be swapped now, so run the very file. A script's reader needs it open. */
    fexecve(program, arguments, environ);
    if (errno == ENOENT && fcntl(program, F_SETFD, 0) == 0)
        fexecve(program, arguments, environ);
    return FP_START_EXEC;
}

fp_start_stage fp_exec_listed(char *const *places, char *const *arguments)
{
    for (; *places; places++) {
        struct stat st;
        const char *path = *places + 1;
        if (stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
            return **places == FP_PLACE_LISTED ? exec_fixed(path, arguments) : FP_START_UNLISTED;
    }
    errno = ENOENT;
    return FP_START_EXEC;
}
