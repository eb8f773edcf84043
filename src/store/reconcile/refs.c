#include "store/reconcile/refs.h"

#include <string.h>

#include "git/refs.h"
#include "store/reconcile/heads.h"

/* Each value is NULL where there is no such ref. */
typedef struct {
    const char *name;
    fp_sides loose, log;
    char *base, *ours, *theirs;
    bool base_known;
} ref;

static void clear_ref(ref *one)
{
    fp_sides_clear(&one->loose);
    fp_sides_clear(&one->log);
    g_free(one->base);
    g_free(one->ours);
    g_free(one->theirs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ref, clear_ref)

static char *value_in(const GString *loose, GHashTable *packed, const char *name)
{
    return loose ? fp_git_ref_value(loose)
                 : g_strdup(packed ? g_hash_table_lookup(packed, name) : NULL);
}

char *fp_refs_value(const fp_refs *refs, const char *name)
{
    if (g_hash_table_contains(refs->moved, name))
        return g_strdup(g_hash_table_lookup(refs->moved, name));
    g_autofree char *key = fp_key_join(refs->folder, name);
    g_autoptr(GString) loose =
        fp_files_read(refs->revision->selection->files, FP_ON_HOST, key, 4096);
    return value_in(loose, refs->in_theirs, name);
}

/* Whether the host has not packed its refs again since the sandbox wrote this one. */
static bool packed_before(const fp_refs *refs, const fp_candidate *loose)
{
    struct stat st;
    fp_autoclose int fd = loose ? fp_change_open(&loose->change) : -1;
    return fstat(fd, &st) == 0 && refs->packed.host.ctime_ns <= fp_version_of(&st).mtime_ns;
}

static ref read_ref(const fp_refs *refs, const char *name)
{
    g_autofree char *log = fp_key_join("logs", name);
    ref one = { name, fp_sides_read(refs->revision, refs->folder, name),
                fp_sides_read(refs->revision, refs->folder, log) };
    one.theirs = value_in(one.loose.theirs, refs->in_theirs, name);
    one.ours = value_in(one.loose.ours, refs->in_ours, name);
    one.base = value_in(one.loose.base, refs->in_base ? refs->in_base : refs->in_theirs, name);
    one.base_known = !one.loose.entry || one.loose.base_known;
    if (!one.loose.base && refs->packed.entry)
        one.base_known &= refs->packed.base_known;
    else if (!one.loose.base && one.base && !refs->in_base)
        one.base_known &= packed_before(refs, one.loose.entry);
    return one;
}

static bool log_shows_host_was_seen(const ref *one)
{
    g_autofree char *tip = fp_git_reflog_tip(one->log.theirs);
    return tip && g_strcmp0(tip, one->theirs) == 0 &&
           fp_git_reflog_reaches(one->log.ours, one->log.theirs);
}

/* Git cannot have both `a` and `a/b`. Among loose refs the plan finds that. */
static bool clashes_with_packed(const fp_refs *refs, const char *name)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs->in_theirs);
    for (void *other; g_hash_table_iter_next(&each, &other, NULL);)
        if (fp_path_within(name, other) != fp_path_within(other, name) &&
            (!refs->in_ours || g_hash_table_contains(refs->in_ours, other) ||
             !g_hash_table_contains(refs->in_base, other)))
            return true;
    return false;
}

static void set_ref(fp_refs *refs, const fp_sides *loose, const char *name, const char *value)
{
    g_autoptr(GString) text = value ? g_string_append_c(g_string_new(value), '\n') : NULL;
    const char *packed = g_hash_table_lookup(refs->in_theirs, name);
    g_hash_table_insert(refs->moved, g_strdup(name), g_strdup(value));
    if (refs->tables.list.key)
        return;
    fp_sides_write(refs->revision, loose, text);
    if (packed && !value)
        g_hash_table_add(refs->unpacked, g_strdup(name));
    if (!packed || !value || loose->host.mode)
        return;
    /* The packed value is the base, although no file holds it. */
    g_autoptr(GString) base = g_string_append_c(g_string_new(packed), '\n');
    fp_revision_set_base(refs->revision, fp_revision_entry(refs->revision, loose->key),
                         &(fp_state_of_entry){ .text = base });
}

