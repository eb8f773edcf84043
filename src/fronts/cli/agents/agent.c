#include "base/units.h"
#include "fronts/agent/launch.h"
#include "fronts/cli/agents/resume.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"

static const struct {
    const char *name;
    int (*plan)(const fp_launch_plan *plan, fp_error *err);
} agents[] = { { "codex", fp_plan_codex }, { "claude", fp_plan_claude } };

/* Not through a relative entry, which would find a program of the project's. */
static char *find_program(const fp_caller *caller, const char *name)
{
    const char *path = g_environ_getenv(caller->environment, "PATH");
    g_auto(GStrv) folders = g_strsplit(path ? path : "", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *file = g_build_filename(*folder, name, NULL);
        if (**folder == '/' && g_file_test(file, G_FILE_TEST_IS_REGULAR) && !access(file, X_OK))
            return g_steal_pointer(&file);
    }
    return NULL;
}

/* It names the sandbox, and so none of the options, whose values may be secret. */
static GStrv server_line(const fp_invocation *cli, const fp_scope *scope)
{
    static const char *const passed[] = { "--empty", "--all-tools", "--no-elicitation", "--policy",
                                          "--patience" };
    g_autofree char *server = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(server ? server : "/usr/bin/");
    g_autofree char *client = g_build_filename(folder, "forkpen", NULL);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_add_many(line, client, "mcp", "-C", cli->caller.cwd, "--sandbox", scope->sandbox,
                            NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++) {
        const char *value = fp_cli_option(cli, passed[i]);
        if (value)
            g_strv_builder_add_many(line, passed[i], *value ? value : NULL, NULL);
    }
    return g_strv_builder_end(line);
}

static int launch(fp_invocation *cli, size_t which, const char *program, const fp_scope *scope)
{
    fp_error err;
    g_auto(GStrv) operands = fp_json_strv(cli->operands);
    g_auto(GStrv) server = server_line(cli, scope);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    if (fp_cli_option(cli, "-C"))
        g_strv_builder_add_many(line, "/bin/sh", "-c", "cd \"$0\" && exec \"$@\"", cli->caller.cwd,
                                NULL);
    g_strv_builder_add(line, program);
    fp_launch_plan plan = { &cli->caller, program,
                            server,       operands + 1,
                            line,         fp_grant_has(&scope->given->skill.grant, "web_search") };
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(scope->sandbox, &err);
    if (!sandbox || agents[which].plan(&plan, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    g_strv_builder_addv(line, (const char **)plan.args);
    g_auto(GStrv) argv = g_strv_builder_end(line);
    fp_cli_hint(cli, "forkpen: %s works in %s; afterwards: forkpen diff %s", agents[which].name,
                sandbox->name, sandbox->name);
    fp_session_hand_over(cli->session, (const char *const *)argv);
    return 0;
}

static int start_agent(fp_invocation *cli)
{
    fp_error err;
    const char *name = fp_cli_operand(cli, 0), *patience = fp_cli_option(cli, "--patience");
    size_t which = 0;
    while (which < G_N_ELEMENTS(agents) && !g_str_equal(agents[which].name, name))
        which++;
    if (which == G_N_ELEMENTS(agents))
        return fp_cli_misuse(cli, "the agent is codex or claude; for another, use `forkpen mcp`");
    if (patience && fp_parse_duration(patience, &(double){ 0 }, &err) < 0)
        return fp_cli_misuse(cli, "--patience: %s", err.message);
    g_autofree char *here = fp_caller_path(&cli->caller, ".", &err);
    if (!here)
        return fp_cli_fail(cli, "%s", err.message);
    g_autofree char *program = find_program(&cli->caller, name);
    if (!program)
        return fp_cli_fail(cli, "%s is not on the PATH; install it first", name);
    g_auto(fp_scope) scope = { 0 };
    int status = fp_cli_open_agents_scope(cli, &scope);
    return status != 0 ? status : launch(cli, which, program, &scope);
}

static const fp_example examples[] = {
    { "forkpen agent claude", "Claude Code, with the sandbox as its shell and editor" },
    { "forkpen agent codex -- exec 'fix the tests'", "Codex, with arguments of its own" },
    { 0 },
};

const fp_command fp_command_agent = {
    .name = "agent",
    .usage = "codex|claude [-- ARG...]",
    .summary = "Start your agent with every command and edit in a sandbox",
    .details = "The agent runs on the host, with your login and settings. For this run its own "
               "shell and file tools, its hooks, sub-agents and other MCP servers are off, and it "
               "gets `forkpen mcp`. The exit status is the agent's.",
    .examples = examples,
    .options = (const fp_option[]){ FP_AGENT_OPTIONS, { 0 } },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_sandbox_create,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = start_agent,
};
