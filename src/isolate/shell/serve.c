#include "isolate/shell/serve.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/keeper.h"
#include "isolate/shell/bash.h"
#include "isolate/shell/relay.h"

enum {
    /* For the shell to abandon a script. The server waits twice as long for a kill. */
    PATIENCE_MS = 1000,
    REMINDER_MS = 10,
};

typedef struct {
    fp_bash *bash;
    int socket, state;
    fp_spawn cmd;
    fp_relay relays[2];
    int outputs[2]; /* the shell's ends of those; the second is -1 if they are one stream */
    fp_passwords passwords;
    fp_exit_report report;
    int pending_signal; /* that has yet to be passed on */
    int ending_signal;  /* on which the script is being abandoned */
    int64_t remind_at_ms, patient_until_ms;
} call;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool has(const call *self, uint32_t news)
{
    return self->report.shell & news;
}

static int file_of(const char *const *texts)
{
    fp_autoclose int file = memfd_create("script", MFD_CLOEXEC);
    for (; *texts && file >= 0; texts++)
        if (fp_write_all(file, *texts, strlen(*texts)) < 0)
            return -1;
    return fp_take_fd(&file);
}

static int choose_passwords(fp_passwords *passwords)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return -1;
    snprintf(passwords->entered, sizeof passwords->entered, "%016" PRIx64, random[0]);
    snprintf(passwords->returned, sizeof passwords->returned, "%016" PRIx64, random[1]);
    return 0;
}

static int open_outputs(call *self)
{
    struct stat out, err;
    const int *streams = self->cmd.streams;
    if (fstat(streams[1], &out) < 0 || fstat(streams[2], &err) < 0)
        return -1;
    int count = out.st_dev == err.st_dev && out.st_ino == err.st_ino ? 1 : 2;
    for (int i = 0; i < count; i++)
        if ((self->outputs[i] = fp_relay_open(&self->relays[i], streams[1 + i])) < 0)
            return -1;
    return 0;
}

static int send_script(call *self)
{
    fp_bash *bash = self->bash;
    char **texts = self->cmd.arguments;
    const char *prelude_texts[] = { fp_abandon_trap, texts[FP_SHELL_RESTORE], texts[FP_SHELL_ENTER],
                                    NULL };
    fp_autoclose int prelude = file_of(prelude_texts + (has(self, FP_SHELL_IS_NEW) ? 0 : 2));
    fp_autoclose int script = file_of((const char *[]){ texts[FP_SHELL_SCRIPT], NULL });
    int next[2];
    struct stat current;
    if (prelude < 0 || script < 0 || choose_passwords(&self->passwords) < 0 ||
        fstat(bash->commands, &current) < 0 || pipe2(next, O_CLOEXEC) < 0)
        return -1;
    bash->last_pipe = current.st_ino;
    fp_autoclose int commands = bash->commands, next_commands = next[0];
    bash->commands = next[1];
    const int carried[FP_CARRIED_COUNT] = {
        [FP_CARRIED_STDIN] = self->cmd.streams[0],
        [FP_CARRIED_STDOUT] = self->outputs[0],
        [FP_CARRIED_STDERR] = self->outputs[self->outputs[1] >= 0],
        [FP_CARRIED_SCRIPT] = script,
        [FP_CARRIED_PRELUDE] = prelude,
        [FP_CARRIED_STATE] = self->state,
        [FP_CARRIED_COMMANDS] = commands,
        [FP_CARRIED_NEXT_COMMANDS] = next_commands,
    };
    return fp_porter_carry(&bash->porter, &self->passwords, carried);
}

/* The status that follows the password, or -1 if that is not there. */
static int status_after(const char *text, size_t size, const char *password)
{
    const char *found = memmem(text, size, password, strlen(password));
    return found ? (int)strtol(found + strlen(password), NULL, 10) & 0xFF : -1;
}

/* One read empties the pipe, so no report is ever split. Anything else in it means nothing. */
static void hear_shell(call *self)
{
    static char text[(1 << 16) + 1];
    ssize_t size = read(self->bash->porter.reports, text, sizeof text - 1);
    if (size <= 0)
        return;
    text[size] = '\0';
    int entry = status_after(text, (size_t)size, self->passwords.entered);
    int status = status_after(text, (size_t)size, self->passwords.returned);
    if (entry >= 0)
        self->report.shell |= FP_SHELL_ENTERED | (entry ? FP_SHELL_LOST_FOLDER : 0);
    if (status >= 0) {
        self->report.shell |= FP_SHELL_RETURNED;
        self->report.wait_status = W_EXITCODE(status, 0);
    }
}

