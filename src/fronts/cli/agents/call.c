#include <string.h>

#include "base/files.h"
#include "base/units.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "core/scope.h"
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

static int take_role(fp_invocation *cli, fp_scope *scope, fp_error *err)
{
    fp_scope_request request = { fp_cli_option(cli, "--empty"), fp_cli_option(cli, "--policy"),
                                 fp_cli_option(cli, "--sandbox") };
    const char *wait = fp_cli_option(cli, "--wait");
    bool is_agent = fp_cli_option(cli, "--agent");
    if (wait && fp_parse_duration(wait, &cli->caller.approval_wait_s, err) < 0)
        return fp_fail_prefix(err, "--wait");
    if (!is_agent && !request.empty && !request.policy_file && !request.sandbox)
        return 0;
    if (fp_scope_open(scope, &cli->caller, &request, err) < 0)
        return -1;
    cli->caller.scope = scope;
    cli->caller.role = is_agent ? FP_AGENT : FP_OPERATOR;
    return 0;
}

static int call(fp_invocation *cli)
{
    const char *given = fp_cli_operand(cli, 1);
    g_autoptr(GString) text =
        g_strcmp0(given, "-") == 0 ? read_arguments(cli) : g_string_new(given);
    if (!text)
        return FP_EXIT_FAILURE;
    fp_error err;
    g_auto(fp_scope) scope = { 0 };
    if (take_role(cli, &scope, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    if (fp_cli_option(cli, "--stream"))
        cli->caller.attachment = cli->session->attachment;
    g_autoptr(json_t) envelope =
        fp_dispatch_text(&cli->caller, fp_cli_operand(cli, 0), text->str, text->len);
    fp_cli_print_json(cli, envelope);
    return json_is_true(json_object_get(envelope, "ok")) ? 0 : FP_EXIT_FAILURE;
}

static const fp_option call_options[] = {
    { "--agent", .help = "Drop to the agent's role, within the current project" },
    { "--policy", "FILE", .help = "The caller's policy; by default the operator's own" },
    { "--empty", .help = "Give the caller no project" },
    { "--sandbox", "NAME",
      .help = "Give the caller this sandbox, whatever its rights, as its default" },
    { "--stream", .help = "Give a command your streams as it runs, and print the envelope last" },
    { "--wait", "D", .help = "If the call needs approval, wait this long for the answer" },
    { 0 },
};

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
    .options = call_options,
    .min_operands = 1,
    .max_operands = 2,
    .reports = true,
    .run = call,
};
