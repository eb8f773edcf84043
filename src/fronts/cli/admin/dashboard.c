#include "fronts/cli/admin/serve.h"
#include "fronts/cli/commands.h"

static int dashboard(fp_invocation *cli)
{
    fp_error err;
    g_autofree char *token = g_strconcat("fp_", fp_id_new().text, fp_id_new().text, NULL);
    const char *port = fp_cli_option(cli, "--port");
    if (port && !g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL))
        return fp_cli_misuse(cli, "--port takes a number up to 65535");
    fp_listener *listener = fp_listener_start(
        &(fp_listener_request){ port ? port : "0", &cli->caller, .own_token = token }, &err);
    if (!listener)
        return fp_cli_fail(cli, "%s", err.message);
    fp_cli_catch_signals(cli);
    /* A browser sends no fragment to a server, nor to the next page. */
    fp_cli_print(cli, "%s/#token=%s", fp_listener_url(listener), token);
    fflush(cli->session->out);
    fp_cli_hint(cli, "Open that link. It gives your rights to whoever has it, until Ctrl-C.");
    fp_cli_await_interrupt(cli);
    fp_listener_stop(listener);
    return 0;
}

const fp_command fp_command_dashboard = {
    .name = "dashboard",
    .summary = "Show sandboxes, diffs and approvals in a browser",
    .details = "It prints a link, which works on this machine until the command is interrupted.",
    .examples = (const fp_example[]){ { "forkpen dashboard", "On a free port" },
                                      { "forkpen dashboard --port 7376",
                                        "For `ssh -L 7376:localhost:7376`" },
                                      { 0 } },
    .options = (const fp_option[]){ { "--port", "PORT", .help = "The loopback port to listen on" },
                                    { 0 } },
    .run = dashboard,
};
