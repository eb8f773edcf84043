#include "store/apply/merge.h"

#include <string.h>

#include "git/blob.h"
#include "store/apply/refreeze.h"
#include "store/reconcile.h"
#include "store/review/conflict.h"

enum {
    LARGEST_MERGED = 32 << 20,
    LARGEST_KEPT = 64 << 20,
};

/* What was found under a folder, whose entries are merged before it. */
enum {
    HOLDS_OURS = 1,   /* something of the sandbox's stays there */
    HOLDS_THEIRS = 2, /* the host has something there that the sandbox has not removed */
};

typedef struct {
    fp_revision *revision;
    const fp_selection *selection;
    const fp_files *files;
    fp_favour favour;
    const fp_merge_report *report;
} merger;

static bool is_change(const fp_candidate *entry)
{
    return entry && !(entry->change.flags & FP_SAME);
}

static void rebase(const merger *merge, fp_candidate *entry, const fp_version *now)
{
    fp_revision_set_base(merge->revision, entry, &(fp_state_of_entry){ *now });
    if (now->size <= LARGEST_KEPT)
        fp_revision_keep_base(merge->revision, entry);
}

/* Records the removal of all that the host has under a folder, but for what is secret. */
static void cover(const merger *merge, const char *folder)
{
    g_autoptr(DIR) listing =
        fp_open_listing(merge->files->roots[fp_key_tree(folder)], fp_key_path(folder));
    for (const struct dirent *found; listing && (found = fp_next_entry(listing));) {
        g_autofree char *key = fp_key_join(folder, found->d_name);
        fp_version now;
        if (strlen(key) > FP_LONGEST_KEY || fp_selection_hides(merge->selection, key) ||
            fp_files_host_version(merge->files, key, &now) < 0)
            continue;
        fp_candidate *entry = fp_revision_entry(merge->revision, key);
        rebase(merge, entry, &now);
        fp_revision_set_content(merge->revision, entry, &(fp_state_of_entry){ 0 });
        if (S_ISDIR(now.mode))
            cover(merge, key);
    }
}

static void drop_with_entries(const merger *merge, fp_candidate *entry)
{
    size_t position = 0;
    for (fp_candidate *inside;
         (inside = fp_selection_next_under(merge->selection, entry->change.key, &position));)
        fp_revision_drop(merge->revision, inside);
    fp_revision_drop(merge->revision, entry);
}

static void hide_with_entries(const merger *merge, fp_candidate *entry)
{
    size_t position = 0;
    for (fp_candidate *inside;
         (inside = fp_selection_next_under(merge->selection, entry->change.key, &position));)
        inside->change.flags |= FP_HIDDEN;
    entry->change.flags |= FP_HIDDEN;
}

/* A conflict that no markers can show. Unless a side is favoured, it stays one. */
static void choose_side(const merger *merge, fp_candidate *entry, const fp_version *now)
{
    const char *key = entry->change.key;
    if (!entry->chosen && !entry->holds_chosen)
        return;
    if (merge->favour == FP_FAVOUR_NEITHER) {
        fp_findings_add(merge->report->conflicts, key, fp_conflict_reason(&entry->change, now));
    } else if (merge->favour == FP_FAVOUR_THEIRS) {
        fp_findings_add(merge->report->merged, key, "took the host's");
        drop_with_entries(merge, entry);
    } else {
        fp_findings_add(merge->report->merged, key, "kept the sandbox's");
        rebase(merge, entry, now);
        cover(merge, key);
    }
}

static mode_t merge_modes(const merger *merge, const fp_change *change, mode_t theirs)
{
    if (change->flags & FP_DOUBT || (change->base.mode ^ theirs) & S_IFMT)
        return merge->favour == FP_FAVOUR_THEIRS ? theirs : change->mode;
    mode_t flipped = (change->mode ^ change->base.mode) & ACCESSPERMS;
    return (theirs & ~flipped) | (change->mode & flipped);
}

/* The host may have changed those bits while the command ran, or the command may have. */
static bool modes_are_disputed(const fp_change *change, mode_t theirs, mode_t bits)
{
    return change->flags & FP_DOUBT && (change->mode ^ theirs) & bits;
}

