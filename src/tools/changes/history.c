/* Tools that read a sandbox's steps, and undo one. */
#include "tools/changes/history.h"

#include "core/target.h"
#include "history/blame.h"
#include "history/log.h"
#include "tools/changes/patch.h"
#include "tools/changes/review.h"
#include "tools/page.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    DEFAULT_PAGE = 100,
    LARGEST_PAGE = 1000,
    MOST_LISTED = 100, /* files of one step */
};

fp_sandbox *fp_call_hold_settled(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    fp_sandbox *held = fp_arg_boolean(call, "as_recorded") ? fp_sandbox_hold_started(name, err)
                                                           : fp_sandbox_hold_settled(name, err);
    if (held)
        fp_call_enter(call, &held->id, held->settings);
    return held;
}

/* A copy of the record, so that a long read keeps no command waiting. */
static fp_sandbox *find_settled(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_call_hold_settled(call, err);
    fp_sandbox *copy = held ? fp_sandbox_find(held->id.text, err) : NULL;
    if (copy)
        json_object_set_new(call->result, "sandbox", json_string(copy->name));
    return copy;
}

static int find_effect(const fp_sandbox *sandbox, const fp_logged_step *step, const char *within,
                       fp_step_effect *effect, fp_error *err)
{
    fp_stack roots = fp_sandbox_stack(sandbox);
    return fp_steps_effect(&sandbox->id, &roots, step, within, effect, err);
}

static json_t *describe_step(const fp_logged_step *step)
{
    return json_pack("{s:I, s:o, s:s, s:o, s:i, s:b, s:b, s:b}", "step", (json_int_t)step->number,
                     "time", fp_json_time(step->time_us), "tool", step->tool, "command",
                     fp_json_bytes(step->command), "exit_code", step->exit_code, "overlapped",
                     step->overlapped, "undone", step->undone, "lost", step->lost);
}

/* Files and links outside `.git` are listed, and the rest is counted. */
static json_t *describe_effect(const fp_step_effect *effect)
{
    fp_change_count count = { 0 };
    json_t *listed = json_array();
    for (guint i = 0; i < effect->differences->len; i++) {
        const fp_change *change = &g_array_index(effect->differences, fp_change, i);
        fp_change_tally(change, 1, &count);
        if (json_array_size(listed) < MOST_LISTED && fp_change_status(change) &&
            !fp_key_in_git(change->key))
            json_array_append_new(listed, fp_review_describe(change));
    }
    json_int_t total = count.added + count.modified + count.deleted;
    return json_pack("{s:o, s:I, s:{s:I, s:I, s:I, s:b}}", "changed", listed, "total", total,
                     "summary", "git", (json_int_t)count.in_git, "folders",
                     (json_int_t)count.folders, "hidden", (json_int_t)count.hidden, "home_or_tmp",
                     effect->elsewhere);
}

static GArray *read_one(const fp_sandbox *sandbox, int64_t number, fp_error *err)
{
    g_autoptr(GArray) state = fp_history_layers_after(&sandbox->id, number, err);
    g_autoptr(GArray) steps = state ? fp_steps_read(&sandbox->id, MAX(number, 1), 1, err) : NULL;
    if (steps && (number == 0 || steps->len == 0)) {
        fp_history_refuse_step(&sandbox->id, number, err);
        return NULL;
    }
    return g_steal_pointer(&steps);
}

static int add_origin(fp_call *call, const fp_sandbox *sandbox, fp_error *err)
{
    g_autoptr(GArray) steps = fp_steps_read(&sandbox->id, 0, 1, err);
    const fp_logged_step *first = steps && steps->len > 0 ? (fp_logged_step *)steps->data : NULL;
    if (first && first->number == 0)
        json_object_set_new(call->result, "origin", fp_json_bytes(first->command));
    return steps ? 0 : -1;
}

static int list_steps(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = find_settled(call, err);
    int64_t total = sandbox ? fp_history_length(&sandbox->id, err) : -1;
    if (total < 0 || add_origin(call, sandbox, err) < 0)
        return -1;
    int64_t last = MIN(fp_arg_integer(call, "last", total), total);
    int64_t offset = MIN(fp_arg_integer(call, "offset", total - last), total);
    g_autoptr(GArray) steps = fp_steps_read(&sandbox->id, offset + 1, fp_page_size(call), err);
    json_t *page = json_array();
    json_object_update_new(call->result,
                           json_pack("{s:o, s:I}", "steps", page, "total", (json_int_t)total));
    for (guint i = 0; steps && i < steps->len; i++) {
        const fp_logged_step *step = &g_array_index(steps, fp_logged_step, i);
        g_auto(fp_step_effect) effect = { 0 };
        if (find_effect(sandbox, step, NULL, &effect, err) < 0)
            return -1;
        json_t *entry = describe_step(step);
        json_object_update_new(entry, describe_effect(&effect));
        json_array_append_new(page, entry);
    }
    if (steps && offset + steps->len < total)
        json_object_set_new(call->result, "next_offset", json_integer(offset + steps->len));
    return steps ? 0 : -1;
}

