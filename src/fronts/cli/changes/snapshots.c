#include "fronts/cli/changes/history.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static int take(fp_invocation *cli)
{
    json_object_set(cli->args, "snapshot", json_array_get(cli->operands, 1));
    return fp_cli_report(cli);
}

#define ON_A_SNAPSHOT                                                                         \
    .usage = "NAME SNAPSHOT", .min_operands = 2, .max_operands = 2, .operand_arg = "sandbox", \
    .reports = true

const fp_command fp_command_snapshot = {
    .name = "snapshot",
    .summary = "Save a sandbox's files under a name",
    .details =
        "Processes are not part of it. It stays until it is removed, also if the sandbox is.",
    .examples =
        (const fp_example[]){ { "forkpen snapshot work installed", "After a slow step" }, { 0 } },
    .tool = &fp_tool_sandbox_snapshot,
    ON_A_SNAPSHOT,
    .run = take,
};

static int restore(fp_invocation *cli)
{
    json_object_set(cli->args, "snapshot", json_array_get(cli->operands, 1));
    return fp_cli_report(cli);
}

const fp_command fp_command_restore = {
    .name = "restore",
    .summary = "Return a sandbox's files to a snapshot",
    .details = "What runs in it ends. `forkpen undo` takes the restore back.",
    .examples = (const fp_example[]){ { "forkpen restore work installed", "Start over" }, { 0 } },
    .tool = &fp_tool_sandbox_restore,
    ON_A_SNAPSHOT,
    .run = restore,
    .show = fp_cli_print_move,
};

static const fp_column columns[] = {
    { "SNAPSHOT", "snapshot" }, { "SANDBOX", "sandbox" }, { "STEP", "step" },
    { "CREATED", "created" },   { "PROJECT", "project" }, { 0 },
};

static const fp_listing listing = {
    "snapshots",
    columns,
    .none = "No snapshots. `forkpen snapshot NAME SNAPSHOT` takes one.",
};

const fp_command fp_command_snapshots = {
    .name = "snapshots",
    .usage = "[NAME]",
    .summary = "List snapshots",
    .examples = (const fp_example[]){ { "forkpen snapshots work", "One sandbox's" }, { 0 } },
    .tool = &fp_tool_snapshot_list,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .listing = &listing,
};

const fp_command fp_command_snapshots_rm = {
    .name = "snapshots rm",
    .usage = "[NAME@]SNAPSHOT...",
    .summary = "Remove snapshots",
    .examples = (const fp_example[]){ { "forkpen snapshots rm work@installed", "Free it" }, { 0 } },
    .tool = &fp_tool_snapshot_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "snapshot",
    .run = fp_cli_call_for_each,
};

static void print_made_up_names(const fp_invocation *cli, json_t *result)
{
    const json_t *children = json_object_get(result, "sandboxes");
    if (!fp_cli_operand(cli, 1) || json_object_get(cli->args, "count"))
        for (size_t i = 0; i < json_array_size(children); i++)
            fp_cli_print(cli, "%s", fp_cli_text(json_array_get(children, i), "name"));
}

static int make_forks(fp_invocation *cli)
{
    const char *at = fp_cli_take_point(cli), *child = fp_cli_operand(cli, 1);
    if (at && !fp_cli_set_step(cli, at))
        json_object_set_new(cli->args, "snapshot", fp_json_bytes(at));
    if (child)
        json_object_set_new(cli->args, "child", fp_json_bytes(child));
    return fp_cli_report(cli);
}

static const fp_example fork_examples[] = {
    { "forkpen fork work@3 retry", "As it was after step 3" },
    { "forkpen fork work try --count 20", "try-1 to try-20, as it is now" },
    { 0 },
};

const fp_command fp_command_fork = {
    .name = "fork",
    .usage = "NAME[@STEP|@SNAPSHOT] [CHILD]",
    .summary = "Make a sandbox that begins with another's files",
    .details = "Nothing is copied, and processes are not part of it. It prints the names that it "
               "made up.",
    .examples = fork_examples,
    .options = (const fp_option[]){ { "--count", "N", "count" }, { "--ttl", "D", "ttl_s" }, { 0 } },
    .tool = &fp_tool_sandbox_fork,
    .min_operands = 1,
    .max_operands = 2,
    .reports = true,
    .run = make_forks,
    .show = print_made_up_names,
};
