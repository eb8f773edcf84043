#include <string.h>

#include "base/files.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "fronts/cli/commands.h"

/* Stops just past the limit, so that the dispatcher refuses the call and records it. */
static GString *read_arguments(fp_invocation *cli)
{
    g_autoptr(FILE) input = fp_cli_open_stdin(cli);
    if (!input)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    char block[16384];
    for (size_t size;
         text->len <= FP_ARGS_MAX_BYTES && (size = fread(block, 1, sizeof block, input));)
        g_string_append_len(text, block, (gssize)size);
    if (!ferror(input))
        return g_steal_pointer(&text);
    fp_cli_fail(cli, "cannot read standard input: %s", g_strerror(errno));
    return NULL;
}

static int call(fp_invocation *cli)
{
    const char *given = fp_cli_operand(cli, 1);
    g_autoptr(GString) text =
        g_strcmp0(given, "-") == 0 ? read_arguments(cli) : g_string_new(given);
    if (!text)
        return FP_EXIT_FAILURE;
    if (fp_cli_option(cli, "--agent"))
        cli->caller.role = FP_AGENT;
    g_autoptr(json_t) envelope =
        fp_dispatch_text(&cli->caller, fp_cli_operand(cli, 0), text->str, text->len);
    fp_cli_print_json(cli, envelope);
    return json_is_true(json_object_get(envelope, "ok")) ? 0 : FP_EXIT_FAILURE;
}

static const fp_example call_examples[] = {
    { "forkpen call manifest", "List the tools and their arguments" },
    { "forkpen call run '{\"argv\": [\"echo\", \"hi\"]}' --agent", "Run as an agent would" },
    { "forkpen call run - < request.json", "Read the arguments from standard input" },
    { 0 },
};

const fp_command fp_command_call = {
    .name = "call",
    .usage = "TOOL [JSON | -]",
    .summary = "Call any tool and print its envelope",
    .details = "The exit status is 0 when the envelope says `ok`.",
    .examples = call_examples,
    .options = (const fp_option[]){ { "--agent", .help = "Drop to the agent's role" }, { 0 } },
    .min_operands = 1,
    .max_operands = 2,
    .reports = true,
    .run = call,
};
