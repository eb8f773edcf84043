/* Runs inside the sandbox, as confined as the command. */
#include "isolate/keeper.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "isolate/descendants.h"
#include "isolate/failure.h"
#include "isolate/rename.h"
#include "isolate/sockets.h"
#include "isolate/spawn.h"

void fp_acknowledge_children(int children)
{
    struct signalfd_siginfo ignored;
    (void)!read(children, &ignored, sizeof ignored);
}

/* Returns whether any child is left. */
static bool reap_children(int children)
{
    pid_t pid;
    fp_acknowledge_children(children);
    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        ;
    return pid == 0;
}

/* Returns whether the command itself has ended. */
static bool reap(int children, pid_t child, fp_exit_report *report)
{
    int status;
    fp_acknowledge_children(children);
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

int fp_hear_signal(int socket)
{
    int32_t number = SIGKILL;
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(socket, sizeof number, &message) == 0)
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

fp_keeper_news fp_keeper_await(fp_keeper_events *events)
{
    struct pollfd sources[] = { { events->children, POLLIN },
                                { fp_server_socket, POLLIN },
                                { events->sockets, POLLIN },
                                { events->renames, POLLIN } };
    if (poll(sources, 4, -1) < 0 && errno != EINTR)
        _exit(1);
    if (sources[2].revents)
        events->sockets = fp_sockets_answer(events->sockets);
    if (sources[3].revents)
        fp_rename_answer(events->renames);
    return (fp_keeper_news){ sources[0].revents, sources[1].revents };
}

/* Returns false if the command is to be killed, and true if it has ended. */
static bool supervise(fp_keeper_events events, pid_t child, fp_exit_report *report)
{
    for (;;) {
        fp_keeper_news news = fp_keeper_await(&events);
        if (news.of_children && reap(events.children, child, report))
            return true;
        int number = news.of_server ? fp_hear_signal(fp_server_socket) : 0;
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
    while (reap_children(children)) {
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
    fp_spawn cmd = fp_spawn_read(spawn);
    fp_exit_report report = { 0 };
    pid_t child = fp_spawn_start(&cmd, &report);
    fp_spawn_clear(&cmd);
    bool killed = child > 0 && !supervise(*events, child, &report);
    if (killed)
        report.wait_status = SIGKILL;
    if (killed || getpid() == 1)
        report.stragglers = fp_descendants_end() - killed;
    report.lingers = reap_children(events->children);
    add_usage(&report);
    fp_wire_send(fp_server_socket, FP_ISOLATE_EXITED, &report, sizeof report);
    if (report.lingers)
        linger(events->children);
}
