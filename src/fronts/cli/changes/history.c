#include "fronts/cli/changes/history.h"

#include "base/path.h"
#include "fronts/cli/changes/patch.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

enum {
    MOST_FILES_SHOWN = 10 /* under each step of a log */
};

const char *fp_cli_take_point(fp_invocation *cli)
{
    const char *word = fp_cli_operand(cli, 0), *at = strchr(word, '@');
    json_object_set_new(cli->args, "sandbox",
                        json_stringn_nocheck(word, at ? (size_t)(at - word) : strlen(word)));
    return at ? at + 1 : NULL;
}

bool fp_cli_set_step(fp_invocation *cli, const char *word)
{
    gint64 step;
    return g_ascii_string_to_signed(word, 10, 0, G_MAXINT64, &step, NULL) &&
           json_object_set_new(cli->args, "step", json_integer(step)) == 0;
}

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static char *heading_of(const json_t *step)
{
    g_autofree char *exit = g_strdup_printf("exit %" G_GINT64_FORMAT, number(step, "exit_code"));
    return g_strdup_printf("%-4" G_GINT64_FORMAT " %-8s %s%s%s%s", number(step, "step"), exit,
                           flag(step, "undone") ? "[undone] " : "",
                           flag(step, "overlapped") ? "[overlapped] " : "",
                           flag(step, "lost") ? "[lost] " : "", fp_cli_text(step, "command"));
}

static void print_changes(const fp_invocation *cli, const json_t *step)
{
    const json_t *changed = json_object_get(step, "changed");
    const json_t *summary = json_object_get(step, "summary");
    size_t shown = MIN(json_array_size(changed), MOST_FILES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        fp_cli_print(cli, "     %s %s", fp_cli_text(json_array_get(changed, i), "status"),
                     fp_cli_text(json_array_get(changed, i), "path"));
    const struct {
        int64_t count;
        const char *what;
    } counts[] = { { number(step, "total") - (int64_t)shown, "more" },
                   { number(summary, "git"), "in .git" },
                   { number(summary, "hidden"), "hidden" },
                   { shown ? 0 : number(summary, "folders"), "among the folders" } };
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i].count > 0)
            fp_cli_print(cli, "     + %" G_GINT64_FORMAT " %s", counts[i].count, counts[i].what);
    if (flag(summary, "home_or_tmp"))
        fp_cli_print(cli, "     + outside the project");
}

static void print_steps(const fp_invocation *cli, const json_t *steps)
{
    for (size_t i = 0; i < json_array_size(steps); i++) {
        g_autofree char *heading = heading_of(json_array_get(steps, i));
        fp_cli_print(cli, "%s", heading);
        print_changes(cli, json_array_get(steps, i));
    }
}

static int list_steps(fp_invocation *cli)
{
    g_autoptr(json_t) whole = fp_cli_call(cli);
    if (whole && !cli->json && json_object_get(whole, "origin"))
        fp_cli_note(cli, "began with: %s", fp_cli_text(whole, "origin"));
    for (json_t *page = json_incref(whole); page; page = fp_cli_call(cli)) {
        g_autoptr(json_t) owned = page;
        if (!cli->json)
            print_steps(cli, json_object_get(owned, "steps"));
        else if (owned != whole)
            json_array_extend(json_object_get(whole, "steps"), json_object_get(owned, "steps"));
        if (json_object_set(cli->args, "offset", json_object_get(owned, "next_offset")) == 0 &&
            !ferror(cli->session->out))
            continue;
        json_object_del(whole, "next_offset");
        if (cli->json)
            fp_cli_print_json(cli, whole);
        return 0;
    }
    return FP_EXIT_FAILURE;
}

const fp_command fp_command_log = {
    .name = "log",
    .usage = "NAME",
    .summary = "List a sandbox's steps, and what each changed",
    .examples = (const fp_example[]){ { "forkpen log work -n 5", "The last five" }, { 0 } },
    .options = (const fp_option[]){ { "-n", "COUNT", "last", "Only the last steps" }, { 0 } },
    .tool = &fp_tool_sandbox_log,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .run = list_steps,
};

static int refuse_step(const fp_invocation *cli, const char *word)
{
    return fp_cli_misuse(cli, "'%s' is not the number of a step; `forkpen log` lists them", word);
}

/* Inside the sandbox's project, a relative path starts at the caller's folder. */
static int take_path(fp_invocation *cli, const char *path)
{
    g_autoptr(json_t) args = json_pack("{s:O}", "sandbox", json_object_get(cli->args, "sandbox"));
    g_autoptr(json_t) sandbox = fp_cli_call_tool(cli, "sandbox_info", args, NULL);
    const char *project = json_string_value(json_object_get(sandbox, "project"));
    bool is_inside = project && cli->caller.cwd && fp_path_within(cli->caller.cwd, project) &&
                     !fp_path_within(path, "~");
    g_autofree char *absolute = is_inside ? g_canonicalize_filename(path, cli->caller.cwd) : NULL;
    json_object_set_new(cli->args, "path", fp_json_bytes(is_inside ? absolute : path));
    return sandbox ? 0 : -1;
}

