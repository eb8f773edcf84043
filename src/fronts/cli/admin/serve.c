#include "fronts/cli/admin/serve.h"

#include <signal.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/stopping.h"
#include "base/units.h"
#include "fronts/cli/commands.h"
#include "fronts/cluster/member.h"
#include "live/command/attachment.h"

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

static fp_listener *join_cluster(const fp_invocation *cli, fp_listener_request *public,
                                 fp_error *err)
{
    const char *name = fp_cli_option(cli, "--member");
    g_autofree char *path = fp_caller_path(&cli->caller, fp_cli_option(cli, "--cluster-key"), err);
    g_autoptr(GString) key = path ? fp_read_file(AT_FDCWD, path, LARGEST_PEM) : NULL;
    if (path && !key)
        fp_error_set_errno(err, "read %s", path);
    fp_member_request request = { fp_cli_option(cli, "--cluster"), name ? name : g_get_host_name(),
                                  key, cli->caller.environment };
    return key ? fp_member_start(&request, fp_cli_option(cli, "--member-listen"), public, err)
               : NULL;
}

static int leave_cluster(fp_invocation *cli, fp_listener *members)
{
    fp_error err;
    unsigned saved = 0;
    int status = fp_member_stop(members, &saved, &err);
    fp_cli_note(cli, "forkpen: sandboxes saved for other members: %u", saved);
    return status < 0 ? fp_cli_fail(cli, "%s", err.message) : 0;
}

/* `members` is NULL outside a cluster. */
static int run_listener(fp_invocation *cli, fp_listener *listener, fp_listener *members,
                        double grace_s)
{
    const char *url = fp_listener_url(listener);
    fp_cli_catch_signals(cli);
    fp_cli_note(cli, "forkpen: listening on %s", url);
    if (is_exposed(url))
        fp_cli_note(cli, "forkpen: tokens cross the network in the clear; see --tls-cert");
    int number = fp_cli_await_interrupt(cli);
    int impatience = number ? cli->caller.connection : fp_stopping_fd();
    gint64 deadline = fp_deadline(g_get_monotonic_time(), grace_s);
    fp_listener_drain(listener, deadline, impatience);
    if (members)
        fp_listener_drain(members, deadline, impatience);
    /* First, because stopping waits for a call that outlives its connection. */
    int status = members ? leave_cluster(cli, members) : 0;
    fp_listener_stop(listener);
    /* A service manager expects nothing to be left. */
    if (number == SIGTERM || members)
        fp_stopping_request();
    return status;
}

static int start(fp_invocation *cli, fp_listener_request *request, double grace_s)
{
    fp_error err;
    bool joins = fp_cli_option(cli, "--cluster");
    if (joins != !!fp_cli_option(cli, "--cluster-key") ||
        joins != !!fp_cli_option(cli, "--member-listen"))
        return fp_cli_misuse(cli, "--cluster, --cluster-key and --member-listen go together");
    fp_listener *members = joins ? join_cluster(cli, request, &err) : NULL;
    fp_listener *listener = joins && !members ? NULL : fp_listener_start(request, &err);
    if (listener)
        return run_listener(cli, listener, members, grace_s);
    if (members)
        leave_cluster(cli, members);
    return fp_cli_fail(cli, "%s", err.message);
}

static int serve(fp_invocation *cli)
{
    fp_error err;
    double grace_s = DEFAULT_GRACE_S;
    const char *address = fp_cli_option(cli, "--listen"), *grace = fp_cli_option(cli, "--grace");
    if (!fp_cli_option(cli, "--tls-cert") != !fp_cli_option(cli, "--tls-key"))
        return fp_cli_misuse(cli, "--tls-cert and --tls-key go together");
    if (grace && fp_parse_duration(grace, &grace_s, &err) < 0)
        return fp_cli_misuse(cli, "--grace: %s", err.message);
    const char *slots_given = fp_cli_option(cli, "--code-slots");
    guint64 slots = 0;
    if (slots_given &&
        !g_ascii_string_to_unsigned(slots_given, 10, 1, MOST_CODE_SLOTS, &slots, NULL))
        return fp_cli_misuse(cli, "--code-slots takes a number from 1 to %d", MOST_CODE_SLOTS);
    g_auto(GStrv) lists = fp_json_strv(json_object_get(cli->options, "--host"));
    g_autofree char *names = g_strjoinv(",", lists), *lowered = g_ascii_strdown(names, -1);
    g_auto(GStrv) hosts = g_strsplit(lowered, ",", -1);
    g_autofree char *certificate = NULL, *key = NULL;
    if (read_pem(cli, "--tls-cert", &certificate, &err) < 0 ||
        read_pem(cli, "--tls-key", &key, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    fp_listener_request request = { address ? address : FP_DEFAULT_ADDRESS,
                                    &cli->caller,
                                    (const char *const *)hosts,
                                    certificate,
                                    key,
                                    .code_slots = (unsigned)slots };
    return start(cli, &request, grace_s);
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
    { "--cluster", "URL", .help = "Be one of the servers that share s3://BUCKET/PREFIX" },
    { "--cluster-key", "FILE", .help = "With this secret, which they all have: 32 bytes or more" },
    { "--member-listen", "ADDR", .help = "And hear from the others at this HOST:PORT" },
    { "--member", "NAME", .help = "Its name among them; the host's by default" },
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
