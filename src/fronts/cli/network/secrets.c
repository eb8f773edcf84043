#include "fronts/cli/network/secrets.h"

#include <poll.h>
#include <termios.h>

#include "base/fd.h"
#include "fronts/cli/commands.h"
#include "net/secrets/vault.h"
#include "tools/tools.h"

/* Reads to the end, or from a terminal one line. It stops once there is more than any secret. */
static int read_value(const fp_invocation *cli, int input, bool one_line, GString *value)
{
    struct pollfd sources[] = { { input, POLLIN }, { cli->caller.connection, POLLRDHUP } };
    char piece[4096];
    while (value->len <= FP_LONGEST_SECRET + 2 && !(one_line && strchr(value->str, '\n'))) {
        ssize_t got =
            poll(sources, 2, -1) < 0 || sources[1].revents ? -1 : read(input, piece, sizeof piece);
        if (got <= 0)
            return (int)got;
        g_string_append_len(value, piece, got);
    }
    return 0;
}

static int prompt(fp_invocation *cli, int input, GString *value)
{
    struct termios usual;
    if (tcgetattr(input, &usual) < 0)
        return read_value(cli, input, false, value);
    struct termios silent = usual;
    silent.c_lflag = (usual.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    if (tcsetattr(input, TCSANOW, &silent) < 0)
        return -1;
    fputs("Value (not shown): ", cli->session->err);
    fflush(cli->session->err);
    int status = read_value(cli, input, true, value);
    tcsetattr(input, TCSAFLUSH, &usual);
    return status;
}

GString *fp_cli_read_secret(fp_invocation *cli)
{
    fp_error err;
    g_autoptr(GString) value = g_string_new(NULL);
    fp_autoclose int input = fp_session_open_stdin(cli->session, &err);
    if (input < 0)
        fp_cli_fail(cli, "%s", err.message);
    else if (prompt(cli, input, value) < 0)
        fp_cli_fail(cli, "cannot read the value: %s", g_strerror(errno));
    else
        return g_steal_pointer(&value);
    return NULL;
}

void fp_cli_chomp(GString *text)
{
    for (const char *end = "\n\r"; *end; end++)
        if (text->len > 0 && text->str[text->len - 1] == *end)
            g_string_truncate(text, text->len - 1);
}

static int set(fp_invocation *cli)
{
    if (fp_cli_operand(cli, 1) || strchr(fp_cli_operand(cli, 0), '='))
        return fp_cli_misuse(cli, "other users can read a command line; give the value on stdin");
    if (!fp_cli_option(cli, "--host"))
        return fp_cli_misuse(cli, "say who may receive the secret, as in --host api.example.org");
    g_autoptr(GString) value = fp_cli_read_secret(cli);
    if (!value)
        return FP_EXIT_FAILURE;
    fp_cli_chomp(value);
    json_object_set_new(cli->args, "value", json_stringn_nocheck(value->str, value->len));
    return fp_cli_report(cli);
}

static const fp_example set_examples[] = {
    { "forkpen secret set API_TOKEN --host api.example.org", "Type the value" },
    { "forkpen run --secret API_TOKEN --allow-net api.example.org -- ./deploy",
      "$API_TOKEN is a placeholder there" },
    { 0 },
};

const fp_command fp_command_secret_set = {
    .name = "secret set",
    .usage = "NAME",
    .summary = "Store a secret that sandboxes can use but not read",
    .details = "The value comes from stdin, or is asked for on a terminal.",
    .examples = set_examples,
    .options = (const fp_option[]){ { "--host", "HOST[:PORT]", "hosts" }, { 0 } },
    .tool = &fp_tool_secret_set,
    .min_operands = 1,
    .max_operands = 2, /* so that a value is refused without being quoted */
    .operand_arg = "name",
    .reports = true,
    .run = set,
};

static const fp_listing listing = {
    "secrets",
    .columns = (const fp_column[]){ { "NAME", "name" }, { "HOSTS", "hosts" }, { 0 } },
    .none = "No secrets. `forkpen secret set` stores one.",
};

const fp_command fp_command_secret_ls = {
    .name = "secret ls",
    .summary = "List the stored secrets, without their values",
    .examples = (const fp_example[]){ { "forkpen secret ls", "Names and hosts" }, { 0 } },
    .tool = &fp_tool_secret_list,
    .reports = true,
    .listing = &listing,
};

const fp_command fp_command_secret_rm = {
    .name = "secret rm",
    .usage = "NAME",
    .summary = "Forget a secret",
    .examples =
        (const fp_example[]){ { "forkpen secret rm API_TOKEN", "Running sandboxes lose it too" },
                              { 0 } },
    .tool = &fp_tool_secret_remove,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "name",
    .reports = true,
};
