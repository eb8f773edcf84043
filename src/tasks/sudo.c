#include "tasks/sudo.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/programs.h"
#include "far/askpass.h"
#include "live/away.h"
#include "live/command/captured.h"
#include "live/command/command.h"
#include "live/visit.h"

/* No folder that the account could write to: a `sudo` there would get the password. */
#define SYSTEM_PATH "PATH=/usr/bin:/bin:/run/wrappers/bin"

enum {
    PATIENCE_S = 30,
    MOST_SAID = 4096,
};

struct fp_sudo {
    fp_live *live;
    bool has_password;
    fp_process *holder;
    fp_streams streams; /* the holder's input and output */
    char pid[16];       /* the holder's */
    char *askpass;
    fp_id socket;
    fp_program amended;
};

static fp_program own_program(const fp_live *live, char **argv)
{
    static char *no_variables[] = { NULL };
    fp_program program = { argv, no_variables, (char *)fp_settings_root(live->settings),
                           .umask = live->settings->umask, .limits = live->settings->limits };
    program.limits.timeout_s = PATIENCE_S;
    program.limits.idle_timeout_s = 0;
    return program;
}

/* Returns the script's exit status. `input` and `said`, for its stderr, may be NULL. */
static int run_script(fp_live *live, const char *script, const char *input, GString **said,
                      fp_error *err)
{
    char *argv[] = {
        "/usr/bin/env", "-i", SYSTEM_PATH, "LC_ALL=C", "sh", "-c", (char *)script, NULL
    };
    g_auto(fp_outcome) outcome = { 0 };
    g_autoptr(fp_captured) streams =
        fp_captured_new(input, input ? strlen(input) : 0, MOST_SAID, -1, err);
    if (!streams)
        return -1;
    fp_command_request request = { own_program(live, argv), &streams->attachment };
    int status = fp_command_execute(live, &request, -1, &outcome, err);
    if (input)
        explicit_bzero(streams->input->data, streams->input->len);
    if (status < 0)
        return -1;
    if (!outcome.started || outcome.killed)
        return fp_fail(err, FP_UNAVAILABLE, "cannot ask sudo: %s",
                       outcome.message ? outcome.message : "the command was killed");
    if (said)
        *said = fp_capture_text(&streams->output[1]);
    return outcome.exit_code;
}

static int visit_to_run(const fp_id *sandbox, const char *script, const char *input, GString **said,
                        fp_error *err)
{
    g_autoptr(fp_visit) visit = fp_visit_begin(sandbox->text, NULL, NULL, err);
    return visit ? run_script(visit->live, script, input, said, err) : -1;
}

int fp_sudo_is_of_use(const fp_id *sandbox, fp_error *err)
{
    int status = visit_to_run(sandbox, "[ $(id -u) != 0 ] && command -v sudo", NULL, NULL, err);
    return status < 0 ? -1 : status == 0;
}

