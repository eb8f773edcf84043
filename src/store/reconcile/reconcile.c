#include "store/reconcile.h"

#include <limits.h>
#include <string.h>

#include "git/config_merge.h"
#include "git/glob.h"
#include "git/harmless.h"
#include "store/reconcile/checkout.h"
#include "store/reconcile/reftables.h"
#include "store/repository.h"

/* These describe one side's packs and refs, and git rebuilds them. */
static const char *const caches[] = {
    "objects/info/packs",
    "objects/info/commit-graph*",
    "objects/info/commit-graphs/*",
    "objects/pack/multi-pack-index*",
    "info/refs",
    "gc.log",
    "gc.pid",
};

/* Anything on the host may have come to depend on these. Its own `git gc` knows when they can go.
 */
static const char *const never_removed[] = { "objects/?\?", "objects/?\?/*", "objects/pack/*",
                                             "sharedindex.*" };

/* Notes of the last command, where the host's are as good as the sandbox's. */
static const char *const scratch[] = { "FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE" };

static bool matches_any(const char *const *patterns, size_t count, const char *path)
{
    while (count-- > 0)
        if (fp_glob_match(patterns[count], path))
            return true;
    return false;
}
#define MATCHES(patterns, path) matches_any(patterns, G_N_ELEMENTS(patterns), path)

static void spare_host_files(fp_revision *revision, const char *git_dir)
{
    size_t position = 0;
    for (fp_candidate *entry; (entry = fp_next_chosen(revision, git_dir, &position));) {
        const char *path = entry->change.key + strlen(git_dir) + 1;
        if (MATCHES(caches, path) || (!entry->change.mode && MATCHES(never_removed, path))) {
            fp_revision_drop(revision, entry);
        } else if (MATCHES(scratch, path)) {
            g_auto(fp_sides) notes = fp_sides_read(revision, git_dir, path);
            if (!notes.base_known || !fp_same_text(notes.base, notes.theirs))
                fp_sides_yield(revision, &notes);
        }
    }
}

/* Whether the host has the work tree that this folder of `worktrees` is for, and is to keep it. */
static bool work_tree_stays(const fp_revision *revision, const char *folder)
{
    const fp_files *files = revision->selection->files;
    g_autofree char *key = fp_key_join(folder, "gitdir");
    g_autoptr(GString) text = fp_files_read(files, FP_ON_HOST, key, PATH_MAX);
    if (!text)
        return false;
    g_autofree char *from = fp_key_host_path(&files->stack, folder);
    g_autofree char *path = g_canonicalize_filename(g_strchomp(text->str), from);
    g_autofree char *inside = fp_key_of(&files->stack, path);
    const fp_candidate *link = fp_selection_find(revision->selection, inside);
    return !(link && link->chosen && !link->change.mode) && g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The sandbox cannot see the host's other work trees, so its git prunes them as gone. */
static void spare_work_trees(fp_revision *revision, const char *git_dir)
{
    g_autofree char *all = fp_key_join(git_dir, "worktrees");
    size_t position = 0;
    for (fp_candidate *folder; (folder = fp_next_chosen(revision, all, &position));) {
        if (folder->change.mode || !work_tree_stays(revision, folder->change.key))
            continue;
        size_t next = 0;
        for (fp_candidate *entry; (entry = fp_next_chosen(revision, folder->change.key, &next));)
            fp_revision_drop(revision, entry);
        fp_revision_drop(revision, folder);
    }
}

static GArray *parse_settings(const GString *text)
{
    return text ? fp_git_config_parse(text->str, text->len) : NULL;
}

static void merge_settings(fp_revision *revision, const char *git_dir, const char *name)
{
    g_auto(fp_sides) file = fp_sides_read(revision, git_dir, name);
    if (!file.entry || !file.theirs)
        return;
    /* The sandbox saw a cleaned copy, so whatever is missing from its own was never removed. */
    bool withheld = file.entry->withheld_settings;
    g_autoptr(GArray) base = file.base_known ? parse_settings(file.base) : NULL;
    g_autoptr(GArray) ours = parse_settings(file.ours);
    if (!ours || (!withheld && (fp_same_text(file.base, file.theirs) || !base ||
                                fp_git_config_risk(base, ours))))
        return;
    g_autoptr(GString) merged = fp_git_config_merge(base, ours, file.theirs, !withheld);
    if (!merged)
        return;
    fp_sides_write(revision, &file, merged);
    file.entry->secret = true;
}

static mode_t mode_in(const fp_files *files, fp_side side, const char *folder, const char *name)
{
    g_autofree char *key = fp_key_join(folder, name);
    return fp_files_mode(files, side, key);
}

/* One that only one side has is plain files. */
static bool is_shared_repository(const fp_revision *revision, const char *folder)
{
    const fp_files *files = revision->selection->files;
    g_autofree char *key = fp_key_join(folder, "HEAD");
    const fp_candidate *head = fp_selection_find(revision->selection, key);
    return S_ISREG(mode_in(files, FP_ON_HOST, folder, "HEAD")) &&
           (!head || head->change.flags & FP_SAME ||
            (S_ISREG(head->change.mode) && head->change.base.mode)) &&
           (mode_in(files, FP_ON_HOST, folder, "objects") ||
            mode_in(files, FP_ON_HOST, folder, "commondir"));
}

static void reconcile(fp_revision *revision, const fp_reconciliation *how, const char *git_dir,
                      GHashTable *refs_by_folder)
{
    if (!is_shared_repository(revision, git_dir))
        return;
    spare_work_trees(revision, git_dir);
    g_autofree char *shared = fp_repository_shared(revision->selection->files, git_dir, "");
    fp_refs *refs = g_hash_table_lookup(refs_by_folder, shared);
    if (!refs) {
        refs = fp_refs_merge(revision, how, shared);
        g_hash_table_insert(refs_by_folder, refs->folder, refs);
    }
    spare_host_files(revision, git_dir);
    fp_checkout_merge(refs, git_dir);
    if (how->for_host) {
        merge_settings(revision, git_dir, "config");
        merge_settings(revision, git_dir, "config.worktree");
    }
}

int fp_reconcile_git(fp_revision *revision, const fp_reconciliation *how, fp_error *err)
{
    const fp_selection *selection = revision->selection;
    g_autoptr(GHashTable) refs =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fp_refs_free);
    if (selection->files->roots[FP_TREE_GIT] >= 0)
        reconcile(revision, how, fp_tree_folder(FP_TREE_GIT), refs);
    for (size_t i = 0; i < selection->all->len; i++) {
        const fp_change *change = &fp_selection_at(selection, i)->change;
        if (S_ISDIR(change->mode) && fp_key_in_git(change->key))
            reconcile(revision, how, change->key, refs);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (void *of_one; g_hash_table_iter_next(&each, NULL, &of_one);)
        fp_reftables_finish(of_one);
    return fp_revision_finish(revision, err);
}