/* Both sides have the folder. */
static void merge_folder_modes(const merger *merge, fp_candidate *entry, const fp_version *now)
{
    const fp_change *change = &entry->change;
    bool was_there = S_ISDIR(change->base.mode);
    if (was_there && modes_are_disputed(change, now->mode, ACCESSPERMS)) {
        if (!entry->chosen)
            return;
        if (merge->favour == FP_FAVOUR_NEITHER) {
            fp_findings_add(merge->report->conflicts, change->key, fp_conflict_reason(change, now));
            return;
        }
    }
    mode_t mode = was_there ? merge_modes(merge, change, now->mode) : now->mode;
    fp_revision_drop(merge->revision, entry);
    if ((mode ^ now->mode) & ACCESSPERMS)
        fp_revision_set_content(merge->revision, entry, &(fp_state_of_entry){ { mode } });
}

static void merge_folder(const merger *merge, fp_candidate *entry, const fp_version *now,
                         unsigned below)
{
    fp_change *change = &entry->change;
    bool was_there = S_ISDIR(change->base.mode);
    if (S_ISDIR(now->mode)) {
        merge_folder_modes(merge, entry, now);
    } else if (was_there && !(below & HOLDS_OURS)) {
        fp_revision_drop(merge->revision, entry);
    } else if (!now->mode) {
        rebase(merge, entry, now);
    } else if (fp_selection_hides(merge->selection, change->key)) {
        hide_with_entries(merge, entry);
    } else if (!fp_host_is_unchanged(merge->files, change, now)) {
        choose_side(merge, entry, now);
    }
}

static bool host_has_more(const merger *merge, const char *folder)
{
    g_autoptr(DIR) listing =
        fp_open_listing(merge->files->roots[fp_key_tree(folder)], fp_key_path(folder));
    for (const struct dirent *found; listing && (found = fp_next_entry(listing));) {
        g_autofree char *key = fp_key_join(folder, found->d_name);
        if (!is_change(fp_selection_find(merge->selection, key)))
            return true;
    }
    return false;
}

static bool lies_under_file(const merger *merge, const fp_candidate *entry)
{
    while (entry && !entry->change.mode)
        entry = fp_selection_parent(merge->selection, entry);
    return entry && !S_ISDIR(entry->change.mode);
}

/* The host has a folder where the sandbox has a file, or nothing. */
static unsigned merge_over_folder(const merger *merge, fp_candidate *entry, const fp_version *now,
                                  unsigned below)
{
    const fp_change *change = &entry->change;
    if (S_ISDIR(change->base.mode) && !(below & HOLDS_THEIRS) && !host_has_more(merge, change->key))
        rebase(merge, entry, now);
    else if (change->mode)
        choose_side(merge, entry, now);
    else if (lies_under_file(merge, entry))
        return HOLDS_THEIRS;
    else
        fp_revision_drop(merge->revision, entry);
    return 0;
}

/* Closes `fd`. */
static GString *read_side(int fd)
{
    fp_autoclose int content = fd;
    return fp_content_read(content, LARGEST_MERGED);
}

static GString *merge_bytes(const merger *merge, const fp_change *change, const GString *theirs,
                            bool *clean)
{
    bool has_base = S_ISREG(change->base.mode) && !(change->flags & FP_DOUBT);
    g_autoptr(GString) base =
        has_base ? read_side(fp_change_open_base(merge->files, change)) : NULL;
    g_autoptr(GString) ours = read_side(fp_change_open(change));
    if (!ours || g_string_equal(ours, theirs) || (base && g_string_equal(base, theirs)))
        return g_steal_pointer(&ours);
    if (base && g_string_equal(base, ours))
        return g_string_new_len(theirs->str, (gssize)theirs->len);
    if (!fp_is_text(ours) || !fp_is_text(theirs) || (base && !fp_is_text(base)) ||
        fp_key_in_git(change->key))
        return NULL;
    return fp_merge_text(base, ours, theirs, merge->favour, clean);
}

