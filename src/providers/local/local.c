#include "providers/local/local.h"

#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"

enum {
    TIME_TO_TIDY_S = 60
};

typedef struct {
    pid_t pid;
    char *folder;
} local;

const fp_provider_option fp_local_options[] = {
    { "folder", "Where sandboxes' folders are made; by default /var/tmp", .reaches_host = true },
    { 0 },
};

static char *folder_for(const fp_place_request *request)
{
    const char *parent = fp_provider_setting(request->config, "folder");
    return g_strconcat(parent ? parent : "/var/tmp", "/forkpen-", request->id.text, NULL);
}

static int spawn(const char *program, const char *folder, char **environment, int stream,
                 pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    errno = posix_spawn(pid, program, &actions, &attributes,
                        (char *[]){ "forkpen-far", "serve", (char *)folder, NULL }, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errno ? -1 : 0;
}

int fp_local_start(const fp_place_request *request, char **whole_environment, fp_place *place,
                   fp_error *err)
{
    int pair[2];
    pid_t pid;
    g_autofree char *folder = folder_for(request);
    const fp_far_program *program = fp_far_program_for(NULL, err);
    if (!program)
        return -1;
    if (*folder != '/')
        return fp_fail(err, FP_INVALID_ARGS, "the option folder takes an absolute path");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fp_fail_errno(err, "open a socket");
    fp_autoclose int ours = pair[0], theirs = pair[1];
    if (spawn(program->path, folder, whole_environment, theirs, &pid) < 0)
        return fp_fail_errno(err, "start %s", program->path);
    place->stream = fp_take_fd(&ours);
    place->state = g_memdup2(&(local){ pid, g_steal_pointer(&folder) }, sizeof(local));
    return 0;
}

void fp_local_stop(void *state)
{
    g_autofree local *self = state;
    g_autofree char *folder = self->folder;
    fp_autoclose int process = pidfd_open(self->pid, 0);
    gint64 deadline = fp_deadline(g_get_monotonic_time(), TIME_TO_TIDY_S);
    kill(self->pid, SIGCONT);
    if (process >= 0 && fp_poll_until(&(struct pollfd){ process, POLLIN }, 1, deadline) <= 0)
        kill(self->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(self->pid, NULL, 0));
    fp_remove_tree(AT_FDCWD, folder);
}

int fp_local_remove_orphan(const fp_place_request *request, fp_error *err)
{
    g_autofree char *folder = folder_for(request);
    return fp_remove_tree(AT_FDCWD, folder) < 0 ? fp_fail_errno(err, "remove %s", folder) : 0;
}
