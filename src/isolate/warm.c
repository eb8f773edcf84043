#include "isolate/warm.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/spawner.h"

enum {
    EXIT_NOT_RUN = 125
};

/* The kernel's form of a sigaction. Zeroes are the default. */
typedef struct {
    unsigned long words[4];
} handler;

/* As it was when it called. */
static struct {
    bool is_waiting;
    jmp_buf place;
    handler handlers[NSIG];
    char name[16];
} interpreter;

static fp_plan plan;
static char **arguments;

/* An exec takes them from all but root. They end in init, with its new user namespace. */
static void keep_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    MUST(syscall(SYS_capget, &header, sets), "read capabilities");
    for (size_t i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].inheritable = sets[i].permitted;
    MUST(syscall(SYS_capset, &header, sets), "keep capabilities");
    for (int each = 0; prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, each, 0, 0) == 0; each++)
        ;
}

void fp_warm_become(const fp_plan *built, char **command)
{
    /* With this home, an interpreter finds no packages of a user's. */
    char *const variables[] = { "LANG=C.UTF-8", "HOME=/dev/null", NULL };
    errno = EPERM;
    if (built->head.has_image)
        fp_give_up(FP_CAUSE_OTHER, "trust an image's %s", command[0]);
    if (!built->privileged)
        keep_capabilities();
    execve(command[0], command, variables);
    fp_give_up(FP_CAUSE_OTHER, "start %s", command[0]);
}

/* Unlike sigaction, this reaches the signals that libc keeps for its threads. */
static void swap_handler(int number, const handler *wanted, handler *before)
{
    syscall(SYS_rt_sigaction, number, wanted, before, NSIG / 8);
}

/* The kernel shields init from a sandbox's signals only if it has no handler for them. */
static void set_handlers_aside(void)
{
    for (int number = 1; number < NSIG; number++)
        swap_handler(number, &(handler){ 0 }, &interpreter.handlers[number]);
}

char **fp_warm_serve(void)
{
    if (setjmp(interpreter.place))
        return arguments;
    /* This does nothing, and fails if there is another thread, whose locks a clone would keep. */
    MUST(unshare(CLONE_THREAD), "go on with one thread");
    set_handlers_aside();
    prctl(PR_GET_NAME, interpreter.name);
    prctl(PR_SET_NAME, "forkpen-init");
    interpreter.is_waiting = true;
    plan = fp_plan_receive();
    fp_spawner_serve(&plan);
}

/* A folder that cannot be entered is left to the usual start, which can say so. */
bool fp_warm_takes(const fp_spawn *cmd)
{
    if (!interpreter.is_waiting || getpid() != 1 || cmd->head.place_count > 0)
        return false;
    fp_autoclose int folder = open(cmd->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && faccessat(folder, ".", X_OK, 0) == 0;
}

static void wipe(const char *text)
{
    explicit_bzero((char *)text, strlen(text));
}

/* It names places on the host, and the secrets that were concealed. */
static void forget_plan(void)
{
    wipe(plan.state);
    for (size_t i = 0; i < plan.head.tree_count; i++)
        wipe(plan.trees[i].shim);
    for (size_t i = 0; i < plan.head.step_count; i++) {
        wipe(plan.steps[i].path);
        wipe(plan.steps[i].source);
    }
}

void fp_warm_resume(const fp_spawn *cmd)
{
    /* Init's descriptors go before /proc opens up. */
    if (close_range(3, ~0U, 0) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
        _exit(EXIT_NOT_RUN);
    forget_plan();
    prctl(PR_SET_NAME, interpreter.name);
    for (int number = 1; number < NSIG; number++)
        swap_handler(number, &interpreter.handlers[number], NULL);
    arguments = cmd->arguments;
    longjmp(interpreter.place, 1);
}
