#include "base/clock.h"
#include "base/stopping.h"
#include "fronts/cli/commands.h"
#include "fronts/http/listener.h"

static int serve(fp_invocation *cli)
{
    fp_error err;
    const char *address = fp_cli_option(cli, "--listen");
    fp_listener_request request = { .address = address ? address : FP_DEFAULT_ADDRESS,
                                    .operator= & cli->caller };
    fp_listener *listener = fp_listener_start(&request, &err);
    if (!listener)
        return fp_cli_fail(cli, "%s", err.message);
    fp_cli_note(cli, "forkpen: listening on %s", fp_listener_url(listener));
    struct pollfd ends[] = { { cli->caller.connection, POLLRDHUP }, { fp_stopping_fd(), POLLIN } };
    fp_poll_until(ends, G_N_ELEMENTS(ends), G_MAXINT64);
    fp_listener_stop(listener);
    return 0;
}

const fp_command fp_command_serve = {
    .name = "serve",
    .summary = "Serve the tools over HTTP until interrupted",
    .examples = (const fp_example[]){ { "forkpen serve --listen 127.0.0.1:8080",
                                        "Callers need a token from `forkpen token create`" },
                                      { 0 } },
    .options = (const fp_option[]){ { "--listen", "ADDR",
                                      .help = "HOST:PORT or PORT; " FP_DEFAULT_ADDRESS
                                              " by default. Port 0 picks a free one" },
                                    { 0 } },
    .run = serve,
};