int fp_sudo_try(const fp_id *sandbox, const char *password, fp_error *err)
{
    /* `-v` wants a password if any of the account's rules does, even beside NOPASSWD: ALL. */
    static const char without[] = "! command -v sudo || sudo -nk true 2>&- || sudo -nkv";
    static const char with[] = "exec sudo -Skv -p ''";
    g_autoptr(GString) said = NULL;
    char *line = password ? g_strconcat(password, "\n", NULL) : NULL;
    int status = visit_to_run(sandbox, password ? with : without, line, &said, err);
    if (line)
        explicit_bzero(line, strlen(line));
    g_free(line);
    if (status <= 0)
        return status < 0 ? -1 : FP_SUDO_IS_READY;
    if (g_regex_match_simple("password|try again|authentication", said->str,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return FP_SUDO_ASKS;
    if (password)
        g_string_replace(said, password, "[redacted]", 0);
    return fp_fail(err, FP_DENIED, "sudo refuses this account: %.300s", g_strstrip(said->str));
}

/* The password is sent only once the holder has closed itself to the account's other processes. */
static int start_holder(fp_sudo *sudo, const char *password, fp_error *err)
{
    char *argv[] = { FP_FILES_PROGRAM, FP_ASKPASS_HOLD, sudo->socket.text, NULL };
    fp_program program = own_program(sudo->live, argv);
    fp_terminal shape = { .streams = { FP_STREAM_PIPE, FP_STREAM_PIPE, FP_STREAM_NULL } };
    if (!(sudo->holder = fp_process_start(sudo->live, &program, &shape, &sudo->streams, err)))
        return -1;
    int *input = &sudo->streams.far[0], output = sudo->streams.far[1];
    gint64 deadline = fp_deadline(g_get_monotonic_time(), PATIENCE_S);
    ssize_t size = password ? (ssize_t)strlen(password) : 0;
    if (fp_poll_until(&(struct pollfd){ output, POLLIN }, 1, deadline) <= 0 ||
        read(output, sudo->pid, sizeof sudo->pid - 1) <= 0 ||
        !g_ascii_string_to_unsigned(sudo->pid, 10, 1, G_MAXINT, NULL, NULL) ||
        (size > 0 && write(*input, password, (size_t)size) != size))
        return fp_fail(err, FP_UNAVAILABLE, "the askpass for sudo did not start");
    fp_close(input);
    return 0;
}

fp_sudo *fp_sudo_begin(fp_live *live, const char *password, fp_error *err)
{
    fp_sudo *sudo = g_new(fp_sudo, 1);
    *sudo = (fp_sudo){ live, .streams = FP_STREAMS_INIT, .socket = fp_id_new(),
                       .askpass = fp_site_path(live->away->site, FP_FILES_PROGRAM) };
    if (start_holder(sudo, password, err) < 0) {
        fp_sudo_end(sudo);
        return NULL;
    }
    sudo->has_password = password != NULL;
    return sudo;
}

static char *assignments(const fp_sudo *sudo)
{
    g_autofree char *askpass = g_shell_quote(sudo->askpass);
    return g_strconcat("SUDO_ASKPASS=", askpass, " " FP_ASKPASS_SOCKET "=", sudo->socket.text,
                       NULL);
}

/*
 * With no terminal sudo turns to the askpass, even without -A, if DISPLAY is set at all. So it is
 * found by its full path and from other scripts too, and the command's text stays as it was
 * allowed.
 */
const fp_program *fp_sudo_amend(fp_sudo *sudo, const fp_program *program)
{
    fp_program *amended = &sudo->amended;
    if (!sudo->has_password)
        return program;
    *amended = *program;
    amended->argv = g_strdupv(program->argv);
    GStrv variables = g_strdupv(program->environment);
    if (program->keeper) {
        /* The persistent shell has variables of its own, and keeps none of these. */
        g_autofree char *lead = assignments(sudo);
        g_autofree char *script = amended->argv[FP_SHELL_SCRIPT];
        g_autofree char *quoted = g_shell_quote(script);
        amended->argv[FP_SHELL_SCRIPT] =
            g_strconcat(lead, " DISPLAY=\"${DISPLAY-}\" \\eval ", quoted, NULL);
    } else {
        variables = g_environ_setenv(variables, "SUDO_ASKPASS", sudo->askpass, TRUE);
        variables = g_environ_setenv(variables, FP_ASKPASS_SOCKET, sudo->socket.text, TRUE);
        variables = g_environ_setenv(variables, "DISPLAY", "", FALSE);
    }
    amended->environment = variables;
    return amended;
}

void fp_sudo_kill(fp_sudo *sudo)
{
    /* From the place's init down. In /proc/PID/stat, after the name, 2 is the parent, 20 the start.
     */
    static const char script[] =
        "field() { n=$2; s=$(cat /proc/$1/stat) && set -- ${s##*) } && eval echo \\${$n}; }\n"
        "below() {\n"
        "  for c in $(cat /proc/$1/task/*/children); do [ $c = $$ ] || { echo $c; below $c; }; "
        "done\n"
        "}\n"
        "since=$(field $holder 20) && init=$(field $PPID 2) || exit\n"
        "for round in 1 2 3 4 5; do\n"
        "  roots=\n"
        "  for p in $(below $init); do\n"
        "    kill -0 $p || [ \"$(field $p 1)\" = Z ] || ! [ \"$(field $p 20)\" -ge $since ] ||\n"
        "      roots=\"$roots $p\"\n"
        "  done\n"
        "  [ \"$roots\" ] && sudo -A sh -c \"kill -KILL $roots; true\" || exit\n"
        "done\n";
    fp_error ignored;
    g_autofree char *lead = assignments(sudo);
    g_autofree char *whole =
        g_strconcat("export ", lead, "; holder=", sudo->pid, "\n", script, NULL);
    run_script(sudo->live, whole, NULL, NULL, &ignored);
}

void fp_sudo_end(fp_sudo *sudo)
{
    fp_error ignored;
    g_clear_pointer(&sudo->holder, fp_process_free);
    fp_streams_close(&sudo->streams);
    if (sudo->has_password)
        run_script(sudo->live, "sudo -K", NULL, NULL, &ignored);
    g_strfreev(sudo->amended.argv);
    g_strfreev(sudo->amended.environment);
    g_free(sudo->askpass);
    g_free(sudo);
}
