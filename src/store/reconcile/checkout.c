#include "store/reconcile/checkout.h"

#include <string.h>

#include "git/glob.h"
#include "git/index_merge.h"
#include "git/refs.h"
#include "store/reconcile/heads.h"
#include "store/reconcile/reftables.h"
#include "store/repository.h"
#include "store/review/conflict.h"

/* These make sense only beside the HEAD that they were written with. */
static const char *const goes_with_head[] = {
    "*_HEAD",          "*MSG",         "MERGE_*",         "AUTO_MERGE",
    "BISECT_*",        "rebase-merge", "rebase-merge/**", "rebase-apply",
    "rebase-apply/**", "sequencer",    "sequencer/**",
};

/* Whether a HEAD with that value would lead to the commit that the sandbox has checked out. */
static bool leads_to_our_commit(const fp_refs *refs, const char *value, const fp_sides *log)
{
    const char *branch = fp_git_ref_target(value);
    g_autofree char *commit = branch ? fp_refs_value(refs, branch) : g_strdup(value);
    g_autofree char *ours = fp_git_reflog_tip(log->ours);
    return !(branch && g_hash_table_contains(refs->diverged, branch)) &&
           (!ours || !commit || g_str_equal(ours, commit));
}

/* Returns whether the host gets the sandbox's HEAD. */
static bool merge_head(fp_refs *refs, const char *git_dir)
{
    g_auto(fp_sides) head = fp_sides_read(refs->revision, git_dir, "HEAD");
    g_auto(fp_sides) log = fp_sides_read(refs->revision, git_dir, "logs/HEAD");
    g_autofree char *value = fp_git_ref_value(head.entry ? head.ours : head.theirs);
    if (!value)
        return true;
    if (fp_head_stood_still(&head, &log) && leads_to_our_commit(refs, value, &log)) {
        if (head.entry)
            fp_sides_write(refs->revision, &head, head.ours);
        fp_merge_reflog(refs->revision, &log);
        return true;
    }
    if (!refs->how->sandbox)
        return true;
    if (!fp_git_ref_target(value) && head.entry && !fp_same_text(head.ours, head.theirs))
        fp_refs_divert(refs, "HEAD", value);
    fp_sides_yield(refs->revision, &head);
    fp_sides_yield(refs->revision, &log);
    return false;
}

static void drop_what_goes_with_head(fp_revision *revision, const char *git_dir)
{
    size_t position = 0;
    for (fp_candidate *entry; (entry = fp_next_chosen(revision, git_dir, &position));)
        for (size_t i = 0; i < G_N_ELEMENTS(goes_with_head); i++)
            if (fp_glob_match(goes_with_head[i], entry->change.key + strlen(git_dir) + 1))
                fp_revision_drop(revision, entry);
}

typedef struct {
    const fp_selection *selection;
    const char *work_tree;
} checkout;

static bool sandbox_wrote(void *context, const char *path)
{
    const checkout *at = context;
    g_autofree char *key = fp_key_join(at->work_tree, path);
    const fp_candidate *entry = fp_selection_find(at->selection, key);
    return entry && fp_change_status(&entry->change);
}

/* An editor runs `git status` all the time, and that holds the lock for a moment. */
static void await_index(const fp_files *files, const char *git_dir)
{
    g_autofree char *lock = fp_key_join(git_dir, "index.lock");
    for (int tries = 100; tries > 0 && fp_files_mode(files, FP_ON_HOST, lock); tries--)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
}

void fp_checkout_merge_index(fp_revision *revision, const char *git_dir)
{
    const fp_files *files = revision->selection->files;
    g_autofree char *key = fp_key_join(git_dir, "index");
    if (!fp_selection_find(revision->selection, key))
        return;
    await_index(files, git_dir);
    g_auto(fp_sides) index = fp_sides_read(revision, git_dir, "index");
    if (!index.entry || (index.base_known && fp_same_text(index.base, index.theirs)))
        return;
    g_autoptr(fp_git_index) base = fp_repository_index_of(files, git_dir, index.base);
    g_autoptr(fp_git_index) ours = fp_repository_index_of(files, git_dir, index.ours);
    g_autoptr(fp_git_index) theirs = fp_repository_index_of(files, git_dir, index.theirs);
    g_autofree char *work_tree = fp_repository_work_tree(files, git_dir);
    /* Without a base, a difference may as well be something that the host has staged. */
    bool in_doubt = !index.base_known || !base;
    fp_index_sides sides = { .base = in_doubt ? theirs : base,
                             .ours = ours,
                             .theirs = theirs,
                             .theirs_written_s = index.host.mtime_ns / 1000000000,
                             .may_take = in_doubt ? sandbox_wrote : NULL,
                             .context = &(checkout){ revision->selection, work_tree } };
    g_autoptr(GString) merged = index.ours && ours && theirs ? fp_git_index_merge(&sides) : NULL;
    fp_sides_write(revision, &index, merged ? merged : index.theirs);
}

void fp_checkout_merge(fp_refs *refs, const char *git_dir)
{
    if (!fp_reftables_merge(refs, git_dir) || !merge_head(refs, git_dir))
        drop_what_goes_with_head(refs->revision, git_dir);
    fp_checkout_merge_index(refs->revision, git_dir);
}

static bool sandbox_changed(const fp_files *files, const char *key, fp_change *change)
{
    return fp_files_find(files, key, change) && !(change->flags & FP_SAME);
}

static bool host_changed(const fp_files *files, const fp_change *change)
{
    fp_version now;
    return fp_files_host_version(files, change->key, &now) == 0 &&
           (change->flags & FP_DOUBT || !fp_version_equal(&now, &change->base)) &&
           !fp_host_is_unchanged(files, change, &now);
}

/* Whether the sandbox's HEAD leads to whatever commit the host's does. */
static bool shares_branch(const fp_files *files, const char *git_dir)
{
    fp_change change;
    g_autofree char *head = fp_key_join(git_dir, "HEAD");
    g_autofree char *tables = fp_repository_shared(files, git_dir, "reftable/tables.list");
    if (sandbox_changed(files, head, &change) || sandbox_changed(files, tables, &change))
        return false;
    g_autoptr(GString) text = fp_files_read(files, FP_ON_HOST, head, FP_LARGEST_GIT_FILE);
    g_autofree char *value = fp_git_ref_value(text);
    const char *branch = value ? fp_git_ref_target(value) : NULL;
    g_autofree char *ref = branch ? fp_repository_shared(files, git_dir, branch) : NULL;
    return !ref || !sandbox_changed(files, ref, &change);
}

bool fp_checkout_index_is_behind(const fp_files *files, const char *git_dir)
{
    fp_change index;
    g_autofree char *key = fp_key_join(git_dir, "index");
    return fp_files_find(files, key, &index) && S_ISREG(index.mode) &&
           shares_branch(files, git_dir) && host_changed(files, &index);
}