static char *diverted_name(const fp_refs *refs, const char *name, unsigned attempt)
{
    const char *kind = g_str_has_prefix(name, "refs/tags/") ? "tags" : "heads";
    g_autofree char *number = attempt > 1 ? g_strdup_printf("-%u", attempt) : g_strdup("");
    g_autofree char *blocked = g_strdup_printf("refs/%s/forkpen", kind);
    g_autofree char *blocking = fp_refs_value(refs, blocked);
    char *chosen =
        g_strdup_printf("%s%c%s%s", blocked, blocking ? '-' : '/', refs->how->sandbox, number);
    return fp_git_ref_name_is_valid(chosen) ? chosen : g_strdelimit(chosen, ".", '-');
}

void fp_refs_divert(fp_refs *refs, const char *name, const char *value)
{
    for (unsigned attempt = 1;; attempt++) {
        g_autofree char *other = diverted_name(refs, name, attempt);
        g_autofree char *taken = fp_refs_value(refs, other);
        g_auto(fp_sides) loose = fp_sides_read(refs->revision, refs->folder, other);
        if (g_strcmp0(taken, value) != 0) {
            if (taken || loose.host.mode || loose.entry)
                continue;
            set_ref(refs, &loose, other, value);
        }
        fp_findings_add(refs->how->diverted, loose.key, name);
        return;
    }
}

static GString *merged_reflog(const fp_sides *log)
{
    GString *merged =
        fp_git_reflog_merge(log->base_known ? log->base : NULL, log->ours, log->theirs);
    if (merged->len == 0 && !log->ours)
        return (GString *)g_string_free(merged, TRUE);
    return merged;
}

void fp_merge_reflog(fp_revision *revision, const fp_sides *log)
{
    g_autoptr(GString) merged = log->entry ? merged_reflog(log) : NULL;
    if (log->entry)
        fp_sides_write(revision, log, merged);
}

/* The stash is a list, which its log holds. Both sides may push and drop. */
static void merge_stash(fp_refs *refs, const ref *one)
{
    g_autoptr(GString) merged = merged_reflog(&one->log);
    g_autofree char *tip = fp_git_reflog_tip(merged);
    fp_sides_write(refs->revision, &one->log, tip ? merged : NULL);
    if (g_strcmp0(tip, one->theirs) == 0)
        fp_sides_yield(refs->revision, &one->loose);
    else
        set_ref(refs, &one->loose, one->name, tip);
}

static void keep_hosts(fp_refs *refs, const ref *one)
{
    fp_sides_yield(refs->revision, &one->loose);
    fp_sides_yield(refs->revision, &one->log);
}

static void part_ways(fp_refs *refs, const ref *one)
{
    g_hash_table_add(refs->diverged, g_strdup(one->name));
    if (!refs->how->sandbox)
        return;
    keep_hosts(refs, one);
    if (one->ours && !fp_git_ref_target(one->ours) && !g_str_has_prefix(one->name, "refs/remotes/"))
        fp_refs_divert(refs, one->name, one->ours);
}

/* A revert has no sandbox, and takes the work tree back along with its branch. */
static bool strands_a_work_tree(const fp_refs *refs, const ref *one)
{
    const char *git_dir = g_hash_table_lookup(refs->checked_out, one->name);
    return git_dir && refs->how->sandbox &&
           fp_head_would_be_stranded(refs->revision, git_dir, one->ours, &one->log);
}

