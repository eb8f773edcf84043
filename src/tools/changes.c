/* Tools that show a sandbox's changes and write them to the project. */
#include "tools/changes.h"

#include <string.h>

#include "live/lifecycle.h"
#include "store/apply.h"
#include "store/guard.h"
#include "tools/patch.h"
#include "tools/proposal.h"
#include "tools/tools.h"

enum {
    LARGEST_PAGE = 1000,
    MOST_NAMED = 20,
};

static fp_sandbox *find_newest(const fp_call *call, fp_error *err)
{
    g_autoptr(GPtrArray) found = fp_review_candidates(call, 1, err);
    return found ? g_ptr_array_steal_index(found, 0) : NULL;
}

static int diff(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_auto(fp_review) review = { 0 };
    if (fp_review_open(&review, call, name ? fp_sandbox_find(name, err) : find_newest(call, err),
                       err) < 0)
        return -1;
    fp_review_summarize(&review, call);
    g_autoptr(GArray) guarded = fp_guard_check(review.selection);
    json_object_set_new(call->result, "hooks", fp_review_findings(guarded));
    if (guarded->len > 0) {
        const fp_finding *first = &g_array_index(guarded, fp_finding, 0);
        fp_review_note(call, guarded->len, "change", "will need --allow-hooks, such as %s: %s",
                       first->path, first->reason);
    }
    g_autoptr(GPtrArray) shown = fp_selection_shown(review.selection);
    return fp_report_patch(call, review.selection->files, shown, err);
}

static const fp_arg diff_args[] = {
    { "sandbox", FP_STRING, "Its name or id; by default the newest of the caller's project" },
    FP_PATCH_ARGS,
    { 0 },
};

const fp_tool fp_tool_sandbox_diff = {
    .name = "sandbox_diff",
    .help = "List what a sandbox changed in the project, with up to 1 MiB of patch for each page.",
    .role = FP_AGENT,
    .effect = FP_READS,
    .args = diff_args,
    .shared_args = fp_review_args,
    .run = diff,
    .family = FP_FAMILY_SANDBOXES,
};

static bool has_changes(const fp_sandbox *sandbox)
{
    fp_error ignored;
    fp_change_count count;
    fp_stack stack = fp_sandbox_stack(sandbox);
    return fp_stack_count(&stack, &count, &ignored) == 0 && count.any;
}

/* Whether a sandbox holds more than git-ignored output, unless that is asked for as well. */
static bool has_something_to_apply(const fp_call *call, const fp_sandbox *sandbox)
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
    g_autoptr(GPtrArray) found = fp_review_candidates(call, G_MAXINT, err);
    if (!found)
        return NULL;
    g_autoptr(GString) names = g_string_new(NULL);
    const fp_sandbox *only = found->pdata[0];
    size_t count = 0;
    for (size_t i = 0; i < found->len && count <= MOST_NAMED; i++) {
        if (!has_something_to_apply(call, found->pdata[i]))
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

typedef struct {
    fp_call *call;
    fp_sandbox *held;
} applying;

static int note_start(void *context, fp_error *err)
{
    return fp_call_require_started(((applying *)context)->call, err);
}

static int replace_held(void *context, const fp_id *id G_GNUC_UNUSED, const fp_id *old_top,
                        const fp_id *remainder, fp_error *err)
{
    fp_sandbox *sandbox = ((applying *)context)->held;
    fp_stack stack = fp_sandbox_stack(sandbox);
    if (stack.layer_count == 0 ||
        !g_str_equal(stack.layers[stack.layer_count - 1].text, old_top->text))
        return 0;
    return fp_sandbox_replace_layers(sandbox, "sandbox_apply", "apply", remainder, err);
}

static int replace_after_crash(void *context G_GNUC_UNUSED, const fp_id *id, const fp_id *old_top,
                               const fp_id *remainder, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_hold(id->text, err);
    if (!sandbox)
        return err->code == FP_NOT_FOUND ? 0 : -1;
    return replace_held(&(applying){ .held = sandbox }, id, old_top, remainder, err);
}

int fp_recover_applies(fp_error *err)
{
    return fp_apply_recover(&(fp_apply_owner){ .replace_layers = replace_after_crash }, err);
}

static int check_hooks(fp_call *call, const fp_selection *selection, fp_error *err)
{
    if (fp_arg_boolean(call, "allow_hooks"))
        return 0;
    g_autoptr(GArray) guarded = fp_guard_check(selection);
    if (guarded->len == 0)
        return 0;
    json_object_set_new(call->details, "hooks", fp_review_findings(guarded));
    const char *first = g_array_index(guarded, fp_finding, 0).path;
    return fp_fail(err, FP_DENIED,
                   "nothing was applied: the host would act on %.400s%s unasked; read it with "
                   "`forkpen diff -- PATH`, then pass --allow-hooks",
                   first, guarded->len > 1 ? " and more" : "");
}

/* Before the apply, which frees the layers that the changes point into. */
static void list_applied(fp_call *call, const fp_selection *selection)
{
    g_autoptr(GPtrArray) shown = fp_selection_shown(selection);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(shown->len, LARGEST_PAGE); i++)
        json_array_append_new(list, fp_review_describe(shown->pdata[i]));
    json_object_set_new(call->result, "changed", list);
    json_object_set_new(call->result, "total", json_integer(shown->len));
}

static int apply(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_auto(fp_review) review = { 0 };
    if (fp_review_open(&review, call,
                       name ? fp_sandbox_hold(name, err) : hold_only_changed(call, err), err) < 0)
        return -1;
    if (!review.sandbox->settings->project.path)
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s has no project to write to; use `forkpen diff %s | git apply`",
                       review.sandbox->name, review.sandbox->name);
    if (fp_proposal_check(call, &review, err) < 0 || check_hooks(call, review.selection, err) < 0)
        return -1;
    fp_review_summarize(&review, call);
    list_applied(call, review.selection);
    g_autoptr(GArray) conflicts = fp_findings_new();
    fp_apply_owner owner = { note_start, replace_held, &(applying){ call, review.sandbox } };
    int status = fp_apply(review.selection, &review.sandbox->id, &owner, conflicts, err);
    if (conflicts->len > 0)
        json_object_set_new(call->details, "conflicts", fp_review_findings(conflicts));
    return status;
}

static const fp_arg apply_args[] = {
    { "sandbox", FP_STRING, "Its name or id; by default the project's only one with changes" },
    { "allow_hooks", FP_BOOLEAN, "Also write what the host would run unasked, such as git hooks",
      .role = FP_OPERATOR },
    FP_EXPECT_ARG,
    { 0 },
};

const fp_tool fp_tool_sandbox_apply = {
    .name = "sandbox_apply",
    .help = "Write a sandbox's changes to the project: all of them, or on a conflict none.",
    .effect = FP_CHANGES_HOST,
    .args = apply_args,
    .shared_args = fp_review_args,
    .run = apply,
    .family = FP_FAMILY_SANDBOXES,
    .propose = fp_propose_apply,
};
