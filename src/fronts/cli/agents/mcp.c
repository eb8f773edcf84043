#include "base/fd.h"
#include "base/units.h"
#include "fronts/cli/agents/resume.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "fronts/mcp/lines.h"
#include "tools/tools.h"

static int serve(fp_invocation *cli)
{
    fp_error err;
    g_auto(fp_scope) scope = { 0 };
    cli->caller.front = "mcp";
    fp_mcp_service service = {
        .agent = cli->caller,
        .approver = fp_cli_option(cli, "--no-elicitation") ? NULL : &cli->caller,
        .all_tools = fp_cli_option(cli, "--all-tools"),
        .patience_s = FP_MCP_DEFAULT_PATIENCE_S,
    };
    service.agent.role = FP_AGENT;
    service.agent.scope = &scope;
    const char *patience = fp_cli_option(cli, "--patience");
    if (patience && fp_parse_duration(patience, &service.patience_s, &err) < 0)
        return fp_cli_misuse(cli, "--patience: %s", err.message);
    int status = fp_cli_open_agents_scope(cli, &scope);
    if (status != 0)
        return status;
    fp_cli_hint(cli, "forkpen: speaking MCP on stdin and stdout; see `forkpen help mcp`");
    fp_autoclose int input = fp_session_open_stdin(cli->session, &err);
    fp_autoclose int output = input < 0 ? -1 : fp_session_open_stdout(cli->session, &err);
    if (output < 0 || fp_mcp_serve_stdio(&service, input, output, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    return 0;
}

static const fp_example examples[] = {
    { "claude mcp add forkpen -- forkpen mcp", "Add it to Claude Code" },
    { "codex mcp add forkpen -- forkpen mcp", "Add it to Codex" },
    { "forkpen mcp --name review --policy strict.yaml", "A second sandbox, under a policy" },
    { 0 },
};

const fp_command fp_command_mcp = {
    .name = "mcp",
    .summary = "Serve an agent over MCP, on stdin and stdout",
    .details = "It resumes or creates this project's sandbox, and calls tools in the agent's role. "
               "The agent's own tools stay on the host, unless `forkpen agent` starts it.",
    .examples = examples,
    .options = (const fp_option[]){ FP_AGENT_OPTIONS, { 0 } },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_sandbox_create,
    .run = serve,
};
