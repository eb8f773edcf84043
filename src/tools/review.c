#include "tools/review.h"

enum {
    MOST_FINDINGS = 100
};

const fp_arg fp_review_args[] = {
    { "paths", FP_STRINGS, "Only these files and folders: absolute, or relative to the project" },
    { "ignored", FP_BOOLEAN, "Include git-ignored paths, such as node_modules" },
    { 0 },
};

GPtrArray *fp_review_candidates(const fp_call *call, size_t limit, fp_error *err)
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
        fp_sandbox_list(&(fp_sandbox_filter){ project.path }, 0, limit, err);
    if (found && found->len == 0) {
        fp_error_set(err, FP_NOT_FOUND,
                     "%s has no sandbox; `forkpen run` keeps one that changes the project",
                     project.path);
        return NULL;
    }
    return g_steal_pointer(&found);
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

int fp_review_open(fp_review *review, fp_call *call, fp_sandbox *sandbox, fp_error *err)
{
    if (!(review->sandbox = sandbox))
        return -1;
    call->sandbox = sandbox->id;
    if (sandbox->state == FP_FIRST_RUN)
        return fp_fail(err, FP_CONFLICT, "%s is still running; wait for its command to end",
                       sandbox->name);
    fp_stack stack = fp_sandbox_stack(sandbox);
    review->choice = (fp_choice){ read_paths(call, &stack, err), fp_arg_boolean(call, "ignored"),
                                  call->caller->environment };
    if (!review->choice.paths || !(review->selection = fp_select(&stack, &review->choice, err)))
        return -1;
    return 0;
}

void fp_review_clear(fp_review *review)
{
    fp_selection_free(review->selection);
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
    fp_review_note(call, chosen->in_git, "file", "changed in .git (new objects: %zu, removed: %zu)",
                   chosen->git_objects, chosen->git_removed);
    fp_review_note(call, chosen->folders, "folder", "made empty, removed or given another mode");
    fp_review_note(call, chosen->permissions, "file", "with permissions that a patch cannot show");
    fp_review_note(call, chosen->ignored, "git-ignored file",
                   "left out, such as %s; --ignored includes them", chosen->first_ignored);
    fp_review_note(call, chosen->hidden, "hidden file",
                   "left out, such as %s; those are never applied", chosen->first_hidden);
    fp_review_note(call, whole->special, "special file", "left out: FIFOs or sockets");
    fp_review_note(call, whole->too_deep, "path", "left out: longer than %d bytes", FP_LONGEST_KEY);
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
