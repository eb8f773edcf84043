#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "fronts/cli/supplies/skill.h"
#include "tools/tools.h"

static void print_made_up_name(const fp_invocation *cli, json_t *sandbox)
{
    if (!fp_cli_operand(cli, 0))
        fp_cli_print(cli, "%s", fp_cli_text(sandbox, "name"));
}

static int create(fp_invocation *cli)
{
    fp_cli_listen(cli);
    g_autoptr(json_t) sandbox = fp_cli_choose_project(cli) < 0 ? NULL : fp_cli_call(cli);
    if (fp_cli_show(cli, sandbox) != 0)
        return FP_EXIT_FAILURE;
    fp_cli_warn_of_skill(cli, sandbox);
    fp_cli_hint(cli, "forkpen: next: forkpen exec %s -- COMMAND", fp_cli_text(sandbox, "name"));
    return 0;
}

static const fp_example create_examples[] = {
    { "forkpen create work", "Over the current project" },
    { "forkpen create scratch --empty --ttl 1h", "With no project, and gone in an hour" },
    { "forkpen create research --skill SKILL.md", "With a skill's prompt, packages and tools" },
    { "forkpen create retry --from installed", "With the files and options of a snapshot" },
    { 0 },
};

const fp_command fp_command_create = {
    .name = "create",
    .usage = "[NAME]",
    .summary = "Make a sandbox that stays",
    .details = "Without a name it prints the one that it made up.",
    .examples = create_examples,
    .options = (const fp_option[]){ { "--from", "[NAME@]SNAPSHOT", "from" },
                                    { "--skill", "FILE", "skill" },
                                    { "--skill-name", "NAME", "skill_name" },
                                    { "--install-suggested", NULL, "install_suggested" },
                                    { "--draft", NULL, "draft" },
                                    { "--workspace", "NAME", "workspace" },
                                    { "--storage", "NAME", "storage" },
                                    { "--no-wait", NULL, "no_wait" },
                                    { 0 } },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_sandbox_create,
    .max_operands = 1,
    .operand_arg = "name",
    .reports = true,
    .run = create,
    .show = print_made_up_name,
};

static int call_quietly(fp_invocation *cli)
{
    cli->caller.is_watching = true;
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (fp_cli_show(cli, result) != 0)
        return FP_EXIT_FAILURE;
    if (json_is_true(json_object_get(result, "ended_processes")))
        fp_cli_note(cli, "forkpen: ended what was running in %s", fp_cli_text(result, "name"));
    if (json_is_true(json_object_get(result, "timed_out")))
        return fp_cli_fail(cli, "%s is still starting", fp_cli_text(result, "name"));
    return 0;
}

#define ON_ONE_SANDBOX                                                               \
    .usage = "NAME", .min_operands = 1, .max_operands = 1, .operand_arg = "sandbox", \
    .reports = true, .run = call_quietly

const fp_command fp_command_wait = {
    .name = "wait",
    .summary = "Wait until a sandbox has started",
    .examples =
        (const fp_example[]){ { "forkpen wait work --timeout 1m", "After --no-wait" }, { 0 } },
    .options =
        (const fp_option[]){ { "--timeout", "D", "timeout_s", "Fail after this long" }, { 0 } },
    .tool = &fp_tool_sandbox_wait,
    ON_ONE_SANDBOX,
};

const fp_command fp_command_cancel = {
    .name = "cancel",
    .summary = "Give up the start of a sandbox",
    .examples = (const fp_example[]){ { "forkpen cancel work", "After --no-wait" }, { 0 } },
    .tool = &fp_tool_sandbox_cancel,
    ON_ONE_SANDBOX,
};

const fp_command fp_command_stop = {
    .name = "stop",
    .summary = "End what runs in a sandbox, and keep its files",
    .details = "Using it again resumes it, also after a reboot. It takes a snapshot, stop-STEP; "
               "the last three of those are kept.",
    .examples = (const fp_example[]){ { "forkpen stop work", "For the night" }, { 0 } },
    .options = (const fp_option[]){ { "--no-snapshot", NULL, "no_snapshot" }, { 0 } },
    .tool = &fp_tool_sandbox_stop,
    ON_ONE_SANDBOX,
};
