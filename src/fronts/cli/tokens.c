#include "fronts/cli/commands.h"
#include "tools/tools.h"

static int create(fp_invocation *cli)
{
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (!result)
        return FP_EXIT_FAILURE;
    if (cli->json)
        fp_cli_print_json(cli, result);
    else
        fp_cli_print(cli, "%s", fp_cli_text(result, "token"));
    return 0;
}

const fp_command fp_command_token_create = {
    .name = "token create",
    .summary = "Make a token for the HTTP API",
    .examples =
        (const fp_example[]){ { "token=$(forkpen token create --agent)", "For an agent" }, { 0 } },
    .options = (const fp_option[]){ { "--agent", NULL, "agent" }, { 0 } },
    .tool = &fp_tool_token_create,
    .reports = true,
    .run = create,
};
