#include "fronts/cli/serve.h"

#include <signal.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/stopping.h"
#include "base/units.h"
#include "fronts/cli/commands.h"
#include "live/attachment.h"

enum {
    DEFAULT_GRACE_S = 10,
    MOST_CODE_SLOTS = 1024,
    LARGEST_PEM = 1 << 20,
};

void fp_cli_catch_signals(fp_invocation *cli)
{
    fp_attachment *client = cli->session->attachment;
    const fp_terminal none = { { FP_STREAM_NULL, FP_STREAM_NULL, FP_STREAM_NULL } };
    client->hand_over(client, &none, &(fp_streams)FP_STREAMS_INIT, 0);
}

int fp_cli_await_interrupt(fp_invocation *cli)
{
    fp_attachment *client = cli->session->attachment;
    struct pollfd sources[] = { { client->fd, POLLIN }, { fp_stopping_fd(), POLLIN } };
    for (int number = 0;;) {
        fp_poll_until(sources, G_N_ELEMENTS(sources), G_MAXINT64);
        if (sources[1].revents ||
            (sources[0].revents && client->hear(client, &number) == FP_CALLER_GONE))
            return 0;
        if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
            return number;
    }
}

static int read_pem(const fp_invocation *cli, const char *flag, char **text, fp_error *err)
{
    const char *given = fp_cli_option(cli, flag);
    g_autofree char *path = given ? fp_caller_path(&cli->caller, given, err) : NULL;
    if (!path)
        return given ? -1 : 0;
    GString *content = fp_read_file(AT_FDCWD, path, LARGEST_PEM);
    if (!content)
        return fp_fail_errno(err, "read %s", path);
    *text = g_string_free(content, FALSE);
    return 0;
}

static bool is_exposed(const char *url)
{
    return !g_str_has_prefix(url, "https:") && !g_str_has_prefix(url, "http://127.") &&
           !g_str_has_prefix(url, "http://[::1]");
}

static void run_listener(fp_invocation *cli, fp_listener *listener, double grace_s)
{
    const char *url = fp_listener_url(listener);
    fp_cli_catch_signals(cli);
    fp_cli_note(cli, "forkpen: listening on %s", url);
    if (is_exposed(url))
        fp_cli_note(cli, "forkpen: tokens cross the network in the clear; see --tls-cert");
    int number = fp_cli_await_interrupt(cli);
    fp_listener_drain(listener, fp_deadline(g_get_monotonic_time(), grace_s),
                      number ? cli->caller.connection : fp_stopping_fd());
    fp_listener_stop(listener);
    /* A service manager expects nothing to be left. */
    if (number == SIGTERM)
        fp_stopping_request();
}

static int serve(fp_invocation *cli)
{
    fp_error err;
    double grace_s = DEFAULT_GRACE_S;
    const char *address = fp_cli_option(cli, "--listen"), *grace = fp_cli_option(cli, "--grace");
    const char *names = fp_cli_option(cli, "--host");
    if (!fp_cli_option(cli, "--tls-cert") != !fp_cli_option(cli, "--tls-key"))
        return fp_cli_misuse(cli, "--tls-cert and --tls-key go together");
    if (grace && fp_parse_duration(grace, &grace_s, &err) < 0)
        return fp_cli_misuse(cli, "--grace: %s", err.message);
    const char *slots_given = fp_cli_option(cli, "--code-slots");
    guint64 slots = 0;
    if (slots_given &&
        !g_ascii_string_to_unsigned(slots_given, 10, 1, MOST_CODE_SLOTS, &slots, NULL))
        return fp_cli_misuse(cli, "--code-slots takes a number from 1 to %d", MOST_CODE_SLOTS);
    g_autofree char *lowered = g_ascii_strdown(names ? names : "", -1);
    g_auto(GStrv) hosts = g_strsplit(lowered, ",", -1);
    g_autofree char *certificate = NULL, *key = NULL;
    if (read_pem(cli, "--tls-cert", &certificate, &err) < 0 ||
        read_pem(cli, "--tls-key", &key, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    fp_listener *listener =
        fp_listener_start(&(fp_listener_request){ address ? address : FP_DEFAULT_ADDRESS,
                                                  &cli->caller, (const char *const *)hosts,
                                                  certificate, key, .code_slots = (unsigned)slots },
                          &err);
    if (!listener)
        return fp_cli_fail(cli, "%s", err.message);
    run_listener(cli, listener, grace_s);
    return 0;
}

static const fp_option options[] = {
    { "--listen", "ADDR",
      .help = "HOST:PORT or PORT; " FP_DEFAULT_ADDRESS " by default. Port 0 picks a free one" },
    { "--host", "NAME,...",
      .help = "Names that it may be called by, besides addresses and localhost" },
    { "--tls-cert", "FILE", .help = "Speak HTTPS with this PEM certificate chain" },
    { "--tls-key", "FILE", .help = "And this PEM key" },
    { "--grace", "D", .help = "How long calls under way may take when it is interrupted: 10s" },
    { "--code-slots", "N",
      .help = "How many requests to /run_code run at once: one for each processor" },
    { 0 },
};

const fp_command fp_command_serve = {
    .name = "serve",
    .summary = "Serve the tools over HTTP until interrupted",
    .details =
        "Ctrl-C ends only the listener. SIGTERM also stops the server, and with it every job.",
    .examples = (const fp_example[]){ { "forkpen serve --listen 127.0.0.1:8080",
                                        "Callers need a token from `forkpen token create`" },
                                      { 0 } },
    .options = options,
    .run = serve,
};
