#include "store/reconcile/reftables.h"

#include <inttypes.h>
#include <string.h>

#include "git/refs.h"
#include "git/reftable_log.h"

#define FOLDER "reftable"
#define STASH "refs/stash"
#define LIST FOLDER "/tables.list"

enum {
    LARGEST_LIST = 64 << 10
};

typedef struct {
    fp_refs *refs;
    fp_reftable ours, theirs;
    bool ours_is_whole;
    uint64_t parted; /* the last update that both sides have */
} stacks;

static void clear_stacks(stacks *both)
{
    fp_reftable_clear(&both->ours);
    fp_reftable_clear(&both->theirs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stacks, clear_stacks)

static void fail(fp_revision *revision, int errnum)
{
    revision->errnum = revision->errnum ? revision->errnum : errnum;
}

/* False if a table is missing, as the host's are from the sandbox's list once git compacts them. */
static bool read_stack(fp_revision *revision, fp_side side, const char *git_dir,
                       const GString *list, fp_reftable *stack)
{
    bool is_whole = list && list->len <= LARGEST_LIST;
    g_auto(GStrv) names = g_strsplit(is_whole ? list->str : "", "\n", -1);
    for (char **name = names; *name && **name && !revision->errnum; name++) {
        g_autofree char *key = g_strconcat(git_dir, "/" FOLDER "/", *name, NULL);
        g_autoptr(GString) table =
            **name == '.' || strchr(*name, '/')
                ? NULL
                : fp_files_read(revision->selection->files, side, key, FP_LARGEST_GIT_FILE);
        is_whole &= table != NULL;
        if (table && !fp_reftable_add(stack, table))
            fail(revision, EBADMSG);
    }
    return is_whole && stack->last_update > 0;
}

/* A table is named FIRST-LAST-RANDOM.ref, after its updates. 0 makes every difference a dispute. */
static uint64_t last_update_of_base(const fp_sides *list)
{
    const char *text = list->base_known && list->base ? list->base->str : "";
    const char *random = strrchr(text, '-');
    const char *last = random ? memrchr(text, '-', (size_t)(random - text)) : NULL;
    return last ? g_ascii_strtoull(last + 1, NULL, 16) : 0;
}

/* Reads both sides, and then lets go of the sandbox's files. */
static stacks take_stacks(fp_refs *refs, const char *git_dir, const fp_sides *list)
{
    fp_revision *revision = refs->revision;
    stacks both = { refs, fp_reftable_new(), fp_reftable_new(), false, last_update_of_base(list) };
    if (!read_stack(revision, FP_ON_HOST, git_dir, list->theirs, &both.theirs))
        fail(revision, EAGAIN);
    both.ours.hash_size = both.theirs.hash_size;
    both.ours_is_whole = read_stack(revision, FP_IN_SANDBOX, git_dir, list->ours, &both.ours);
    g_autofree char *folder = fp_key_join(git_dir, FOLDER);
    size_t position = 0;
    for (fp_candidate *entry; (entry = fp_next_chosen(revision, folder, &position));)
        fp_revision_drop(revision, entry);
    return both;
}

static const char *value_in(const fp_reftable *side, const char *name)
{
    const fp_reftable_ref *ref = name ? g_hash_table_lookup(side->refs, name) : NULL;
    return ref ? ref->value : NULL;
}

static bool has_moved(const stacks *both, const fp_reftable *side, const char *name)
{
    const fp_reftable_ref *ref = name ? g_hash_table_lookup(side->refs, name) : NULL;
    return ref && ref->update > both->parted;
}

/* Compacting a whole stack leaves no trace of a deletion. */
static bool sandbox_changed(const stacks *both, const char *name)
{
    return g_strcmp0(value_in(&both->ours, name), value_in(&both->theirs, name)) != 0 &&
           (has_moved(both, &both->ours, name) ||
            (both->ours_is_whole && !value_in(&both->ours, name) &&
             !has_moved(both, &both->theirs, name)));
}

static void divert(const stacks *both, const char *name)
{
    const char *value = value_in(&both->ours, name);
    if (value && !fp_git_ref_target(value) && !g_str_has_prefix(name, "refs/remotes/"))
        fp_refs_divert(both->refs, name, value);
}

static GString *merged_log(const stacks *both, const char *name)
{
    fp_reftable_sides sides = { &both->ours, &both->theirs, both->parted, both->ours_is_whole };
    return fp_reftable_log_merge(&sides, name);
}

static void take_log(const stacks *both, const char *name)
{
    g_autoptr(GString) log = merged_log(both, name);
    fp_reftable_log_replace(&both->theirs, name, log, &both->refs->tables.added);
}

/* The stash is a list, which its log holds. Both sides may push and drop. */
static void merge_stash(const stacks *both)
{
    g_autoptr(GString) merged = merged_log(both, STASH);
    g_autoptr(GString) ours = fp_reftable_log_text(&both->ours, STASH);
    g_autoptr(GString) theirs = fp_reftable_log_text(&both->theirs, STASH);
    g_autofree char *tip = fp_git_reflog_tip(merged), *our_tip = fp_git_reflog_tip(ours);
    if (!g_string_equal(merged, theirs)) {
        fp_reftable_log_replace(&both->theirs, STASH, tip ? merged : NULL,
                                &both->refs->tables.added);
        if (g_strcmp0(tip, value_in(&both->theirs, STASH)) != 0)
            g_hash_table_insert(both->refs->moved, g_strdup(STASH), g_strdup(tip));
    }
    if (sandbox_changed(both, STASH) && g_strcmp0(our_tip, value_in(&both->ours, STASH)) != 0)
        g_hash_table_add(both->refs->diverged, g_strdup(STASH));
}

static void take(const stacks *both, const char *name)
{
    const char *value = value_in(&both->ours, name), *target = fp_git_ref_target(value);
    if (target && !fp_git_ref_name_is_valid(target))
        return;
    g_hash_table_insert(both->refs->moved, g_strdup(name), g_strdup(value));
    if (value)
        take_log(both, name);
    else
        fp_reftable_log_replace(&both->theirs, name, NULL, &both->refs->tables.added);
}

/* The folders that the host's refs lie in. */
static GHashTable *folders_of(GHashTable *values)
{
    GHashTable *folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, values);
    for (const char *name; g_hash_table_iter_next(&each, (void **)&name, NULL);)
        for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
            g_hash_table_add(folders, g_strndup(name, (size_t)(slash - name)));
    return folders;
}

