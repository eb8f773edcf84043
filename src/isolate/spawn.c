#include "isolate/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "isolate/listed.h"
#include "isolate/warm.h"

fp_spawn fp_spawn_read(fp_request *request)
{
    fp_spawn cmd;
    fp_request_open(request, FP_ISOLATE_SPAWN, &cmd.head, sizeof cmd.head);
    cmd.message = request->message;
    cmd.null = cmd.head.null_streams ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int stream = 0, given = 0; stream < 3; stream++)
        cmd.streams[stream] =
            cmd.head.null_streams & 1U << stream ? cmd.null : cmd.message.fds[given++];
    char **folder = fp_request_strings(request, 1);
    cmd.folder = folder[0];
    free(folder);
    cmd.arguments = fp_request_strings(request, cmd.head.argument_count);
    cmd.variables = fp_request_strings(request, cmd.head.variable_count);
    cmd.places = fp_request_strings(request, cmd.head.place_count);
    request->message = (fp_message){ 0 };
    return cmd;
}

void fp_spawn_clear(fp_spawn *cmd)
{
    free(cmd->arguments);
    free(cmd->variables);
    free(cmd->places);
    fp_message_clear(&cmd->message);
    fp_close(&cmd->null);
}

static int lower_limit(int resource, int64_t soft, int64_t hard)
{
    struct rlimit limit;
    if (soft == 0)
        return 0;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    if ((rlim_t)hard < limit.rlim_max)
        limit.rlim_max = (rlim_t)hard;
    limit.rlim_cur = (rlim_t)soft < limit.rlim_max ? (rlim_t)soft : limit.rlim_max;
    return setrlimit(resource, &limit);
}

static int set_up_child(const fp_spawn *cmd)
{
    const fp_spawn_header *head = &cmd->head;
    sigset_t none;
    sigemptyset(&none);
    umask(head->umask);
    for (int stream = 0; stream < 3; stream++)
        if (dup2(cmd->streams[stream], stream) < 0)
            return -1;
    if (head->terminal >= 0 && (setpgid(0, 0) < 0 || tcsetpgrp(head->terminal, getpid()) < 0))
        return -1;
    /* The second between the CPU limits is the time to act on SIGXCPU. */
    if (lower_limit(RLIMIT_NPROC, head->processes, head->processes) < 0 ||
        lower_limit(RLIMIT_NOFILE, head->open_files, head->open_files) < 0 ||
        lower_limit(RLIMIT_FSIZE, head->file_size, head->file_size) < 0 ||
        lower_limit(RLIMIT_CPU, head->cpu_seconds, head->cpu_seconds + 1) < 0)
        return -1;
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Shares the keeper's memory until it execs, which is how a failure gets into the report. */
static int become_command(const fp_spawn *cmd, fp_exit_report *report)
{
    fp_start_stage stage = FP_START_SETUP;
    if (set_up_child(cmd) == 0) {
        stage = FP_START_FOLDER;
        if (chdir(cmd->folder) == 0) {
            stage = FP_START_EXEC;
            if (cmd->head.place_count > 0)
                stage = fp_exec_listed(cmd->places, cmd->arguments);
            else
                execvp(cmd->arguments[0], cmd->arguments);
        }
    }
    report->failed_stage = stage;
    report->errnum = errno;
    return 127;
}

static pid_t fork_warm(const fp_spawn *cmd)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    if (set_up_child(cmd) == 0 && chdir(cmd->folder) == 0)
        fp_warm_resume(cmd);
    _exit(127);
}

/*
 * On a terminal the command leads a process group, as under an interactive shell. Otherwise it must
 * not, or it could not call setsid: it stays in its keeper's. Init is safe from the signals sent to
 * that group; another keeper founds one, and then leaves it.
 */
static int make_session(const fp_spawn *cmd)
{
    bool is_init = getpid() == 1;
    if (cmd->head.terminal < 0)
        return is_init ? 0 : setpgid(0, 0);
    return !is_init && setsid() < 0 ? -1 : ioctl(cmd->streams[cmd->head.terminal], TIOCSCTTY, 0);
}

__attribute__((noinline)) pid_t fp_spawn_start(const fp_spawn *cmd, fp_exit_report *report)
{
    pid_t child = -1;
    /* execvp searches the PATH of the process that calls it. */
    environ = cmd->variables;
    bool has_session = make_session(cmd) == 0;
    if (has_session && fp_warm_takes(cmd))
        child = fork_warm(cmd);
    else if (has_session)
        child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(become_command(cmd, report)); /* NOLINT(clang-analyzer-unix.Vfork) */
    environ = NULL;
    if (cmd->head.terminal < 0 && getpid() != 1)
        setpgid(0, getppid());
    if (child < 0)
        *report = (fp_exit_report){ .failed_stage = FP_START_SETUP, .errnum = errno };
    return child;
}
