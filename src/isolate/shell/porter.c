/*
 * The shell is interactive, so that an error or an interrupt costs it a line and not its life. It
 * gets two lines for a call, in one write to a pipe that is then closed. It reads both at once, so
 * the script cannot see the second; and only the second gives it the next pipe. Whatever a script
 * breaks, the shell therefore either reports or comes to the end of its input and exits.
 */
#include "isolate/shell/porter.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/wire.h"
#include "isolate/protocol.h"

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)
#define PLACE FP_SHELL_PLACE
#define FILE_NO(argument) "/proc/%1$d/fd/%" #argument "$d"

enum {
    SOCKET,
    REPORTS
};

const char *fp_porter_program;

/* Interrupting itself takes an interactive shell back to its prompt. */
const char fp_abandon_trap[] =
    "\\builtin trap '[[ -z ${BASH_SOURCE-} ]] || { \\builtin trap - INT; \\builtin kill -INT $$; } "
    "2>/dev/null' " NUMBER(FP_ABANDON_SIGNAL) "\n";

/*
 * A backslash gets past an alias. Each command has its own redirection, which keeps out what a
 * DEBUG trap or `set -x` prints. A failure on the left of && does not trip `set -e`.
 */
/* clang-format off */
static const char lines[] =
    "\\builtin source " FILE_NO(6) " && \\builtin printf %10$s0. >>" FILE_NO(9)
    " || \\builtin printf %10$s1. >>" FILE_NO(9) "; "
    /* The script starts with the last one's $?. */
    "((${" PLACE "-0} == 0)) || (\\builtin exit \"$" PLACE "\") && ((1)); "
    "\\builtin source " FILE_NO(5) " <" FILE_NO(2) " >>" FILE_NO(3) " 2>>" FILE_NO(4) "\n"

    PLACE "=(\"$?\" \"${PWD-}\" \"${OLDPWD-}\"); "
    "\\unset -f builtin command && \\builtin unset -v PROMPT_COMMAND TMOUT; "
    /* Go on only if the builtins are still the real ones. */
    "\\builtin printf -v '" PLACE "[3]' 1 && [[ ${" PLACE "[3]-} ]] && "
    /* A folder that a process stands in would not follow the host. */
    "\\builtin cd / && "
    "\\builtin declare -p >|" FILE_NO(7) " && \\builtin umask -p >>" FILE_NO(7) " && "
    "\\builtin alias -p >>" FILE_NO(7) " && \\builtin declare -f >>" FILE_NO(7) " && "
    "\\command exec <" FILE_NO(8) " && "
    "\\builtin printf %11$s%%d. \"$" PLACE "\" >>" FILE_NO(9) "; "
    /* If it is about to exit, a failure must not pass for success. */
    "((" PLACE " == 0)) && ((1))\n";
/* clang-format on */

static void instruct(fp_message *call)
{
    fp_passwords passwords;
    int *fds = call->fds;
    memcpy(&passwords, call->data, sizeof passwords);
    dprintf(fds[FP_CARRIED_COMMANDS], lines, getpid(), fds[FP_CARRIED_STDIN],
            fds[FP_CARRIED_STDOUT], fds[FP_CARRIED_STDERR], fds[FP_CARRIED_SCRIPT],
            fds[FP_CARRIED_PRELUDE], fds[FP_CARRIED_STATE], fds[FP_CARRIED_NEXT_COMMANDS], REPORTS,
            passwords.entered, passwords.returned);
    fp_close(&fds[FP_CARRIED_COMMANDS]);
}

void fp_porter_main(const char *name)
{
    prctl(PR_SET_NAME, name); /* the meter of CPU time goes by it */
    prctl(PR_SET_DUMPABLE, 1);
    for (fp_message held = { 0 }, call = { 0 };; call = (fp_message){ 0 }) {
        if (fp_wire_receive(SOCKET, sizeof(fp_passwords), &call) < 0 ||
            call.fd_count != FP_CARRIED_COUNT)
            _exit(0);
        instruct(&call);
        fp_message_clear(&held);
        held = call;
    }
}

static _Noreturn void become_porter(int socket, int reports)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (dup2(socket, SOCKET) < 0 || dup2(reports, REPORTS) < 0)
        _exit(1);
    closefrom(REPORTS + 1);
    if (!fp_porter_program)
        fp_porter_main(name);
    execve(fp_porter_program, (char *[]){ name, FP_PORTER_OPTION, NULL }, (char *[]){ NULL });
    _exit(1);
}

int fp_porter_start(fp_porter *porter)
{
    int pair[2] = { -1, -1 }, ends[2] = { -1, -1 };
    bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
                  pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 &&
                  fcntl(pair[0], F_SETFL, O_NONBLOCK) == 0;
    fp_autoclose int near = pair[0], far = pair[1], reports = ends[0], reporting = ends[1];
    pid_t pid = opened ? fork() : -1;
    if (pid == 0)
        become_porter(far, reporting);
    if (pid < 0)
        return -1;
    *porter = (fp_porter){ pid, fp_take_fd(&near), fp_take_fd(&reports) };
    return 0;
}

int fp_porter_carry(const fp_porter *porter, const fp_passwords *passwords, const int *fds)
{
    return fp_wire_send_fds(porter->socket, FP_ISOLATE_SHELL_CALL, passwords, sizeof *passwords,
                            fds, FP_CARRIED_COUNT);
}

void fp_porter_dismiss(fp_porter *porter)
{
    if (porter->pid > 0)
        kill(porter->pid, SIGKILL);
    porter->pid = 0;
    fp_close(&porter->socket);
    fp_close(&porter->reports);
}