static void hear_server(call *self)
{
    int number = fp_hear_signal(self->socket);
    self->remind_at_ms = 0;
    if (number == SIGKILL)
        self->patient_until_ms = now_ms() + PATIENCE_MS;
    if (number == SIGKILL || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        self->ending_signal = number;
    if (number != SIGTSTP) /* nothing would tell the caller that the script had stopped */
        self->pending_signal = number;
}

static bool is_killed(const call *self)
{
    return self->ending_signal == SIGKILL;
}

static bool owes_signal(const call *self)
{
    return self->pending_signal || is_killed(self);
}

/* As a terminal would, but sparing what earlier calls left. */
static void pass_signals_on(call *self)
{
    int number = self->pending_signal;
    /* A trap waits for the command that is being expanded, and an interrupt does not. */
    bool interrupts = number == SIGINT || (number && number == self->ending_signal);
    if (!interrupts && self->ending_signal)
        fp_bash_remind(self->bash);
    if (interrupts && !fp_bash_interrupt(self->bash, self->ending_signal))
        number = 0; /* it stays pending, as the script may have yet to start */
    else
        self->pending_signal = 0;
    if (number || is_killed(self))
        fp_bash_signal_call(self->bash, is_killed(self) ? SIGKILL : number);
}

static void await_news(call *self)
{
    fp_bash *bash = self->bash;
    struct pollfd sources[] = {
        fp_relay_awaited(&self->relays[0]), fp_relay_awaited(&self->relays[1]),
        { bash->porter.reports, POLLIN },   { is_killed(self) ? -1 : self->socket, POLLIN },
        { bash->children, POLLIN },         { bash->sink, POLLIN }
    };
    if (poll(sources, sizeof sources / sizeof *sources, owes_signal(self) ? REMINDER_MS : -1) <= 0)
        return;
    for (int i = 0; i < 2; i++)
        if (sources[i].revents)
            fp_relay_advance(&self->relays[i]);
    /* A shell that has just ended may have reported first. */
    if (sources[2].revents || sources[4].revents)
        hear_shell(self);
    if (sources[3].revents)
        hear_server(self);
    if (sources[4].revents)
        fp_bash_reap(bash);
    if (sources[5].revents)
        fp_relay_discard(bash->sink);
}

static void await_return(call *self)
{
    while (self->bash->pid && !has(self, FP_SHELL_RETURNED)) {
        bool is_due = owes_signal(self) && now_ms() >= self->remind_at_ms;
        if (is_due && has(self, FP_SHELL_ENTERED)) {
            pass_signals_on(self);
            self->remind_at_ms = now_ms() + REMINDER_MS;
        }
        if (is_killed(self) && now_ms() >= self->patient_until_ms)
            fp_bash_end(self->bash);
        else
            await_news(self);
    }
}

static void attempt(call *self)
{
    fp_bash *bash = self->bash;
    fp_bash_note_earlier(bash);
    if (!bash->pid) {
        self->report.shell |= FP_SHELL_IS_NEW;
        if (fp_bash_start(bash, &self->cmd, &self->report) < 0)
            return;
    }
    if (send_script(self) < 0)
        fp_bash_end(bash);
    await_return(self);
}

static void run_script(call *self)
{
    if (open_outputs(self) < 0) {
        self->report = (fp_exit_report){ .failed_stage = FP_START_SETUP, .errnum = errno };
        return;
    }
    attempt(self);
    /* The shell was dying as the call came, and nothing has been run. */
    if (!has(self, FP_SHELL_ENTERED | FP_SHELL_RETURNED | FP_SHELL_IS_NEW) && !is_killed(self)) {
        self->report.shell |= FP_SHELL_WAS_DEAD;
        attempt(self);
    }
    if (!has(self, FP_SHELL_RETURNED))
        self->report.wait_status = self->bash->wait_status;
}

static void conclude(call *self)
{
    fp_bash *bash = self->bash;
    fp_relay *relays = self->relays;
    fp_relay_cut(&relays[0]);
    fp_relay_cut(&relays[1]);
    while (!is_killed(self) && !(fp_relay_is_done(&relays[0]) && fp_relay_is_done(&relays[1])))
        await_news(self);
    while (is_killed(self) && fp_bash_signal_call(bash, SIGKILL) > 0)
        await_news(self);
    for (int i = 0; i < 2; i++) {
        fp_relay_close(&relays[i], bash->sink);
        fp_close(&self->outputs[i]);
    }
    if (self->ending_signal)
        self->report.wait_status = self->ending_signal;
    if (fp_bash_note_earlier(bash) > 0)
        self->report.shell |= FP_SHELL_LEFT_PROCESSES;
    self->report.cpu_us = fp_bash_take_cpu_us(bash);
}

/* Returns whether the server was told that the shell lives on. */
static bool answer(fp_bash *bash, fp_message *order, bool thought_alive)
{
    fp_automessage fp_message taken = *order;
    fp_request request = { 0 };
    if (fp_wire_receive(taken.fds[0], FP_ISOLATE_MAX_REQUEST, &request.message) < 0)
        return thought_alive;
    call self = { bash,
                  taken.fds[0],
                  taken.fds[1],
                  fp_spawn_read(&request),
                  .relays = { { -1 }, { -1 } },
                  .outputs = { -1, -1 },
                  .report.shell = thought_alive && !bash->pid ? FP_SHELL_WAS_DEAD : 0 };
    run_script(&self);
    conclude(&self);
    fp_spawn_clear(&self.cmd);
    fp_wire_send(self.socket, FP_ISOLATE_EXITED, &self.report, sizeof self.report);
    return has(&self, FP_SHELL_RETURNED);
}

void fp_shell_serve(int children, fp_message *first_call)
{
    fp_bash bash = { .commands = -1,
                     .porter = { 0, -1, -1 },
                     .children = children,
                     .sink = epoll_create1(EPOLL_CLOEXEC) };
    struct pollfd sources[] = { { fp_server_socket, POLLIN },
                                { children, POLLIN },
                                { bash.sink, POLLIN } };
    bool thought_alive = answer(&bash, first_call, false);
    while (fp_bash_reap(&bash) || sources[0].fd >= 0) {
        fp_message order = { 0 };
        if (poll(sources, 3, -1) <= 0)
            continue;
        if (sources[2].revents)
            fp_relay_discard(bash.sink);
        if (!sources[0].revents)
            continue;
        if (fp_wire_receive(fp_server_socket, 0, &order) == 0 && order.fd_count == 2) {
            thought_alive = answer(&bash, &order, thought_alive);
        } else {
            sources[0].fd = -1;
            fp_bash_end(&bash);
        }
    }
    free(bash.earlier.ids);
}