static int show(fp_invocation *cli)
{
    const char *step = fp_cli_take_point(cli), *path = fp_cli_operand(cli, 1);
    if (step && !fp_cli_set_step(cli, step))
        return refuse_step(cli, step);
    if (!step && path && g_ascii_string_to_unsigned(path, 10, 0, G_MAXINT64, NULL, NULL))
        return fp_cli_misuse(cli, "write a step as NAME@%s, or a file as ./%s", path, path);
    return path && take_path(cli, path) < 0 ? FP_EXIT_FAILURE : fp_cli_print_patch(cli);
}

const fp_command fp_command_show = {
    .name = "show",
    .usage = "NAME[@STEP] [PATH]",
    .summary = "Show what one step changed",
    .details = "Without a step it is the latest.",
    .examples = (const fp_example[]){ { "forkpen show work@3", "The patch of step 3" }, { 0 } },
    .shared_options = fp_patch_flags,
    .tool = &fp_tool_sandbox_show,
    .min_operands = 1,
    .max_operands = 2,
    .reports = true,
    .run = show,
};

static void print_lines(const fp_invocation *cli, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        g_autofree char *step = fp_cli_describe(json_object_get(line, "step"));
        g_autoptr(GString) text = g_string_new(fp_cli_text(line, "text"));
        g_string_replace(text, "\t", "    ", 0);
        fp_cli_print(cli, "%-4s %4zu| %s", step, i + 1, text->str);
    }
}

static void print_blame(const fp_invocation *cli, json_t *result)
{
    const json_t *steps = json_object_get(result, "steps"),
                 *lines = json_object_get(result, "lines");
    if (json_array_size(steps) == 0)
        fp_cli_note(cli, "no step of %s changed %s", fp_cli_text(result, "sandbox"),
                    fp_cli_operand(cli, 1));
    print_steps(cli, steps);
    if (json_array_size(lines) > 0)
        fputc('\n', cli->session->out);
    print_lines(cli, lines);
}

static int blame(fp_invocation *cli)
{
    return take_path(cli, fp_cli_operand(cli, 1)) < 0 ? FP_EXIT_FAILURE : fp_cli_report(cli);
}

const fp_command fp_command_blame = {
    .name = "blame",
    .usage = "NAME PATH",
    .summary = "Show which steps changed a file, and which wrote each line",
    .examples = (const fp_example[]){ { "forkpen blame work src/main.c", "Who broke it" }, { 0 } },
    .tool = &fp_tool_sandbox_blame,
    .min_operands = 2,
    .max_operands = 2,
    .operand_arg = "sandbox",
    .reports = true,
    .run = blame,
    .show = print_blame,
};

void fp_cli_print_move(const fp_invocation *cli, json_t *result)
{
    const json_t *undone = json_object_get(result, "undone");
    const json_t *restored = json_object_get(result, "restored");
    if (undone)
        fp_cli_note(cli, "%s is back before step %" G_GINT64_FORMAT ": %s",
                    fp_cli_text(result, "sandbox"), number(undone, "step"),
                    fp_cli_text(undone, "command"));
    if (restored)
        fp_cli_note(cli, "%s is back at %s@%s", fp_cli_text(result, "sandbox"),
                    fp_cli_text(restored, "sandbox"), fp_cli_text(restored, "snapshot"));
    fp_cli_print_notes(cli, result);
}

static int undo(fp_invocation *cli)
{
    const char *at = fp_cli_take_point(cli), *step = at ? at : fp_cli_operand(cli, 1);
    if (at && fp_cli_operand(cli, 1))
        return fp_cli_misuse(cli, "name one step");
    return step && !fp_cli_set_step(cli, step) ? refuse_step(cli, step) : fp_cli_report(cli);
}

static const fp_example undo_examples[] = {
    { "forkpen undo work", "The latest step that changed files; again for the one before" },
    { "forkpen undo work 3", "Step 3 and all that came after it" },
    { 0 },
};

const fp_command fp_command_undo = {
    .name = "undo",
    .usage = "NAME [STEP]",
    .summary = "Return a sandbox's files to just before a step",
    .details = "What runs in it ends. An undo is a step too, so naming it brings everything back.",
    .examples = undo_examples,
    .tool = &fp_tool_sandbox_undo,
    .min_operands = 1,
    .max_operands = 2,
    .reports = true,
    .run = undo,
    .show = fp_cli_print_move,
};
