/* The tool that shows a sandbox's changes. */
#include "store/review/guard.h"
#include "tools/changes/patch.h"
#include "tools/changes/proposal.h"
#include "tools/tools.h"

/* The one that an apply would take, if it would take any. */
static fp_sandbox *find_newest(const fp_call *call, fp_error *err)
{
    g_autoptr(GPtrArray) found = fp_review_candidates(call, err);
    for (guint i = 0; found && found->len > 1 && i < found->len; i++) {
        g_autoptr(fp_sandbox) settled = fp_review_settle(found->pdata[i], err);
        if (settled && fp_review_has_something(call, settled))
            return g_steal_pointer(&settled);
    }
    return found ? g_ptr_array_steal_index(found, 0) : NULL;
}

static int diff(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) found = name ? fp_sandbox_find(name, err) : find_newest(call, err);
    g_auto(fp_review) review = { 0 };
    /* Not held, as a pager may take its time. */
    if (!found || fp_review_open(&review, call,
                                 fp_arg_boolean(call, "as_recorded") ? g_steal_pointer(&found)
                                                                     : fp_review_settle(found, err),
                                 err) < 0)
        return -1;
    fp_review_summarize(&review, call);
    json_object_set_new(call->result, "step", json_integer(review.step));
    if (call->caller->role == FP_OPERATOR) {
        g_autofree char *fingerprint = fp_proposal_fingerprint(&review);
        json_object_set_new(call->result, "expect", json_string(fingerprint));
    }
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
    { "sandbox", FP_STRING, "Its name or id; by default the project's newest one with changes" },
    FP_POINT_ARGS,
    FP_AS_RECORDED_ARG,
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
