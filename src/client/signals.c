#include "client/signals.h"

#include <signal.h>

#include "base/client_protocol.h"
#include "base/wire.h"
#include "client/terminal.h"

static int server_socket = -1, pseudo_terminal = -1;
static volatile sig_atomic_t suspension_asked, end_asked, key_interrupted;

static void send_signal(int32_t number)
{
    fp_wire_send(server_socket, FP_CLIENT_SIGNAL, &number, sizeof number);
}

/* Acts at once, because the main loop may be blocked on a slow reader. */
static void on_signal(int number, siginfo_t *origin, void *context)
{
    (void)context;
    int saved = errno;
    if (number == SIGWINCH)
        fp_terminal_copy_size(pseudo_terminal);
    else
        send_signal(number);
    suspension_asked |= number == SIGTSTP;
    end_asked |= number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    key_interrupted |= number == SIGINT && origin->si_code == SI_KERNEL;
    errno = saved;
}

void fp_signals_forward(int server, int master)
{
    static const int forwarded[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                     SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH };
    server_socket = server;
    pseudo_terminal = master;
    struct sigaction forward = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO }, before;
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++)
        if (sigaction(forwarded[i], &forward, &before) == 0 && before.sa_handler == SIG_IGN)
            sigaction(forwarded[i], &before, NULL); /* as under nohup */
    signal(SIGPIPE, SIG_IGN);
}

bool fp_signals_asked_to_end(void)
{
    return end_asked;
}

/* A key that was typed in raw mode has yet to reach the rest of this process group. */
static void suffer(int number, bool whole_group)
{
    struct sigaction fall = { .sa_handler = SIG_DFL }, before;
    sigaction(number, &fall, &before);
    kill(whole_group ? 0 : getpid(), number);
    sigaction(number, &before, NULL);
}

void fp_signals_follow_stop(int32_t number)
{
    /* Only for Ctrl-Z: a command that stops itself must not be able to stop a script. */
    if (!suspension_asked && !(number == SIGTSTP && fp_terminal_is_interactive()))
        return;
    fp_terminal_restore();
    suffer(SIGTSTP, !suspension_asked);
    suspension_asked = false;
    fp_terminal_take();
    fp_terminal_copy_size(pseudo_terminal);
    send_signal(SIGCONT);
}

void fp_signals_follow_exit(int status)
{
    if (status == 128 + SIGINT && (key_interrupted || fp_terminal_saw_interrupt()) &&
        getsid(0) != getpid())
        suffer(SIGINT, !key_interrupted);
}
