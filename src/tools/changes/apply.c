/* The tool that writes a sandbox's changes to the project, and takes them back. */
#include "tools/changes/apply.h"

#include "history/applies.h"
#include "live/branch.h"
#include "live/mounted.h"
#include "live/relayer.h"
#include "store/apply/apply.h"
#include "store/review/guard.h"
#include "tools/changes/proposal.h"
#include "tools/tools.h"

enum {
    MOST_LISTED = 1000,
    ATTEMPTS = 3,
};

typedef struct {
    fp_call *call;
    fp_sandbox *held;
    fp_live *in_use;
    bool ended_processes;
} applying;

static int note_start(void *context, fp_error *err)
{
    return fp_call_require_started(((applying *)context)->call, err);
}

static int replace_held(void *context, const fp_id *id G_GNUC_UNUSED, const fp_id *old_top,
                        const fp_id *remainder, fp_error *err)
{
    applying *job = context;
    fp_stack stack = fp_sandbox_stack(job->held);
    if (!g_str_equal(fp_stack_top(&stack).text, old_top->text))
        return 0;
    const char *command = fp_receipt_exists(remainder) ? "apply" : "apply --revert";
    int ended = fp_sandbox_replace_layers(
        job->held, &(fp_relayering){ "sandbox_apply", command, remainder, job->in_use }, err);
    job->ended_processes = ended > 0;
    return ended < 0 ? -1 : 0;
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

void fp_retry_applies(void)
{
    fp_apply_retry(&(fp_apply_owner){ .replace_layers = replace_after_crash });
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
                   "nothing was applied: %.400s%s needs your consent; read it with "
                   "`forkpen diff -- PATH`, then pass --allow-hooks",
                   first, guarded->len > 1 ? " and more" : "");
}

static void list_applied(fp_call *call, const fp_selection *selection)
{
    g_autoptr(GPtrArray) shown = fp_selection_shown(selection);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(shown->len, MOST_LISTED); i++)
        json_array_append_new(list, fp_review_describe(shown->pdata[i]));
    json_object_set_new(call->result, "changed", list);
    json_object_set_new(call->result, "total", json_integer(shown->len));
}

/* Writes the review's changes, or takes back those of `reverted`. */
static int write_host(applying job, const fp_review *review, fp_receipt *reverted, fp_error *err)
{
    fp_call *call = job.call;
    const fp_sandbox *held = job.held;
    g_autoptr(GArray) conflicts = fp_findings_new(), diverted = fp_findings_new();
    g_autoptr(GArray) kept_on_disk G_GNUC_UNUSED = g_array_ref(held->layers);
    fp_stack now = fp_sandbox_stack(held);
    fp_apply_request request = { .sandbox = held->id,
                                 .name = held->name,
                                 .step = review ? review->step : 0,
                                 .now = review && review->is_latest ? NULL : &now,
                                 .owner = &(fp_apply_owner){ note_start, replace_held, &job },
                                 .conflicts = conflicts,
                                 .diverted = diverted };
    int status = review ? fp_apply(review->revision, &request, err)
                        : fp_apply_revert(reverted, &request, err);
    if (conflicts->len > 0)
        json_object_set_new(call->details, "conflicts", fp_review_findings(conflicts));
    fp_review_report_diverted(call, diverted);
    fp_review_report_ended(call, held, job.ended_processes);
    return status;
}

static int check_review(fp_call *call, const fp_review *review, fp_error *err)
{
    if (!review->sandbox->settings->project.path)
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s has no project to write to; use `forkpen diff %s | git apply`",
                       review->sandbox->name, review->sandbox->name);
    if (fp_sandbox_admit_loss(review->sandbox, err) < 0 || fp_proposal_check(call, review, err) < 0)
        return -1;
    return check_hooks(call, review->selection, err);
}