/* Git cannot have both `a` and `a/b`. */
static bool clashes(GHashTable *values, GHashTable *folders, const char *name)
{
    g_autofree char *above = g_strdup(name);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(values, above))
            return true;
    }
    return g_hash_table_contains(folders, name);
}

/* Whether the host has since switched to a branch that the sandbox is not on. */
static bool host_alone_is_on(const stacks *both, const char *name)
{
    return has_moved(both, &both->theirs, "HEAD") &&
           g_strcmp0(name, fp_git_ref_target(value_in(&both->theirs, "HEAD"))) == 0 &&
           g_strcmp0(name, fp_git_ref_target(value_in(&both->ours, "HEAD"))) != 0;
}

/* Others are diverted last, so that they take no name that the sandbox has used. */
static void merge_shared_refs(const stacks *both, const GList *changed)
{
    fp_refs *refs = both->refs;
    g_autoptr(GHashTable) folders = folders_of(refs->in_theirs);
    for (const GList *each = changed; each; each = each->next) {
        const char *name = each->data;
        if (!fp_git_ref_name_is_valid(name) || g_str_equal(name, STASH))
            continue;
        if (has_moved(both, &both->theirs, name) || clashes(refs->in_theirs, folders, name) ||
            host_alone_is_on(both, name))
            g_hash_table_add(refs->diverged, g_strdup(name));
        else
            take(both, name);
    }
    merge_stash(both);
    for (const GList *each = changed; each; each = each->next)
        if (g_hash_table_contains(refs->diverged, each->data))
            divert(both, each->data);
}

static bool host_stood_still(const stacks *both)
{
    const char *ours = fp_git_ref_target(value_in(&both->ours, "HEAD"));
    const char *theirs = fp_git_ref_target(value_in(&both->theirs, "HEAD"));
    return !has_moved(both, &both->theirs, "HEAD") && !has_moved(both, &both->theirs, theirs) &&
           !has_moved(both, &both->theirs, ours) &&
           !(ours && g_hash_table_contains(both->refs->diverged, ours));
}

