#include "tools/changes/review.h"

#include <string.h>

#include "core/target.h"
#include "history/applies.h"
#include "history/history.h"
#include "live/mounted.h"

enum {
    MOST_FINDINGS = 100,
    MOST_NAMED = 20,
};

const fp_arg fp_review_args[] = {
    { "paths", FP_STRINGS, "Only these files and folders: absolute, or relative to the project" },
    { "ignored", FP_BOOLEAN, "Include git-ignored paths, such as node_modules" },
    { 0 },
};

GPtrArray *fp_review_candidates(const fp_call *call, fp_error *err)
{
    g_auto(fp_project) project = { 0 };
    const fp_caller *caller = call->caller;
    if (!caller->cwd) {
        fp_error_set(err, FP_MISSING_ARGS, "there is no current folder; name a sandbox");
        return NULL;
    }
    if (fp_project_find(caller->cwd, g_environ_getenv(caller->environment, "HOME"), &project, err) <
        0) {
        fp_error_set(err, FP_NOT_FOUND,
                     "%s is not in a project; name a sandbox from `forkpen ls`, or use -C DIR",
                     caller->cwd);
        return NULL;
    }
    g_autoptr(GPtrArray) found =
        fp_sandbox_list(&(fp_sandbox_filter){ project.path }, 0, G_MAXINT, err);
    if (found && found->len == 0) {
        fp_error_set(err, FP_NOT_FOUND,
                     "%s has no sandbox; `forkpen run` keeps one that changes the project",
                     project.path);
        return NULL;
    }
    return g_steal_pointer(&found);
}

fp_sandbox *fp_review_settle(const fp_sandbox *found, fp_error *err)
{
    if (found->state == FP_READY) {
        g_autoptr(fp_sandbox) held = fp_sandbox_hold(found->id.text, err);
        if (!held || fp_mounted_settle(held, err) < 0)
            return NULL;
    }
    return fp_sandbox_find(found->id.text, err);
}

static bool has_changes(const fp_sandbox *sandbox)
{
    fp_error ignored;
    fp_change_count count;
    fp_stack stack = fp_sandbox_stack(sandbox);
    return fp_stack_count(&stack, &count, &ignored) == 0 && count.any;
}

bool fp_review_has_something(const fp_call *call, const fp_sandbox *sandbox)
{
    fp_error ignored;
    fp_stack stack = fp_sandbox_stack(sandbox);
    fp_choice choice = { NULL, fp_arg_boolean(call, "ignored"), call->caller->environment };
    g_autoptr(fp_selection) selection =
        has_changes(sandbox) ? fp_select(&stack, &choice, &ignored) : NULL;
    return selection && selection->chosen > 0;
}

/* With nothing to apply anywhere it is the newest, whose summary then says why. */
static fp_sandbox *hold_only_changed(const fp_call *call, fp_error *err)
{
    g_autoptr(GPtrArray) found = fp_review_candidates(call, err);
    if (!found)
        return NULL;
    g_autoptr(GString) names = g_string_new(NULL);
    const fp_sandbox *only = found->pdata[0];
    size_t count = 0;
    for (size_t i = 0; i < found->len && count <= MOST_NAMED; i++) {
        g_autoptr(fp_sandbox) settled = fp_review_settle(found->pdata[i], err);
        if (!settled || !fp_review_has_something(call, settled))
            continue;
        only = found->pdata[i];
        g_string_append_printf(names, "%s%s", count ? ", " : "",
                               count < MOST_NAMED ? only->name : "...");
        count++;
    }
    if (count <= 1)
        return fp_sandbox_hold(only->id.text, err);
    fp_error_set(err, FP_MISSING_ARGS, "several sandboxes have changes; name one of: %s",
                 names->str);
    return NULL;
}

fp_sandbox *fp_review_hold(const fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    return name ? fp_sandbox_hold(name, err) : hold_only_changed(call, err);
}