static int apply_changes(fp_call *call, fp_error *err)
{
    g_auto(fp_review) review = { 0 };
    int status = fp_review_open(&review, call, fp_review_hold(call, err), err);
    for (int attempt = 1; status == 0 && check_review(call, &review, err) == 0; attempt++) {
        fp_review_summarize(&review, call);
        list_applied(call, review.selection);
        if (write_host((applying){ call, review.sandbox, review.in_use }, &review, NULL, err) == 0)
            return 0;
        /* A race with the host has been rolled back, and is often only an editor's `git status`. */
        bool was_raced = err->code == FP_CONFLICT && !json_object_get(call->details, "conflicts");
        status = was_raced && attempt < ATTEMPTS ? fp_review_reopen(&review, call, err) : -1;
    }
    return -1;
}

/* One with a number of 0 if there is none. */
static fp_past_apply last_apply(const fp_sandbox *sandbox, fp_error *err)
{
    g_autoptr(GArray) applies = fp_applies_in_force(&sandbox->id, err);
    if (applies && applies->len > 0)
        return g_array_index(applies, fp_past_apply, applies->len - 1);
    if (applies)
        fp_error_set(err, FP_NOT_FOUND, "%s has no apply to take back", sandbox->name);
    return (fp_past_apply){ 0 };
}

static fp_sandbox *hold_last_applied(const fp_call *call, fp_error *err)
{
    g_autoptr(GPtrArray) found = fp_review_candidates(call, err);
    if (!found)
        return NULL;
    const fp_sandbox *latest = found->pdata[0];
    int64_t latest_us = 0;
    for (guint i = 0; i < found->len; i++) {
        fp_past_apply apply = last_apply(found->pdata[i], err);
        if (apply.time_us > latest_us) {
            latest = found->pdata[i];
            latest_us = apply.time_us;
        }
    }
    return fp_sandbox_hold(latest->id.text, err);
}

static void list_reverted(fp_call *call, const fp_sandbox *sandbox, const fp_receipt *receipt)
{
    json_t *list = json_array();
    json_int_t total = 0;
    for (guint i = 0; i < receipt->entries->len; i++) {
        const fp_applied *entry = &g_array_index(receipt->entries, fp_applied, i);
        fp_change change = { entry->key, .mode = entry->before.version.mode,
                             .base = entry->after.version };
        if (entry->written && fp_change_status(&change) && !fp_key_in_git(entry->key) &&
            total++ < MOST_LISTED)
            json_array_append_new(list, fp_review_describe(&change));
    }
    json_object_update_new(call->result,
                           json_pack("{s:s, s:o, s:I, s:[]}", "sandbox", sandbox->name, "changed",
                                     list, "total", total, "notes"));
}

static int revert(fp_call *call, fp_error *err)
{
    static const char *const choosing[] = { "paths", "step", "snapshot", "expect" };
    for (size_t i = 0; i < G_N_ELEMENTS(choosing); i++) {
        const json_t *value = json_object_get(call->args, choosing[i]);
        if (value && (!json_is_array(value) || json_array_size(value) > 0))
            return fp_fail(err, FP_INVALID_ARGS,
                           "a revert takes back the whole last apply; leave out the %s",
                           choosing[i]);
    }
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) held = name ? fp_sandbox_hold(name, err) : hold_last_applied(call, err);
    if (!held)
        return -1;
    call->sandbox = held->id;
    fp_past_apply apply = last_apply(held, err);
    g_autoptr(GArray) layers = NULL;
    g_autoptr(fp_receipt) receipt =
        apply.number ? fp_past_apply_open(&held->id, &apply, &layers, err) : NULL;
    applying job = { call, held, fp_mounted_in_use(held) };
    if (!receipt || fp_mounted_settle(held, err) < 0)
        return -1;
    list_reverted(call, held, receipt);
    return write_host(job, NULL, receipt, err);
}

static int apply(fp_call *call, fp_error *err)
{
    return fp_arg_boolean(call, "revert") ? revert(call, err) : apply_changes(call, err);
}

static const fp_arg apply_args[] = {
    { "sandbox", FP_STRING, "Its name or id; by default the project's only one with changes" },
    { "allow_hooks", FP_BOOLEAN, "Also write what the host would run unasked, such as git hooks",
      .role = FP_OPERATOR },
    FP_POINT_ARGS,
    { "revert", FP_BOOLEAN, "Take the last apply back, and return its changes to the sandbox",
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