static void merge_ref(fp_refs *refs, const char *name)
{
    g_auto(ref) one = read_ref(refs, name);
    bool has_moved = one.loose.entry || g_strcmp0(one.ours, one.base) != 0;
    if ((one.loose.ours && !one.ours) || (one.loose.theirs && !one.theirs))
        return; /* not a ref, so it is a file like any other */
    if (one.log.entry && g_str_equal(name, "refs/stash")) {
        merge_stash(refs, &one);
    } else if (!has_moved || (!one.loose.entry && !refs->packed.entry) ||
               g_strcmp0(one.ours, one.theirs) == 0 ||
               (one.base_known && g_strcmp0(one.ours, one.base) == 0)) {
        keep_hosts(refs, &one);
    } else if (!((one.base_known && g_strcmp0(one.base, one.theirs) == 0) ||
                 log_shows_host_was_seen(&one)) ||
               (!one.theirs && clashes_with_packed(refs, name)) ||
               strands_a_work_tree(refs, &one)) {
        part_ways(refs, &one);
    } else {
        set_ref(refs, &one.loose, name, one.ours);
        if (one.ours)
            fp_merge_reflog(refs->revision, &one.log);
        else
            fp_sides_write(refs->revision, &one.log, NULL);
    }
}

static void add_changed_files(const fp_refs *refs, const char *under, GHashTable *names)
{
    g_autofree char *top = fp_key_join(refs->folder, under), *folder = fp_key_join(top, "refs");
    size_t position = 0;
    for (const fp_candidate *entry; (entry = fp_next_chosen(refs->revision, folder, &position));)
        if (S_ISREG(entry->change.mode) || S_ISREG(entry->change.base.mode))
            g_hash_table_add(names, (char *)entry->change.key + strlen(top) + 1);
}

static void add_differences(GHashTable *from, GHashTable *other, GHashTable *names)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, from);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        if (g_strcmp0(value, g_hash_table_lookup(other, name)) != 0)
            g_hash_table_add(names, name);
}

/* NULL if the sandbox sees the host's file. */
static GHashTable *packed_in_own_copy(const fp_files *files, const char *key)
{
    fp_change change;
    if (!files->frozen && !fp_files_find(files, key, &change))
        return NULL;
    g_autoptr(GString) text = fp_files_read(files, FP_IN_SANDBOX, key, FP_LARGEST_GIT_FILE);
    return fp_git_packed_refs(text);
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* The sandbox's packing never arrives: a ref that moves is written loose. */
fp_refs *fp_refs_merge(fp_revision *revision, const fp_reconciliation *how, const char *folder)
{
    fp_refs *refs = g_new(fp_refs, 1);
    *refs = (fp_refs){ revision,
                       how,
                       g_strdup(folder),
                       fp_sides_read(revision, folder, "packed-refs"),
                       .checked_out = fp_heads_by_branch(revision->selection->files, folder),
                       .diverged = new_set(),
                       .unpacked = new_set(),
                       .moved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    add_changed_files(refs, "", names);
    add_changed_files(refs, "logs", names);
    refs->in_theirs = fp_git_packed_refs(refs->packed.theirs);
    if (refs->packed.entry) {
        refs->in_base = fp_git_packed_refs(refs->packed.base);
        refs->in_ours = fp_git_packed_refs(refs->packed.ours);
        add_differences(refs->in_base, refs->in_ours, names);
        add_differences(refs->in_ours, refs->in_base, names);
    } else {
        refs->in_base = packed_in_own_copy(revision->selection->files, refs->packed.key);
    }
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    for (const GList *name = sorted; name; name = name->next)
        if (strlen(folder) + strlen(name->data) < FP_LONGEST_KEY / 2 &&
            fp_git_ref_name_is_valid(name->data))
            merge_ref(refs, name->data);
    g_autoptr(GString) packed =
        g_hash_table_size(refs->unpacked) > 0
            ? fp_git_packed_refs_without(refs->packed.theirs, refs->unpacked)
            : NULL;
    fp_sides_write(revision, &refs->packed, packed ? packed : refs->packed.theirs);
    return refs;
}

void fp_refs_free(fp_refs *refs)
{
    GHashTable *tables[] = { refs->in_base,           refs->in_ours,    refs->in_theirs,
                             refs->diverged,          refs->unpacked,   refs->moved,
                             refs->tables.added.logs, refs->checked_out };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_clear_pointer(&tables[i], g_hash_table_unref);
    fp_sides_clear(&refs->packed);
    fp_sides_clear(&refs->tables.list);
    g_free(refs->folder);
    g_free(refs);
}
