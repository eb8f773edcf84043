#include "isolate/descendants.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/fd.h"

/* A child's id cannot be reused before its parent reaps it, so these signals cannot go astray. */
static int kill_children(void)
{
    int killed = 0;
    FILE *children = fopen("/proc/thread-self/children", "re");
    if (!children)
        _exit(1); /* the server then ends the whole sandbox */
    for (pid_t child; fscanf(children, "%d", &child) == 1;)
        killed += kill(child, SIGKILL) == 0;
    fclose(children);
    return killed;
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