const fp_tool fp_tool_sandbox_log = {
    .name = "sandbox_log",
    .help = "List a sandbox's steps, oldest first, each with up to 100 of the files it changed.",
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "last", FP_INTEGER, "Start this many steps before the end" },
            FP_AS_RECORDED_ARG,
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list_steps,
    .family = FP_FAMILY_SANDBOXES,
};

/* The key of a path as commands in the sandbox would name it. */
static char *find_key(const fp_sandbox *sandbox, const char *path, fp_error *err)
{
    const fp_settings *settings = sandbox->settings;
    fp_stack trees = { { fp_settings_root(settings), settings->project.git_dir } };
    g_autofree char *absolute = fp_settings_path(settings, path);
    char *key = settings->image.workdir ? NULL : fp_key_of(&trees, absolute);
    if (!key && settings->image.digest)
        key = g_build_filename("root", absolute, NULL);
    if (!key && fp_path_within(absolute, settings->home))
        key = g_strconcat("home", absolute + strlen(settings->home), NULL);
    if (!key && fp_path_within(absolute, "/tmp"))
        key = g_strdup(absolute + 1);
    if (!key)
        fp_error_set(
            err, FP_INVALID_ARGS,
            "'%s' is not in the sandbox's project, home folder or /tmp, so it has no history",
            path);
    return key;
}

static void note_unlisted(fp_call *call, const fp_step_effect *effect, bool is_whole)
{
    g_autoptr(json_t) description = describe_effect(effect);
    json_t *summary = json_object_get(description, "summary");
    json_object_set(call->result, "summary", summary);
    if (is_whole)
        fp_review_note(call, json_integer_value(json_object_get(summary, "git")), "file",
                       "changed in .git");
    fp_review_note(call, json_integer_value(json_object_get(summary, "hidden")), "hidden file",
                   "left out");
    if (effect->elsewhere)
        json_array_append_new(json_object_get(call->result, "notes"),
                              json_string("it also wrote to the home folder or /tmp"));
}

static int show(fp_call *call, fp_error *err)
{
    const char *path = fp_arg_string(call, "path");
    g_autoptr(fp_sandbox) sandbox = find_settled(call, err);
    int64_t latest = sandbox ? fp_history_length(&sandbox->id, err) : -1;
    g_autoptr(GArray) steps =
        latest < 0 ? NULL : read_one(sandbox, fp_arg_integer(call, "step", latest), err);
    g_autofree char *within = steps && path ? find_key(sandbox, path, err) : NULL;
    g_auto(fp_step_effect) effect = { 0 };
    if (!steps || (path && !within) ||
        find_effect(sandbox, (fp_logged_step *)steps->data, within, &effect, err) < 0)
        return -1;
    json_object_update_new(call->result, describe_step((fp_logged_step *)steps->data));
    json_object_set_new(call->result, "notes", json_array());
    note_unlisted(call, &effect, !within || !fp_key_in_git(within));
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    size_t unknown = 0;
    for (guint i = 0; i < effect.differences->len; i++) {
        fp_change *change = &g_array_index(effect.differences, fp_change, i);
        if (!fp_change_status(change) ||
            (fp_key_in_git(change->key) && !(within && fp_key_in_git(within))))
            continue;
        if (fp_has_content(change->mode) && !change->layer)
            unknown++;
        else
            g_ptr_array_add(shown, change);
    }
    fp_review_note(call, unknown, "file",
                   "left out: back to the host's version, which was not kept");
    return fp_report_patch(call, effect.files[1], shown, err);
}

const fp_tool fp_tool_sandbox_show = {
    .name = "sandbox_show",
    .help = "Give one step, with the patch of what that step alone changed.",
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "step", FP_INTEGER, "Its number; by default the latest" },
            { "path", FP_STRING, "Only this file or folder" },
            FP_AS_RECORDED_ARG,
            FP_PATCH_ARGS,
            { 0 },
        },
    .run = show,
    .family = FP_FAMILY_SANDBOXES,
};

static json_t *describe_lines(const fp_blame *blame)
{
    json_t *lines = json_array();
    const char *line = blame->text->str;
    for (guint i = 0; i < blame->origins->len; i++) {
        size_t length = strcspn(line, "\n");
        int64_t step = g_array_index(blame->origins, int64_t, i);
        json_array_append_new(lines,
                              json_pack("{s:o?, s:o}", "step", step ? json_integer(step) : NULL,
                                        "text", json_stringn_nocheck(line, length)));
        line += length + 1;
    }
    return lines;
}