/* Those in capitals, such as CHERRY_PICK_HEAD, go with HEAD. */
static bool merge_head(const stacks *both, const GList *changed)
{
    bool is_taken = host_stood_still(both);
    for (const GList *each = changed; is_taken && each; each = each->next) {
        const char *name = each->data;
        if (*name && !name[strspn(name, G_CSET_A_2_Z "_")] &&
            (value_in(&both->ours, name) || !g_str_equal(name, "HEAD")))
            take(both, name);
    }
    if (is_taken && !sandbox_changed(both, "HEAD"))
        take_log(both, "HEAD");
    if (!is_taken && sandbox_changed(both, "HEAD"))
        divert(both, "HEAD");
    return is_taken;
}

/* Sorted. */
static GList *changed_names(const stacks *both)
{
    GList *changed = NULL;
    const fp_reftable *const sides[] = { &both->ours, &both->theirs };
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, sides[i]->refs);
        for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
            if ((i == 0 || !g_hash_table_contains(both->ours.refs, name)) &&
                sandbox_changed(both, name))
                changed = g_list_prepend(changed, name);
    }
    return g_list_sort(changed, (GCompareFunc)strcmp);
}

static void note_value(void *name, void *ref, void *values)
{
    if (((fp_reftable_ref *)ref)->value)
        g_hash_table_insert(values, g_strdup(name), g_strdup(((fp_reftable_ref *)ref)->value));
}

/* The repository's own stack, which also holds its main work tree's HEAD. Takes over `list`. */
static bool merge_main_stack(fp_refs *refs, fp_sides list)
{
    g_auto(stacks) both = take_stacks(refs, refs->folder, &list);
    refs->tables.list = list;
    uint64_t update = both.theirs.last_update + 1;
    g_clear_pointer(&refs->tables.added.logs, g_hash_table_unref);
    refs->tables.added =
        (fp_reftable_changes){ fp_reftable_logs_new(), update, update, both.theirs.hash_size };
    g_hash_table_foreach(both.theirs.refs, note_value, refs->in_theirs);
    g_autoptr(GList) changed = changed_names(&both);
    merge_shared_refs(&both, changed);
    return merge_head(&both, changed);
}

/* A linked work tree's stack holds only what goes with its HEAD, which the host has moved. */
static void yield_linked_stack(fp_refs *refs, const char *git_dir, const fp_sides *list)
{
    g_auto(stacks) both = take_stacks(refs, git_dir, list);
    if (!sandbox_changed(&both, "HEAD"))
        return;
    if (!refs->tables.list.key)
        merge_main_stack(refs, fp_sides_read(refs->revision, refs->folder, LIST));
    divert(&both, "HEAD");
}

bool fp_reftables_merge(fp_refs *refs, const char *git_dir)
{
    g_auto(fp_sides) list = fp_sides_read(refs->revision, git_dir, LIST);
    if (!refs->how->sandbox || !list.entry || !list.theirs ||
        (list.base_known && fp_same_text(list.base, list.theirs)))
        return true;
    if (!g_str_equal(git_dir, refs->folder)) {
        yield_linked_stack(refs, git_dir, &list);
        return false;
    }
    fp_sides taken = list;
    list = (fp_sides){ 0 };
    return merge_main_stack(refs, taken);
}

void fp_reftables_finish(fp_refs *refs)
{
    fp_revision *revision = refs->revision;
    const fp_reftable_changes *added = &refs->tables.added;
    if (!refs->tables.list.key || revision->errnum)
        return;
    if (g_hash_table_size(refs->moved) == 0 && g_hash_table_size(added->logs) == 0) {
        fp_sides_yield(revision, &refs->tables.list);
        return;
    }
    g_autoptr(GString) table = fp_reftable_write(refs->moved, added);
    if (!table) {
        fail(revision, EFBIG);
        return;
    }
    g_autofree char *path =
        g_strdup_printf(FOLDER "/0x%012" PRIx64 "-0x%012" PRIx64 "-%08x.ref", added->first_update,
                        added->last_update, g_random_int());
    g_autoptr(GString) list = g_string_new(refs->tables.list.theirs->str);
    g_string_append_printf(list, "%s\n", path + sizeof FOLDER);
    g_auto(fp_sides) file = fp_sides_read(revision, refs->folder, path);
    fp_sides_write(revision, &file, table);
    fp_sides_write(revision, &refs->tables.list, list);
}
