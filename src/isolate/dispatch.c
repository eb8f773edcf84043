#include "isolate/dispatch.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/rename.h"
#include "isolate/shell/serve.h"
#include "isolate/sockets.h"

static _Noreturn void become_keeper(const fp_keeper_events *events, int socket, uint32_t number)
{
    char name[16];
    snprintf(name, sizeof name, FP_KEEPER_NAME "%u", number);
    close(events->renames);
    close(events->sockets);
    close(fp_server_socket);
    fp_server_socket = socket;
    /* Unlike init it can be signalled, as by a careless `kill -1` or `pkill`. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (prctl(PR_SET_NAME, name) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        _exit(1);
    fp_request spawn = fp_request_next();
    if (spawn.message.type == FP_ISOLATE_SHELL_CALL)
        fp_shell_serve(events->children, &spawn.message);
    else
        fp_keeper_serve(&(fp_keeper_events){ events->children, -1, -1 }, &spawn);
    _exit(0);
}

static void start_keeper(const fp_keeper_events *events, int socket, uint32_t number)
{
    pid_t keeper = fork();
    if (keeper == 0)
        become_keeper(events, socket, number);
    if (keeper < 0) {
        fp_exit_report report = { .failed_stage = FP_START_SETUP, .errnum = errno };
        fp_wire_send(socket, FP_ISOLATE_EXITED, &report, sizeof report);
    }
}

void fp_init_dispatch(const fp_keeper_events *events)
{
    uint32_t keepers = 0;
    bool idleness_awaited = false;
    struct pollfd sources[] = { { events->children, POLLIN },
                                { events->renames, POLLIN },
                                { fp_server_socket, POLLIN },
                                { events->sockets, POLLIN } };
    for (;;) {
        if (poll(sources, 4, -1) < 0 && errno != EINTR)
            _exit(1);
        if (sources[3].revents)
            sources[3].fd = fp_sockets_answer(events->sockets);
        if (sources[1].revents)
            fp_rename_answer(events->renames);
        if (sources[2].revents) {
            fp_request request = fp_request_next();
            if (request.message.type == FP_ISOLATE_SPAWN) {
                fp_keeper_serve(events, &request);
                break;
            }
            if (request.message.type == FP_ISOLATE_KEEP)
                start_keeper(events, request.message.fds[0], ++keepers);
            idleness_awaited |= request.message.type == FP_ISOLATE_AWAIT_IDLE;
            fp_message_clear(&request.message);
        }
        if ((sources[0].revents || idleness_awaited) && !fp_reap_children(events->children) &&
            idleness_awaited) {
            idleness_awaited = false;
            fp_wire_send(fp_server_socket, FP_ISOLATE_IDLE, &keepers, sizeof keepers);
        }
    }
    /* Tearing down takes longer than a short command does: let the server answer first. */
    poll(&(struct pollfd){ fp_server_socket, POLLRDHUP }, 1, -1);
    _exit(0);
}