static bool merge_contents(const merger *merge, fp_candidate *entry, const fp_version *now)
{
    fp_change *change = &entry->change;
    /* Neither markers nor a diff would show who may read and write. */
    if (!S_ISREG(change->mode) || !S_ISREG(now->mode) ||
        (merge->favour == FP_FAVOUR_NEITHER && modes_are_disputed(change, now->mode, DEFFILEMODE)))
        return false;
    bool clean = true;
    g_autoptr(GString) theirs =
        read_side(fp_files_open_content(merge->files, FP_ON_HOST, change->key));
    g_autoptr(GString) merged = theirs ? merge_bytes(merge, change, theirs, &clean) : NULL;
    if (!merged)
        return false;
    mode_t mode = merge_modes(merge, change, now->mode);
    if (clean)
        fp_findings_add(merge->report->merged, change->key, "merged");
    else
        change->flags |= FP_MARKED;
    fp_revision_set_base(merge->revision, entry, &(fp_state_of_entry){ *now, theirs });
    fp_revision_set_content(merge->revision, entry, &(fp_state_of_entry){ { mode }, merged });
    if (fp_host_has_result(merge->files, change, now))
        fp_revision_drop(merge->revision, entry);
    return true;
}

static void resolve_old_markers(const merger *merge, fp_candidate *entry)
{
    fp_change *change = &entry->change;
    bool resolves = merge->favour != FP_FAVOUR_NEITHER && fp_change_is_unresolved(change);
    g_autoptr(GString) text = resolves ? read_side(fp_change_open(change)) : NULL;
    if (!text)
        return;
    fp_resolve_markers(text, merge->favour);
    fp_revision_set_content(merge->revision, entry, &(fp_state_of_entry){ { change->mode }, text });
    fp_findings_add(merge->report->merged, change->key, "resolved");
}

static void merge_file(const merger *merge, fp_candidate *entry, const fp_version *now)
{
    fp_change *change = &entry->change;
    resolve_old_markers(merge, entry);
    if ((!now->mode && !change->mode) || fp_host_has_result(merge->files, change, now) ||
        (S_ISREG(now->mode) && fp_key_is_git_object(change->key)))
        fp_revision_drop(merge->revision, entry);
    else if (!now->mode && !fp_has_content(change->base.mode) && !(change->flags & FP_DOUBT))
        rebase(merge, entry, now);
    else if (fp_host_is_unchanged(merge->files, change, now))
        ;
    else if (now->mode && fp_selection_hides(merge->selection, change->key))
        change->flags |= FP_HIDDEN;
    else if (!merge_contents(merge, entry, now))
        choose_side(merge, entry, now);
    if (fp_change_is_unresolved(change))
        fp_findings_add(merge->report->conflicts, change->key, "has conflict markers");
    else
        change->flags &= ~FP_MARKED;
}

/* Returns what its folder is to know. */
static unsigned merge_entry(const merger *merge, fp_candidate *entry, unsigned below)
{
    const fp_change *change = &entry->change;
    fp_version now;
    unsigned above = 0;
    if (change->flags & FP_HIDDEN || fp_files_host_version(merge->files, change->key, &now) < 0)
        ;
    else if (S_ISDIR(change->mode))
        merge_folder(merge, entry, &now, below);
    else if (!is_change(entry))
        fp_revision_drop(merge->revision, entry);
    else if (S_ISDIR(now.mode))
        above = merge_over_folder(merge, entry, &now, below);
    else if (entry->chosen)
        merge_file(merge, entry, &now);
    bool stays = change->mode && (is_change(entry) || below & HOLDS_OURS);
    return above | (stays ? HOLDS_OURS : 0);
}

int fp_merge_host(fp_revision *revision, const char *sandbox, fp_favour favour,
                  const fp_merge_report *report, fp_error *err)
{
    if (fp_reconcile_git(revision, &(fp_reconciliation){ sandbox, false, report->diverted }, err) <
        0)
        return -1;
    const fp_selection *selection = revision->selection;
    merger merge = { revision, selection, selection->files, favour, report };
    g_autofree unsigned *below = g_new0(unsigned, selection->all->len + 1);
    for (size_t i = selection->all->len; i-- > 0;) {
        fp_candidate *entry = fp_selection_at(selection, i);
        const fp_candidate *parent = fp_selection_parent(selection, entry);
        unsigned found = merge_entry(&merge, entry, below[i]);
        if (parent)
            below[parent - fp_selection_at(selection, 0)] |= found;
    }
    fp_findings_sort(report->merged);
    fp_findings_sort(report->conflicts);
    if (fp_revision_finish(revision, err) < 0)
        return -1;
    return selection->files->frozen ? fp_refreeze(revision, err) : 0;
}