static GStrv read_paths(const fp_call *call, const fp_stack *stack, fp_error *err)
{
    const char *project = stack->roots[FP_TREE_PROJECT];
    const char *root = project ? project : FP_EMPTY_WORKSPACE;
    fp_stack named = { .roots = { root, stack->roots[FP_TREE_GIT] } };
    g_auto(GStrv) paths = fp_json_strv(json_object_get(call->args, "paths"));
    for (char **path = paths; *path; path++) {
        g_autofree char *absolute = g_canonicalize_filename(*path, root);
        g_autofree char *key = **path ? fp_key_of(&named, absolute) : NULL;
        if (!key) {
            fp_error_set(err, FP_INVALID_ARGS, "'%s' is not a path in the sandbox's project, %s",
                         *path, root);
            return NULL;
        }
        g_free(*path);
        *path = fp_key_shown(key);
    }
    return g_steal_pointer(&paths);
}

static bool would_hide(const void *context, const char *key, bool tracked)
{
    const fp_review *review = context;
    const fp_secret_rules *rules = review->secrets[fp_key_tree(key)];
    g_autofree char *path = g_strdup(fp_key_path(key));
    bool is_folder = S_ISDIR(fp_files_mode(review->selection->files, FP_ON_HOST, key));
    fp_secrecy verdict = fp_secret_judge(rules, path, is_folder);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (fp_secret_judge(rules, path, true) != FP_SECRET_NO)
            return true;
    }
    return verdict != FP_SECRET_NO && !(tracked && verdict == FP_SECRET_UNLESS_TRACKED);
}

static int find_state(fp_review *review, const fp_call *call, fp_error *err)
{
    const fp_id *id = &review->sandbox->id;
    const char *snapshot = fp_arg_string(call, "snapshot");
    review->step = fp_arg_integer(call, "step", -1);
    review->is_latest = review->step < 0 && !snapshot;
    if (review->step >= 0 && snapshot)
        return fp_fail(err, FP_INVALID_ARGS, "give a step or a snapshot, not both");
    review->layers = review->step < 0 ? fp_history_layers_at(id, snapshot, &review->step, err)
                                      : fp_history_layers_after(id, review->step, err);
    if (!review->layers)
        return -1;
    review->is_latest = review->is_latest || review->step == fp_history_length(id, err);
    return 0;
}

static void forget_state(fp_review *review)
{
    g_clear_pointer(&review->revision, fp_revision_free);
    g_clear_pointer(&review->selection, fp_selection_free);
    g_clear_pointer(&review->layers, g_array_unref);
}

int fp_review_reopen(fp_review *review, fp_call *call, fp_error *err)
{
    fp_sandbox *sandbox = review->sandbox;
    forget_state(review);
    review->in_use = sandbox->held ? fp_mounted_in_use(sandbox) : NULL;
    if ((sandbox->held && fp_mounted_settle(sandbox, err) < 0) || find_state(review, call, err) < 0)
        return -1;
    fp_stack stack = fp_sandbox_stack(sandbox);
    stack.layers = (const fp_id *)review->layers->data;
    stack.layer_count = review->layers->len;
    if (!(review->selection = fp_select_none(&stack, err)))
        return -1;
    review->revision = fp_revision_new(review->selection);
    if (!review->is_latest &&
        fp_applies_take_in(&sandbox->id, review->step, review->revision, err) < 0)
        return -1;
    return fp_selection_choose(review->selection, &review->choice, err);
}

int fp_review_open(fp_review *review, fp_call *call, fp_sandbox *sandbox, fp_error *err)
{
    if (!(review->sandbox = sandbox))
        return -1;
    fp_call_enter(call, &sandbox->id, sandbox->settings);
    if (sandbox->state == FP_FIRST_RUN)
        return fp_fail(err, FP_CONFLICT, "%s is still running; wait for its command to end",
                       sandbox->name);
    const fp_settings *settings = sandbox->settings;
    review->secrets[FP_TREE_PROJECT] = fp_secret_rules_new(settings->hide, settings->show, false);
    review->secrets[FP_TREE_GIT] = fp_secret_rules_new(NULL, NULL, true);
    fp_stack stack = fp_sandbox_stack(sandbox);
    review->choice = (fp_choice){ read_paths(call, &stack, err), fp_arg_boolean(call, "ignored"),
                                  call->caller->environment, would_hide, review };
    return review->choice.paths ? fp_review_reopen(review, call, err) : -1;
}

