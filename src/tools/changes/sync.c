/* The tool that merges the host's edits into a sandbox. */
#include "base/state.h"
#include "live/branch.h"
#include "live/mounted.h"
#include "live/relayer.h"
#include "store/apply/merge.h"
#include "store/apply/remainder.h"
#include "tools/changes/review.h"
#include "tools/tools.h"

static const char *const sides[] = { "ours", "theirs", NULL };

static fp_favour favour_of(const fp_call *call)
{
    const char *side = fp_arg_string(call, "favour");
    return !side                       ? FP_FAVOUR_NEITHER
           : g_str_equal(side, "ours") ? FP_FAVOUR_OURS
                                       : FP_FAVOUR_THEIRS;
}

/* Builds the sandbox's next layer, and says in the result what is in it. */
static int build_layer(fp_call *call, fp_review *review, const fp_id *layer, fp_error *err)
{
    g_autoptr(GArray) merged = fp_findings_new(), conflicts = fp_findings_new(),
                      diverted = fp_findings_new();
    fp_merge_report report = { merged, conflicts, diverted };
    if (fp_merge_host(review->revision, review->sandbox->name, favour_of(call), &report, err) < 0)
        return -1;
    json_object_update_new(
        call->result, json_pack("{s:s, s:[], s:o, s:I, s:o, s:I}", "sandbox", review->sandbox->name,
                                "notes", "merged", fp_review_findings(merged), "total_merged",
                                (json_int_t)merged->len, "conflicts", fp_review_findings(conflicts),
                                "total_conflicts", (json_int_t)conflicts->len));
    fp_review_report_diverted(call, diverted);
    for (size_t i = 0; i < review->selection->all->len; i++)
        fp_selection_at(review->selection, i)->chosen = false;
    return fp_remainder_make(review->selection, layer, err);
}

static int check_may_sync(const fp_call *call, const fp_sandbox *sandbox, fp_error *err)
{
    if (!sandbox->settings->project.path)
        return fp_fail(err, FP_INVALID_ARGS, "%s has no project to take edits from", sandbox->name);
    if (sandbox->settings->frozen && call->caller->role == FP_AGENT)
        return fp_fail(err, FP_DENIED, "%s is frozen, so only the operator can sync it",
                       sandbox->name);
    return fp_sandbox_require_started(sandbox, err);
}

/* Returns whether it ended what was running, or -1. */
static int sync_held(fp_call *call, fp_review *review, fp_error *err)
{
    fp_id layer = fp_id_new();
    fp_sandbox *held = review->sandbox;
    if (fp_selection_check_usable(review->selection, err) < 0 ||
        build_layer(call, review, &layer, err) < 0)
        return -1;
    const char *side = fp_arg_string(call, "favour");
    g_autofree char *command = g_strconcat("sync", side ? " --" : NULL, side, NULL);
    fp_relayering how = { "sandbox_sync", command, &layer, review->in_use, true };
    json_object_set_new(call->result, "step", json_integer(review->step + 1));
    if (fp_sandbox_can_keep_running(held, &how))
        return fp_sandbox_replace_layers(held, &how, err);
    fp_remove_tree(fp_state.layers_fd, layer.text);
    if (fp_mounted_close(held, "the sandbox was synced", err) < 0 ||
        fp_review_reopen(review, call, err) < 0)
        return -1;
    return sync_held(call, review, err) < 0 ? -1 : 1;
}

static int sync_sandbox(fp_call *call, fp_error *err)
{
    g_auto(fp_review) review = { 0 };
    if (fp_review_open(&review, call, fp_review_hold(call, err), err) < 0 ||
        check_may_sync(call, review.sandbox, err) < 0)
        return -1;
    int ended = sync_held(call, &review, err);
    if (ended >= 0)
        fp_review_report_ended(call, review.sandbox, ended);
    return ended < 0 ? -1 : 0;
}

static const fp_arg sync_args[] = {
    { "sandbox", FP_STRING, "Its name or id; by default the project's only one with changes" },
    { "favour", FP_STRING, "The side that wins a conflict: the sandbox (ours) or the host (theirs)",
      .choices = sides },
    { 0 },
};

const fp_tool fp_tool_sandbox_sync = {
    .name = "sandbox_sync",
    .help = "Merge the host's edits into the files that a sandbox has changed. A conflict in text "
            "leaves markers, which have to be edited out before an apply.",
    .role = FP_AGENT,
    .effect = FP_CHANGES_SANDBOX,
    .args = sync_args,
    .shared_args = fp_review_args,
    .run = sync_sandbox,
    .family = FP_FAMILY_SANDBOXES,
};
