/* Claude Code. It refuses a flag that it does not know, but ignores such a setting. */
#include "fronts/agent/launch.h"

/* The release in which `--tools` stopped letting tools slip through at a first start. */
#define OLDEST_VERSION "2.1.186"

/* Of its own tools, these touch no file and start no process. Sub-agents can bring their own. */
#define HARMLESS_TOOLS "AskUserQuestion,TaskCreate,TaskGet,TaskList,TaskUpdate,TodoWrite"

static const char *const escaping_flags[] = {
    "--tools",      "--settings",   "--setting-sources", "--agent",  "--agents",
    "--plugin-dir", "--plugin-url", "--chrome",          "--ide",    "-w",
    "--worktree",   "--exec",       "--cloud",           "--remote", "--environment",
    "--teleport",   NULL,
};

static int check_version(const fp_launch_plan *plan, fp_error *err)
{
    g_autofree char *said = fp_agent_ask(plan, (char *[]){ "--version", NULL }, err);
    if (!said)
        return -1;
    said[strspn(said, G_CSET_DIGITS ".")] = '\0';
    return strverscmp(said, OLDEST_VERSION) >= 0
               ? 0
               : fp_fail(err, FP_UNSUPPORTED,
                         "%s cannot be kept from the host before version " OLDEST_VERSION
                         "; run `claude update`",
                         plan->program);
}

int fp_plan_claude(const fp_launch_plan *plan, fp_error *err)
{
    if (fp_agent_refuse_flags(plan, escaping_flags, err) < 0 || check_version(plan, err) < 0)
        return -1;
    g_autoptr(json_t) servers =
        json_pack("{s{s{ss so so}}}", "mcpServers", FP_AGENT_SERVER, "type", "stdio", "command",
                  fp_json_bytes(*plan->server), "args", fp_json_strings(plan->server + 1));
    g_autoptr(json_t) settings =
        json_pack("{sb sb s{s[s] s[s]}}", "disableAllHooks", true, "disableSkillShellExecution",
                  true, "permissions", "allow", "mcp__" FP_AGENT_SERVER, "deny", "mcp__ide");
    g_autofree char *servers_text = fp_json_text(servers, JSON_COMPACT);
    g_autofree char *settings_text = fp_json_text(settings, JSON_COMPACT);
    /* A switch comes last: the flags that take lists would swallow the user's prompt. */
    g_strv_builder_add_many(
        plan->flags, "--tools", plan->may_search ? HARMLESS_TOOLS ",WebSearch" : HARMLESS_TOOLS,
        "--mcp-config", servers_text, "--settings", settings_text, "--setting-sources", "user",
        "--no-chrome", "--strict-mcp-config", NULL);
    return 0;
}
