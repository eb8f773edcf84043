/* Runs inside the sandbox, as confined as the command. */
#include "isolate/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "isolate/descendants.h"
#include "isolate/failure.h"
#include "isolate/listed.h"
#include "isolate/rename.h"

typedef struct {
    fp_spawn_header head;
    int streams[3];
    const char *folder;
    char **arguments;
    char **places;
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
static int become_command(const command *cmd, fp_exit_report *report)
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

/*
 * On a terminal the command leads a process group, as under an interactive shell. Otherwise it must
 * not, or it could not call setsid: it stays in its keeper's. Init is safe from the signals sent to
 * that group; another keeper founds one, and then leaves it.
 */
static int make_session(const command *cmd)
{
    bool is_init = getpid() == 1;
    if (cmd->head.terminal < 0)
        return is_init ? 0 : setpgid(0, 0);
    return !is_init && setsid() < 0 ? -1 : ioctl(cmd->streams[cmd->head.terminal], TIOCSCTTY, 0);
}

static __attribute__((noinline)) pid_t start(const command *cmd, fp_exit_report *report)
{
    pid_t child = -1;
    if (make_session(cmd) == 0)
        child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(become_command(cmd, report)); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (cmd->head.terminal < 0 && getpid() != 1)
        setpgid(0, 1);
    if (child < 0)
        *report = (fp_exit_report){ .failed_stage = FP_START_SETUP, .errnum = errno };
    return child;
}

static void acknowledge(int children)
{
    struct signalfd_siginfo ignored;
    (void)!read(children, &ignored, sizeof ignored);
}

bool fp_reap_children(int children)
{
    pid_t pid;
    acknowledge(children);
    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        ;
    return pid == 0;
}

/* Returns whether the command itself has ended. */
static bool reap(int children, pid_t child, fp_exit_report *report)
{
    int status;
    acknowledge(children);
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

/* The signal that the server wants sent. If it has gone, that is SIGKILL. */
static int hear_signal(void)
{
    int32_t number = SIGKILL;
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(fp_server_socket, sizeof number, &message) == 0)
        memcpy(&number, message.data, message.size);
    return number;
}

/* What a terminal would send goes to the whole process group, as it does outside. */
static void forward_signal(pid_t child, int number)
{
    bool to_group = number == SIGINT || number == SIGQUIT || number == SIGHUP ||
                    number == SIGTSTP || number == SIGSTOP || number == SIGCONT;
    pid_t group = getpgid(child);
    if (!to_group)
        kill(child, number);
    else if (group > 1)
        kill(-group, number);
    else if (getpid() == 1) /* its group is orphaned, where the kernel drops SIGTSTP */
        kill(0, number == SIGTSTP ? SIGSTOP : number);
}

/* Returns false if the command is to be killed, and true if it has ended. */
static bool supervise(const fp_keeper_events *events, pid_t child, fp_exit_report *report)
{
    struct pollfd sources[] = { { events->children, POLLIN },
                                { events->renames, POLLIN },
                                { fp_server_socket, POLLIN } };
    for (;;) {
        if (poll(sources, 3, -1) < 0 && errno != EINTR)
            _exit(1);
        if (sources[0].revents && reap(events->children, child, report))
            return true;
        if (sources[1].revents)
            fp_rename_answer(events->renames);
        int number = sources[2].revents ? hear_signal() : 0;
        if (number == SIGKILL)
            return false;
        if (number)
            forward_signal(child, number);
    }
}

/* What the command left runs on, as a daemon would outside, unless a kill crossed the report. */
static void linger(int children)
{
    struct pollfd sources[] = { { children, POLLIN }, { fp_server_socket, POLLIN } };
    while (fp_reap_children(children)) {
        if (poll(sources, 2, -1) <= 0 || !sources[1].revents)
            continue;
        fp_automessage fp_message message = { 0 };
        int32_t number = 0;
        if (fp_wire_receive(fp_server_socket, sizeof number, &message) < 0)
            sources[1].fd = -1;
        else if (memcpy(&number, message.data, message.size) && number == SIGKILL)
            fp_descendants_end();
    }
}

static void add_usage(fp_exit_report *report)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    report->cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                     usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    report->peak_rss = usage.ru_maxrss * 1024;
}

void fp_keeper_serve(const fp_keeper_events *events, fp_request *spawn)
{
    command cmd;
    fp_exit_report report = { 0 };
    fp_request_open(spawn, FP_ISOLATE_SPAWN, &cmd.head, sizeof cmd.head);
    fp_autoclose int null = cmd.head.null_streams ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int stream = 0, given = 0; stream < 3; stream++)
        cmd.streams[stream] =
            cmd.head.null_streams & 1U << stream ? null : spawn->message.fds[given++];
    cmd.folder = fp_request_strings(spawn, 1)[0];
    cmd.arguments = fp_request_strings(spawn, cmd.head.argument_count);
    /* execvp searches the PATH of the process that calls it. */
    environ = fp_request_strings(spawn, cmd.head.variable_count);
    cmd.places = fp_request_strings(spawn, cmd.head.place_count);

    pid_t child = start(&cmd, &report);
    fp_message_clear(&spawn->message);
    bool killed = child > 0 && !supervise(events, child, &report);
    if (killed)
        report.wait_status = SIGKILL;
    if (killed || getpid() == 1)
        report.stragglers = fp_descendants_end() - killed;
    report.lingers = fp_reap_children(events->children);
    add_usage(&report);
    fp_wire_send(fp_server_socket, FP_ISOLATE_EXITED, &report, sizeof report);
    if (report.lingers)
        linger(events->children);
}
