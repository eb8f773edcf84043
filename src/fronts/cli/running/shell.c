#include "base/files.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "live/command/attachment.h"
#include "tools/tools.h"

enum {
    LARGEST_SCRIPT = 4 << 20
};

/* The persistent shell outlives any one terminal, so it gets pipes. */
static void use_pipes(fp_terminal *shape)
{
    uint8_t *streams = shape->streams;
    if (streams[1] == FP_STREAM_TERMINAL && streams[2] == FP_STREAM_TERMINAL)
        streams[2] = FP_STREAM_WITH_STDOUT;
    for (int stream = 0; stream < 3; stream++)
        if (streams[stream] == FP_STREAM_TERMINAL)
            streams[stream] = FP_STREAM_PIPE;
}

static int read_script(fp_invocation *cli)
{
    g_autoptr(FILE) input = fp_cli_open_stdin(cli);
    g_autoptr(GString) script = input ? fp_read_all(fileno(input), LARGEST_SCRIPT) : NULL;
    if (input && !script)
        fp_cli_fail(cli, "cannot read a script of up to 4 MiB from the standard input: %s",
                    g_strerror(errno));
    return script ? json_object_set_new(cli->args, "command",
                                        json_stringn_nocheck(script->str, script->len))
                  : -1;
}

static int shell(fp_invocation *cli)
{
    fp_terminal *shape = &cli->session->attachment->terminal;
    bool has_script = fp_cli_option(cli, "-c") != NULL;
    if (!has_script && shape->streams[0] == FP_STREAM_TERMINAL)
        json_object_update_new(cli->args,
                               json_pack("{s:s, s:b}", "command", "bash", "interactive", true));
    else if (!has_script && read_script(cli) < 0)
        return FP_EXIT_NOT_RUN;
    else
        use_pipes(shape);
    g_autoptr(json_t) result = fp_cli_call_attached(cli);
    return fp_cli_conclude(cli, result);
}

static const fp_option shell_options[] = {
    { "-c", "SCRIPT", "command", "Run this in the persistent shell" },
    { "--timeout", "D", "timeout_s", "End what the script started after this long" },
    { "--idle-timeout", "D", "idle_timeout_s" },
    { 0 },
};

static const fp_example shell_examples[] = {
    { "forkpen shell work -c 'cd src; export CC=clang'", "The next call starts from there" },
    { "forkpen shell work", "Look around" },
    { 0 },
};

const fp_command fp_command_shell = {
    .name = "shell",
    .usage = "NAME [-c SCRIPT]",
    .summary = "Run a script in a sandbox's persistent bash, or open a shell",
    .details = "Without -c it reads the script from the standard input; or if that is a terminal, "
               "opens a bash of its own with the persistent one's folder and variables. The exit "
               "status is as for `run`.",
    .examples = shell_examples,
    .options = shell_options,
    .tool = &fp_tool_shell,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .runs_command = true,
    .reports = true,
    .run = shell,
};