void fp_review_clear(fp_review *review)
{
    forget_state(review);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_clear_pointer(&review->secrets[tree], fp_secret_rules_free);
    g_strfreev(review->choice.paths);
    g_clear_pointer(&review->sandbox, fp_sandbox_free);
}

void fp_review_note(fp_call *call, size_t count, const char *noun, const char *format, ...)
{
    if (count == 0)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *rest = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line =
        g_strdup_printf("%zu %s%s %s", count, noun, count == 1 ? "" : "s", rest);
    json_array_append_new(json_object_get(call->result, "notes"), fp_json_bytes(line));
}

void fp_review_summarize(const fp_review *review, fp_call *call)
{
    const fp_selection *chosen = review->selection;
    const fp_change_count *whole = &chosen->whole;
    json_object_update_new(call->result, json_pack("{s:s, s:[], s:{s:I, s:I, s:I, s:I}}", "sandbox",
                                                   review->sandbox->name, "notes", "summary", "git",
                                                   (json_int_t)chosen->in_git, "ignored",
                                                   (json_int_t)chosen->ignored, "hidden",
                                                   (json_int_t)chosen->hidden, "folders",
                                                   (json_int_t)chosen->folders));
    json_object_set_new(call->result, "step", json_integer(review->step));
    fp_review_note(call, chosen->in_git, "file", "changed in .git (new objects: %zu, removed: %zu)",
                   chosen->git_objects, chosen->git_removed);
    fp_review_note(call, chosen->withheld_settings, "git settings file",
                   "with credentials: only harmless settings that were added or changed apply");
    fp_review_note(call, chosen->folders, "folder", "made empty, removed or given another mode");
    fp_review_note(call, chosen->permissions, "file", "with permissions that a patch cannot show");
    fp_review_note(call, chosen->ignored, "git-ignored file",
                   "left out, such as %s; --ignored includes them", chosen->first_ignored);
    if (chosen->ignore_excess) {
        g_autofree char *line =
            g_strconcat("git-ignored files are included: ", chosen->ignore_excess, NULL);
        json_array_append_new(json_object_get(call->result, "notes"), fp_json_bytes(line));
    }
    fp_review_note(call, chosen->hidden, "hidden file",
                   "left out, such as %s; those are never applied", chosen->first_hidden);
    fp_review_note(call, whole->special, "special file", "left out: FIFOs or sockets");
    fp_review_note(call, whole->too_deep, "path", "left out: longer than %d bytes",
                   FP_LONGEST_KEY - (int)strlen("project/"));
}

void fp_review_report_diverted(fp_call *call, const GArray *diverted)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(diverted->len, MOST_FINDINGS); i++) {
        const fp_finding *ref = &g_array_index(diverted, fp_finding, i);
        const char *name = g_strrstr(ref->path, "/refs/") + 1;
        json_array_append_new(list, json_pack("{s:o, s:o}", "ref", fp_json_bytes(ref->reason),
                                              "kept_as", fp_json_bytes(name)));
        g_autofree char *line =
            g_strdup_printf("%s has moved or is in use on the host, so the sandbox's "
                            "commits are at %s",
                            ref->reason, name);
        json_array_append_new(json_object_get(call->result, "notes"), fp_json_bytes(line));
    }
    json_object_set_new(call->result, "branches", list);
}

void fp_review_report_ended(fp_call *call, const fp_sandbox *sandbox, bool ended)
{
    json_object_set_new(call->result, "ended_processes", json_boolean(ended));
    if (ended)
        json_array_append_new(json_object_get(call->result, "notes"),
                              json_sprintf("ended what was running in %s", sandbox->name));
}

json_t *fp_review_findings(const GArray *findings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(findings->len, MOST_FINDINGS); i++) {
        const fp_finding *finding = &g_array_index(findings, fp_finding, i);
        json_array_append_new(list, json_pack("{s:o, s:o}", "path", fp_json_bytes(finding->path),
                                              "reason", fp_json_bytes(finding->reason)));
    }
    return list;
}

json_t *fp_review_describe(const fp_change *change)
{
    char status = fp_change_status(change);
    g_autofree char *path = fp_key_shown(change->key);
    return json_pack("{s:s#, s:o}", "status", &status, 1, "path", fp_json_bytes(path));
}