/* Adds the step to `found` if it changed `key`, and keeps only the latest of those. */
static int blame_step(const fp_sandbox *sandbox, const fp_logged_step *step, const char *key,
                      fp_blame *lines, json_t *found, fp_error *err)
{
    g_auto(fp_step_effect) effect = { 0 };
    if (find_effect(sandbox, step, key, &effect, err) < 0)
        return -1;
    if (effect.differences->len == 0)
        return 0;
    const fp_change *first = (fp_change *)effect.differences->data;
    bool is_itself = g_str_equal(first->key, key);
    if (is_itself)
        fp_blame_advance(lines, effect.files[1], first, step->number);
    const char *status = !is_itself ? "M" : !first->base.mode ? "A" : first->mode ? "M" : "D";
    json_t *entry = describe_step(step);
    json_object_set_new(entry, "status", json_string(status));
    if (json_array_size(found) == LARGEST_PAGE)
        json_array_remove(found, 0);
    return json_array_append_new(found, entry);
}

static int blame(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = find_settled(call, err);
    g_autofree char *key = sandbox ? find_key(sandbox, fp_arg_string(call, "path"), err) : NULL;
    if (!key)
        return -1;
    g_auto(fp_blame) lines = { 0 };
    json_t *found = json_array();
    json_object_set_new(call->result, "steps", found);
    for (int64_t first = 1, count = DEFAULT_PAGE; count == DEFAULT_PAGE; first += count) {
        g_autoptr(GArray) steps = fp_steps_read(&sandbox->id, first, DEFAULT_PAGE, err);
        if (!steps)
            return -1;
        for (count = 0; count < steps->len; count++)
            if (blame_step(sandbox, &g_array_index(steps, fp_logged_step, count), key, &lines,
                           found, err) < 0)
                return -1;
    }
    if (lines.text)
        json_object_set_new(call->result, "lines", describe_lines(&lines));
    return add_origin(call, sandbox, err);
}

const fp_tool fp_tool_sandbox_blame = {
    .name = "sandbox_blame",
    .help = "List the latest 1,000 steps that changed a path, and for a text file of up to 1 MiB "
            "the step that wrote each line.",
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "path", FP_STRING,
              "A file or folder of the project, or a file in home, /tmp or an image",
              .required = true },
            { 0 },
        },
    .run = blame,
    .family = FP_FAMILY_SANDBOXES,
};

int fp_report_move(fp_call *call, const fp_sandbox *held, const fp_move_result *move, fp_error *err)
{
    json_t *notes = json_array();
    if (move->ended_processes)
        json_array_append_new(notes, json_sprintf("ended what was running in %s", held->name));
    if (move->crossed_apply)
        json_array_append_new(notes, json_string("what was applied since stays on the host; "
                                                 "`forkpen apply --revert` takes that back"));
    json_object_update_new(call->result,
                           json_pack("{s:s, s:I, s:b, s:o}", "sandbox", held->name, "step",
                                     (json_int_t)move->step, "ended_processes",
                                     move->ended_processes, "notes", notes));
    g_autoptr(GArray) steps = read_one(held, move->step, err);
    g_auto(fp_step_effect) effect = { 0 };
    if (!steps || find_effect(held, (fp_logged_step *)steps->data, NULL, &effect, err) < 0)
        return fp_fail_prefix(err, "it was done, but what it changed is not known");
    return json_object_update_new(call->result, describe_effect(&effect));
}

static int undo(fp_call *call, fp_error *err)
{
    if (fp_arg_integer(call, "step", 1) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "steps count from 1");
    fp_move_result move = { 0 };
    g_autoptr(fp_sandbox) held = fp_call_hold_settled(call, err);
    if (!held || fp_sandbox_undo(held, fp_arg_integer(call, "step", 0), &move, err) < 0)
        return -1;
    g_autoptr(GArray) undone = fp_steps_read(&held->id, move.target, 1, err);
    if (undone)
        json_object_set_new(call->result, "undone", describe_step((fp_logged_step *)undone->data));
    return fp_report_move(call, held, &move, err);
}

const fp_tool fp_tool_sandbox_undo = {
    .name = "sandbox_undo",
    .help =
        "Return a sandbox's files to just before a step, and end what runs in it. This is a step "
        "too, and can be undone.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "step", FP_INTEGER,
              "By default the latest that changed files and is neither an undo nor undone" },
            { 0 },
        },
    .run = undo,
    .family = FP_FAMILY_SANDBOXES,
};
