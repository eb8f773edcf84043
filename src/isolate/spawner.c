/*
 * forkpen-init starts as the spawner: one thread, no environment, and none of the server's memory.
 * It builds one root from the server's plan, then clones itself into an init for each sandbox. It
 * never hears from a sandbox, and exits when the server closes its socket.
 */
#include "isolate/spawner.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/init.h"
#include "isolate/request.h"
#include "isolate/root.h"
#include "isolate/seccomp.h"
#include "isolate/warm.h"

static pid_t clone_init(const fp_create_request *request, const fp_message *create)
{
    const unsigned namespaces = CLONE_NEWNS | CLONE_NEWPID;
    if (!request->cgroup_is_folder)
        return (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    struct clone_args args = { .flags = namespaces | CLONE_INTO_CGROUP,
                               .exit_signal = SIGCHLD,
                               .cgroup = (unsigned)create->fds[1] };
    return (pid_t)syscall(SYS_clone3, &args, sizeof args);
}

static void create_sandbox(const fp_plan *plan)
{
    fp_create_request head;
    fp_request request = fp_request_await(FP_ISOLATE_CREATE, &head, sizeof head);
    pid_t init = clone_init(&head, &request.message);
    if (init == 0)
        fp_init_main(plan, &head, &request.message);
    if (init < 0) {
        fp_failure failure = { errno, errno == EAGAIN ? FP_CAUSE_OTHER : FP_CAUSE_NAMESPACES,
                               "start a process in new namespaces" };
        fp_wire_send(request.message.fds[0], FP_ISOLATE_FAILED, &failure, sizeof failure);
    }
    fp_message_clear(&request.message);
}

/* Every sandbox inherits this: a host that runs out of memory kills them before anything else. */
static void volunteer_for_oom(void)
{
    fp_autoclose int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        fp_write_all(score, "1000", 4);
}

void fp_spawner_serve(const fp_plan *plan)
{
    /* The server watches each init through a pidfd; nobody waits for them here. */
    signal(SIGCHLD, SIG_IGN);
    MUST(fp_wire_send(fp_server_socket, FP_ISOLATE_READY, NULL, 0), "reach the server");
    for (;;)
        create_sandbox(plan);
}

int main(int argc, char **argv)
{
    volunteer_for_oom();
    fp_plan plan = fp_plan_receive();
    fp_root_build(&plan);
    fp_seccomp_install_shared();
    if (plan.head.has_image)
        fp_seccomp_pretend();
    else
        fp_seccomp_refuse_other_ids(plan.head.uid, plan.head.gid);
    if (argc > 1)
        fp_warm_become(&plan, argv + 1);
    fp_spawner_serve(&plan);
}
