#include "fronts/cli/changes/history.h"
#include "fronts/cli/changes/patch.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

/* The words after `--` are relative to the caller's folder, and the tool's to the project. */
static int resolve_paths(fp_invocation *cli)
{
    json_t *paths = json_object_get(cli->args, "paths");
    for (size_t i = 0; i < json_array_size(paths); i++) {
        fp_error err;
        const char *word = json_string_value(json_array_get(paths, i));
        if (!*word)
            return fp_cli_misuse(cli, "a path is empty; use . for this folder");
        g_autofree char *literal = g_strconcat(*word == '~' ? "./" : "", word, NULL);
        g_autofree char *path = fp_caller_path(&cli->caller, literal, &err);
        if (!path)
            return fp_cli_fail(cli, "%s", err.message);
        json_array_set_new(paths, i, fp_json_bytes(path));
    }
    return 0;
}

/* Reads `NAME`, `NAME@STEP` or `NAME@SNAPSHOT`, and the paths. */
static int resolve_operands(fp_invocation *cli)
{
    const char *point = fp_cli_operand(cli, 0) ? fp_cli_take_point(cli) : NULL;
    if (point && !fp_cli_set_step(cli, point))
        json_object_set_new(cli->args, "snapshot", fp_json_bytes(point));
    return resolve_paths(cli);
}

static int diff(fp_invocation *cli)
{
    int status = resolve_operands(cli);
    return status != 0 ? status : fp_cli_print_patch(cli);
}

static const fp_option diff_options[] = {
    { "--ignored", .arg = "ignored" },
    { 0 },
};

static const fp_example diff_examples[] = {
    { "forkpen diff --stat", "What the newest sandbox of this project changed" },
    { "forkpen diff tidy -- src > tidy.patch", "A patch of one folder, for `git apply`" },
    { "forkpen diff -- .git/hooks", "Read a part of .git, which is otherwise summed up" },
    { 0 },
};

const fp_command fp_command_diff = {
    .name = "diff",
    .usage = "[NAME[@STEP]] [-- PATH...]",
    .summary = "Show what a sandbox changed",
    .details = "Without a name it is this project's newest one with changes. What is left out "
               "is summed up on stderr.",
    .examples = diff_examples,
    .options = diff_options,
    .shared_options = fp_patch_flags,
    .tool = &fp_tool_sandbox_diff,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .rest_arg = "paths",
    .reports = true,
    .run = diff,
};

static void print_findings(const fp_invocation *cli, const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        fp_cli_note(cli, "  %s: %s", fp_cli_text(finding, "path"), fp_cli_text(finding, "reason"));
    }
}

static void print_applied(const fp_invocation *cli, json_t *result)
{
    json_int_t total = json_integer_value(json_object_get(result, "total"));
    fp_cli_note(cli, "%" JSON_INTEGER_FORMAT " file%s %s %s", total, total == 1 ? "" : "s",
                json_object_get(cli->args, "revert") ? "taken back into" : "applied from",
                fp_cli_text(result, "sandbox"));
    fp_cli_print_notes(cli, result);
}

static int apply(fp_invocation *cli)
{
    int status = resolve_operands(cli);
    if (status != 0)
        return status;
    g_autoptr(json_t) error = NULL;
    g_autoptr(json_t) result = fp_cli_call_tool(cli, cli->command->tool->name, cli->args, &error);
    if (!result) {
        print_findings(cli, json_object_get(error, "conflicts"));
        print_findings(cli, json_object_get(error, "hooks"));
    }

    return fp_cli_show(cli, result);
}

static const fp_option apply_options[] = {
    { "--ignored", .arg = "ignored" },
    { "--allow-hooks", .arg = "allow_hooks" },
    { "--revert", .arg = "revert" },
    { 0 },
};

static const fp_example apply_examples[] = {
    { "forkpen apply", "Everything, if only one of this project's sandboxes has changes" },
    { "forkpen apply tidy -- src README.md", "Only some paths; the rest stay in the sandbox" },
    { "forkpen apply tidy@3", "What it had changed by step 3; later steps stay in the sandbox" },
    { "forkpen apply --revert", "Take back this project's last apply" },
    { 0 },
};

const fp_command fp_command_apply = {
    .name = "apply",
    .usage = "[NAME[@STEP]] [-- PATH...]",
    .summary = "Write a sandbox's changes to the project",
    .details = "It writes what `forkpen diff` shows, or nothing if you have changed one of those "
               "paths too.",
    .examples = apply_examples,
    .options = apply_options,
    .tool = &fp_tool_sandbox_apply,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .rest_arg = "paths",
    .reports = true,
    .run = apply,
    .show = print_applied,
};

static void print_sync(const fp_invocation *cli, json_t *result)
{
    json_int_t conflicts = json_integer_value(json_object_get(result, "total_conflicts"));
    json_int_t merged = json_integer_value(json_object_get(result, "total_merged"));
    fp_cli_note(cli, "%" JSON_INTEGER_FORMAT " file%s merged in %s", merged, merged == 1 ? "" : "s",
                fp_cli_text(result, "sandbox"));
    print_findings(cli, json_object_get(result, "merged"));
    fp_cli_print_notes(cli, result);
    if (conflicts > 0)
        fp_cli_fail(cli,
                    "%" JSON_INTEGER_FORMAT " conflict%s left; edit any markers out in the "
                    "sandbox, or sync again with --ours or --theirs",
                    conflicts, conflicts == 1 ? " is" : "s are");
    print_findings(cli, json_object_get(result, "conflicts"));
}

static int sync_sandbox(fp_invocation *cli)
{
    bool ours = fp_cli_option(cli, "--ours"), theirs = fp_cli_option(cli, "--theirs");
    if (ours && theirs)
        return fp_cli_misuse(cli, "choose one of --ours and --theirs");
    if (ours || theirs)
        json_object_set_new(cli->args, "favour", json_string(ours ? "ours" : "theirs"));
    int status = resolve_paths(cli);
    g_autoptr(json_t) result = status == 0 ? fp_cli_call(cli) : NULL;
    if (fp_cli_show(cli, result) != 0)
        return status ? status : FP_EXIT_FAILURE;
    return json_integer_value(json_object_get(result, "total_conflicts")) > 0 ? FP_EXIT_FAILURE : 0;
}

static const fp_option sync_options[] = {
    { "--ours", .help = "In a conflict, keep the sandbox's side" },
    { "--theirs", .help = "In a conflict, take the host's side" },
    { "--ignored", .arg = "ignored" },
    { 0 },
};

static const fp_example sync_examples[] = {
    { "forkpen sync tidy && forkpen apply tidy", "The way out of a conflict" },
    { "forkpen sync tidy --theirs -- logo.png", "Settle one file in the host's favour" },
    { 0 },
};

const fp_command fp_command_sync = {
    .name = "sync",
    .usage = "[NAME] [-- PATH...]",
    .summary = "Merge your own edits into a sandbox's changes",
    .details =
        "It is a step, which `forkpen undo` takes back, and it never changes the project. It "
        "exits with 1 if a conflict is left.",
    .examples = sync_examples,
    .options = sync_options,
    .tool = &fp_tool_sandbox_sync,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .rest_arg = "paths",
    .reports = true,
    .run = sync_sandbox,
    .show = print_sync,
};
