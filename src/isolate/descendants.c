#include "isolate/descendants.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"

enum {
    REMINDER_MS = 20,
    MOST_REMINDERS = 150,
};

int fp_deadly_signal(pid_t process)
{
    char path[32];
    struct stat st;
    snprintf(path, sizeof path, "/proc/%d", process);
    return geteuid() != 0 && stat(path, &st) == 0 && st.st_uid == 0 ? SIGALRM : SIGKILL;
}

static bool see_sudo_out(pid_t sudo)
{
    fp_autoclose int ended = (int)syscall(SYS_pidfd_open, sudo, 0);
    struct pollfd end = { ended, POLLIN };
    for (int i = 0; i < MOST_REMINDERS && poll(&end, 1, REMINDER_MS) == 0; i++)
        kill(sudo, SIGALRM);
    return kill(sudo, SIGKILL) == 0;
}

/* A child's id cannot be reused before its parent reaps it, so these signals cannot go astray. */
static int kill_children(void)
{
    int killed = 0;
    pid_t sudo = 0;
    FILE *children = fopen("/proc/thread-self/children", "re");
    if (!children)
        _exit(1); /* the server then ends the whole sandbox */
    for (pid_t child; fscanf(children, "%d", &child) == 1;) {
        int number = fp_deadly_signal(child);
        if (kill(child, number) < 0)
            continue;
        killed += number == SIGKILL;
        sudo = number == SIGKILL ? sudo : child;
    }
    fclose(children);
    /* Last, so that nothing else runs on meanwhile. */
    return !killed && sudo ? see_sudo_out(sudo) : killed;
}

void fp_descendants_end_own(void)
{
    while (kill_children() > 0)
        for (int flags = __WALL; waitpid(-1, NULL, flags) > 0; flags |= WNOHANG)
            ;
}

int fp_descendants_end(void)
{
    int reaped = 0;
    /* The orphans of each generation become children here, and go in the next round. */
    while (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
        if (getpid() == 1)
            kill(-1, SIGKILL);
        else
            kill_children();
        for (int flags = __WALL; waitpid(-1, NULL, flags) > 0; flags |= WNOHANG)
            reaped++;
    }
    return reaped;
}
