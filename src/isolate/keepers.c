#include "isolate/keepers.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/shell/serve.h"

enum {
    MOST_WAITING = 2,
    HEAD_START_NS = 500000,
};

typedef struct {
    pid_t pid;
    int socket; /* over which it is given the server's */
} waiting_keeper;

static waiting_keeper waiting[MOST_WAITING];
static size_t waiting_count;

static void take_name(uint32_t number)
{
    char name[16];
    snprintf(name, sizeof name, FP_KEEPER_NAME "%u", number);
    prctl(PR_SET_NAME, name);
}

static _Noreturn void become_keeper(const fp_keeper_events *events, int from_init)
{
    close(events->renames);
    close(events->sockets);
    close(fp_server_socket);
    while (waiting_count > 0)
        close(waiting[--waiting_count].socket);
    /* Unlike init it can be signalled, as by a careless `kill -1` or `pkill`. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        _exit(1);
    take_name(FP_WAITING_KEEPER);

    uint32_t number;
    fp_server_socket = from_init;
    fp_request order = fp_request_await(FP_ISOLATE_KEEP, &number, sizeof number);
    close(from_init);
    fp_server_socket = order.message.fds[0];
    take_name(number);
    fp_request spawn = fp_request_next();
    if (spawn.message.type == FP_ISOLATE_SHELL_CALL)
        fp_shell_serve(events->children, &spawn.message);
    else
        fp_keeper_serve(&(fp_keeper_events){ events->children, -1, -1 }, &spawn);
    close(fp_server_socket);
    /* Let the server answer before this exit, and the fork that follows it. */
    nanosleep(&(struct timespec){ .tv_nsec = HEAD_START_NS }, NULL);
    _exit(0);
}

/* The new one must not keep `unwanted` open. */
static int fork_keeper(const fp_keeper_events *events, int unwanted)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    fp_autoclose int near_end = pair[0], far_end = pair[1];
    pid_t pid = fork();
    if (pid == 0) {
        close(near_end);
        close(unwanted);
        become_keeper(events, far_end);
    }
    if (pid > 0)
        waiting[waiting_count++] = (waiting_keeper){ pid, fp_take_fd(&near_end) };
    return pid;
}

static bool dismiss(pid_t pid)
{
    for (size_t i = 0; i < waiting_count; i++) {
        if (waiting[i].pid == pid) {
            close(waiting[i].socket);
            waiting[i] = waiting[--waiting_count];
            return true;
        }
    }
    return false;
}

void fp_keepers_start(const fp_keeper_events *events, int socket, uint32_t number)
{
    /* One that waits may have been killed or stopped by an earlier command. */
    while (waiting_count > 0 || fork_keeper(events, socket) > 0) {
        waiting_keeper next = waiting[0];
        int status =
            fp_wire_send_fds(next.socket, FP_ISOLATE_KEEP, &number, sizeof number, &socket, 1);
        kill(next.pid, SIGCONT);
        dismiss(next.pid);
        if (status == 0)
            return;
    }
    fp_exit_report report = { .failed_stage = FP_START_SETUP, .errnum = errno };
    fp_wire_send(socket, FP_ISOLATE_EXITED, &report, sizeof report);
}

void fp_keepers_tend(const fp_keeper_events *events)
{
    fp_acknowledge_children(events->children);
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0;)
        if (!dismiss(pid) && waiting_count < MOST_WAITING)
            fork_keeper(events, -1);
}

bool fp_keepers_any_busy(void)
{
    size_t count = 0;
    FILE *children = fopen("/proc/thread-self/children", "re");
    for (pid_t child; children && count <= waiting_count && fscanf(children, "%d", &child) == 1;)
        count++;
    return !children || (fclose(children) == 0 && count > waiting_count);
}
