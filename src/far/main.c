/*
 * forkpen-far is the one program that a provider starts in a place. It is static, and needs only
 * Linux and /proc there.
 *
 *   this process   the far end of the tunnel
 *   └ warden       sets the place up, measures it, ends its processes and at last removes it
 *     ├ clerk      a thread, which loads the files and finds what has changed
 *     ├ a thread   that changes modes and times for a confined place: see metadata.h
 *     └ init       starts keepers, as in a native sandbox
 *
 * With one argument it is forkpen-files. It is also sudo's askpass: see askpass.h.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "far/askpass.h"
#include "far/warden.h"
#include "inside/serve.h"
#include "tunnel/tunnel.h"

/* Commands would inherit a signal that is ignored; their keeper unblocks one that is blocked. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

static int fail(const char *action)
{
    fprintf(stderr, "forkpen-far: cannot %s: %s\n", action, strerror(errno));
    return 1;
}

static int serve(const char *folder)
{
    int near[FP_LINE_COUNT], far[FP_LINE_COUNT];
    block_signals();
    /* Keeps commands, which have the same user, from reopening the stream through /proc. */
    prctl(PR_SET_DUMPABLE, 0);
    for (int line = 0, pair[2]; line < FP_LINE_COUNT; line++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return fail("open a socket");
        near[line] = pair[0];
        far[line] = pair[1];
    }
    pid_t warden = fork();
    if (warden < 0)
        return fail("start a process");
    for (int line = 0; line < FP_LINE_COUNT; line++)
        close(warden ? far[line] : near[line]);
    if (warden == 0)
        fp_warden_main(folder, far);
    fp_tunnel_run(STDIN_FILENO, STDOUT_FILENO, near, NULL);
    kill(warden, SIGCONT);
    waitpid(warden, NULL, 0);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc <= 2 && getenv(FP_ASKPASS_SOCKET))
        return fp_askpass_ask(getenv(FP_ASKPASS_SOCKET));
    if (argc == 3 && strcmp(argv[1], FP_ASKPASS_HOLD) == 0)
        return fp_askpass_hold(argv[2]);
    if (argc == 2)
        fp_files_main(argv[1]);
    if (argc == 3 && strcmp(argv[1], "serve") == 0)
        return serve(argv[2]);
    fputs("forkpen-far is run by forkpen; see `forkpen help provider`\n", stderr);
    return 2;
}
