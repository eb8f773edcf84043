#include "tools/changes/proposal.h"

#include "git/ignore.h"
#include "history/tree.h"
#include "store/review/guard.h"
#include "tools/changes/patch.h"

static bool is_protected(const fp_ignore *patterns, const fp_change *change, const char *path)
{
    /* A link in place of a folder decides all that is found under it. */
    g_autofree char *inside = S_ISLNK(change->mode) ? g_strconcat(path, "/-", NULL) : NULL;
    return fp_ignore_covers(patterns, path, S_ISDIR(change->mode) || S_ISDIR(change->base.mode)) ||
           (inside && fp_ignore_covers(patterns, inside, false));
}

static int check_read_only(const fp_policy *policy, const fp_selection *selection, fp_error *err)
{
    if (!policy || !*policy->paths.read_only)
        return 0;
    g_autoptr(fp_ignore) patterns = fp_ignore_new();
    for (char **pattern = policy->paths.read_only; *pattern; pattern++)
        fp_ignore_add(patterns, *pattern + g_str_has_prefix(*pattern, "./"));
    for (size_t i = 0; i < selection->all->len; i++) {
        const fp_candidate *candidate = fp_selection_at(selection, i);
        g_autofree char *path = candidate->chosen || candidate->withheld_settings
                                    ? fp_key_shown(candidate->change.key)
                                    : NULL;
        if (path && is_protected(patterns, &candidate->change, path))
            return fp_fail(err, FP_DENIED,
                           "nothing was applied: the policy makes %.400s read-only; undo that "
                           "change, or name the other paths",
                           path);
    }
    return 0;
}

/* The state fixes every file's content, and the keys which of them go. */
char *fp_proposal_fingerprint(const fp_review *review)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(hash, (const guchar *)fp_tree_head(review->layers).text, -1);
    for (size_t i = 0; i < review->selection->all->len; i++) {
        const fp_candidate *candidate = fp_selection_at(review->selection, i);
        const char *key = candidate->change.key;
        if (candidate->chosen)
            g_checksum_update(hash, (const guchar *)key, (gssize)strlen(key) + 1);
    }
    return g_strdup(g_checksum_get_string(hash));
}

int fp_proposal_check(const fp_call *call, const fp_review *review, fp_error *err)
{
    const char *expected = fp_arg_string(call, "expect");
    g_autofree char *actual = expected ? fp_proposal_fingerprint(review) : NULL;
    if (g_strcmp0(expected, actual) != 0)
        return fp_fail(err, FP_CONFLICT,
                       "nothing was applied: what %s would write has changed since the request; "
                       "review it again",
                       review->sandbox->name);
    return check_read_only(review->sandbox->settings->policy, review->selection, err) < 0
               ? -1
               : check_read_only(call->caller_policy, review->selection, err);
}

static int show(const fp_call *call, const fp_review *review, json_t *shown, fp_error *err)
{
    g_autoptr(json_t) notes = json_incref(json_object_get(shown, "notes"));
    g_autoptr(json_t) args = json_pack("{sb}", "no_binary", true);
    g_autoptr(GArray) guarded = fp_guard_check(review->selection);
    g_autoptr(GPtrArray) changes = fp_selection_shown(review->selection);
    fp_call looking = { call->tool, &(fp_caller){ 0 }, .args = args, .result = shown };
    fp_review_summarize(review, &looking);
    json_array_extend(json_object_get(shown, "notes"), notes);
    json_object_set_new(shown, "step", json_integer(review->step));
    json_object_set_new(shown, "hooks", fp_review_findings(guarded));
    return fp_report_patch(&looking, review->selection->files, changes, err);
}

int fp_propose_apply(fp_call *call, json_t *shown, fp_error *err)
{
    /* Held, so that what is shown and what is fingerprinted are one state. */
    g_auto(fp_review) review = { 0 };
    if (fp_review_open(&review, call, fp_sandbox_hold(fp_arg_string(call, "sandbox"), err), err) <
            0 ||
        fp_proposal_check(call, &review, err) < 0)
        return -1;
    if (!review.sandbox->settings->project.path || review.selection->chosen == 0)
        return fp_fail(err, FP_INVALID_ARGS, "%s has no changes to a project",
                       review.sandbox->name);
    g_autofree char *expected = fp_proposal_fingerprint(&review);
    json_object_del(call->args, "snapshot");
    json_object_set_new(call->args, "step", json_integer(review.step));
    json_object_set_new(call->args, "expect", json_string(expected));
    return show(call, &review, shown, err);
}
