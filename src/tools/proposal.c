#include "tools/proposal.h"

#include "base/files.h"
#include "git/ignore.h"
#include "history/history.h"
#include "history/tree.h"
#include "store/diff.h"
#include "store/guard.h"

enum {
    MOST_LISTED = 1000,
    LARGEST_PATCH = 1 << 20,
};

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
        g_autofree char *path = candidate->chosen ? fp_key_shown(candidate->change.key) : NULL;
        if (path && is_protected(patterns, &candidate->change, path))
            return fp_fail(err, FP_DENIED,
                           "nothing was applied: the policy makes %.400s read-only; undo that "
                           "change, or name the other paths",
                           path);
    }
    return 0;
}

/* The state fixes every file's content, and the keys which of them go. */
static char *fingerprint(const fp_review *review)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(hash, (const guchar *)fp_tree_head(review->sandbox->layers).text, -1);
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
    g_autofree char *actual = expected ? fingerprint(review) : NULL;
    if (g_strcmp0(expected, actual) != 0)
        return fp_fail(err, FP_CONFLICT,
                       "nothing was applied: %s has changed since the request was made; deny it, "
                       "or have it made again",
                       review->sandbox->name);
    return check_read_only(review->sandbox->settings->policy, review->selection, err) < 0
               ? -1
               : check_read_only(call->caller_policy, review->selection, err);
}

int fp_proposal_show(json_t *shown, const fp_files *files, const GPtrArray *changes, fp_error *err)
{
    fp_patch_gaps gaps = { 0 };
    g_autofree char *patch = g_malloc0(LARGEST_PATCH + 1);
    g_autoptr(FILE) out = fmemopen(patch, LARGEST_PATCH, "w");
    if (!out)
        return fp_fail_errno(err, "collect the patch");
    if (fp_diff_write_patch(files, changes, false, out, &gaps, err) < 0)
        return -1;
    bool is_cut = fflush(out) != 0 || ferror(out);
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(changes->len, MOST_LISTED); i++)
        json_array_append_new(list, fp_review_describe(changes->pdata[i]));
    json_object_set_new(shown, "changed", list);
    json_object_set_new(shown, "patch",
                        json_stringn_nocheck(patch, is_cut ? LARGEST_PATCH : (size_t)ftell(out)));
    if (is_cut || changes->len > MOST_LISTED || gaps.too_large + gaps.outdated > 0)
        json_array_append_new(
            json_object_get(shown, "notes"),
            json_sprintf("NOT ALL IS SHOWN of the %u changed files", changes->len));
    return 0;
}

int fp_propose_apply(fp_call *call, json_t *shown, fp_error *err)
{
    g_autoptr(json_t) summary = json_object();
    fp_call looking = *call;
    looking.result = summary;
    /* Held, so that what is shown and what is fingerprinted are one state. */
    g_auto(fp_review) review = { 0 };
    if (fp_review_open(&review, call, fp_sandbox_hold(fp_arg_string(call, "sandbox"), err), err) <
            0 ||
        fp_proposal_check(call, &review, err) < 0)
        return -1;
    if (!review.sandbox->settings->project.path || review.selection->chosen == 0)
        return fp_fail(err, FP_INVALID_ARGS, "%s has no changes to a project",
                       review.sandbox->name);
    fp_review_summarize(&review, &looking);
    g_autoptr(GArray) guarded = fp_guard_check(review.selection);
    g_autoptr(GPtrArray) changes = fp_selection_shown(review.selection);
    g_autofree char *expected = fingerprint(&review);
    json_object_set_new(call->args, "expect", json_string(expected));
    json_array_extend(json_object_get(shown, "notes"), json_object_get(summary, "notes"));
    json_object_update_new(shown, json_pack("{sI so}", "step",
                                            (json_int_t)fp_history_length(&review.sandbox->id, err),
                                            "hooks", fp_review_findings(guarded)));
    return fp_proposal_show(shown, review.selection->files, changes, err);
}
