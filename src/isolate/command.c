/* Runs in init, fully confined. */
#include "isolate/command.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/rename.h"
#include "isolate/request.h"

typedef struct {
    fp_spawn_header head;
    const int *streams;
    const char *folder;
    char **arguments;
} command;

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

static int set_up_child(const command *cmd)
{
    const fp_spawn_header *head = &cmd->head;
    sigset_t none;
    sigemptyset(&none);
    umask(head->umask);
    for (int stream = 0; stream < 3; stream++)
        if (dup2(cmd->streams[stream], stream) < 0)
            return -1;
    if (setpgid(0, 0) < 0 || (head->terminal >= 0 && tcsetpgrp(head->terminal, getpid()) < 0))
        return -1;
    /* The second between the CPU limits is the time to act on SIGXCPU. */
    if (lower_limit(RLIMIT_NPROC, head->processes, head->processes) < 0 ||
        lower_limit(RLIMIT_NOFILE, head->open_files, head->open_files) < 0 ||
        lower_limit(RLIMIT_FSIZE, head->file_size, head->file_size) < 0 ||
        lower_limit(RLIMIT_CPU, head->cpu_seconds, head->cpu_seconds + 1) < 0)
        return -1;
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Shares init's memory until it execs, which is how a failure gets into the report. */
static int become_command(const command *cmd, fp_exit_report *report)
{
    fp_start_stage stage = FP_START_SETUP;
    if (set_up_child(cmd) == 0) {
        stage = FP_START_FOLDER;
        if (chdir(cmd->folder) == 0) {
            stage = FP_START_EXEC;
            execvp(cmd->arguments[0], cmd->arguments);
        }
    }
    report->failed_stage = stage;
    report->errnum = errno;
    return 127;
}

static __attribute__((noinline)) pid_t start(const command *cmd, fp_exit_report *report)
{
    pid_t child = -1;
    if (cmd->head.terminal < 0 || ioctl(cmd->streams[cmd->head.terminal], TIOCSCTTY, 0) == 0)
        child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(become_command(cmd, report)); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (child < 0)
        *report = (fp_exit_report){ .failed_stage = FP_START_SETUP, .errnum = errno };
    return child;
}

/* Returns whether the command itself has ended. */
static bool reap(int children, pid_t child, fp_exit_report *report)
{
    struct signalfd_siginfo ignored;
    if (read(children, &ignored, sizeof ignored) < 0)
        return false;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid != child)
            continue;
        if (!WIFSTOPPED(status)) {
            report->wait_status = status;
            return true;
        }
        int32_t signal_number = WSTOPSIG(status);
        fp_wire_send(fp_server_socket, FP_ISOLATE_STOPPED, &signal_number, sizeof signal_number);
    }
    return false;
}

/* What a terminal would send goes to the whole process group, as it does outside. */
static void forward_signal(pid_t child)
{
    int32_t number;
    fp_request request = fp_request_await(FP_ISOLATE_SIGNAL, &number, sizeof number);
    bool to_group = number == SIGINT || number == SIGQUIT || number == SIGHUP ||
                    number == SIGTSTP || number == SIGCONT;
    if (number == SIGKILL)
        kill(-1, SIGKILL);
    else if (!to_group || kill(-child, number) < 0)
        kill(child, number);
    fp_message_clear(&request.message);
}

static void supervise(const fp_init_events *events, pid_t child, fp_exit_report *report)
{
    struct pollfd sources[] = { { events->children, POLLIN },
                                { events->renames, POLLIN },
                                { fp_server_socket, POLLIN } };
    for (;;) {
        if (poll(sources, 3, -1) < 0 && errno != EINTR)
            _exit(1);
        if (sources[0].revents && reap(events->children, child, report))
            return;
        if (sources[1].revents)
            fp_rename_answer(events->renames);
        if (sources[2].revents)
            forward_signal(child);
    }
}

static void end_stragglers(fp_exit_report *report)
{
    /* Signalling "everyone" walks the whole machine's process list, so first see if anyone is left.
     */
    if (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return;
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        report->stragglers++;
}

static void add_usage(fp_exit_report *report)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    report->cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                     usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    report->peak_rss = usage.ru_maxrss * 1024;
}

void fp_command_serve(const fp_init_events *events)
{
    command cmd;
    fp_exit_report report = { 0 };
    fp_request request = fp_request_await(FP_ISOLATE_SPAWN, &cmd.head, sizeof cmd.head);
    cmd.streams = request.message.fds;
    cmd.folder = fp_request_strings(&request, 1)[0];
    cmd.arguments = fp_request_strings(&request, cmd.head.argument_count);
    /* execvp searches the PATH of the process that calls it. */
    environ = fp_request_strings(&request, cmd.head.variable_count);

    pid_t child = start(&cmd, &report);
    fp_message_clear(&request.message);
    if (child > 0)
        supervise(events, child, &report);
    end_stragglers(&report);
    add_usage(&report);
    fp_wire_send(fp_server_socket, FP_ISOLATE_EXITED, &report, sizeof report);
}
