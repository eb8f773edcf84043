#include "view/system/plan.h"

#include <stdatomic.h>
#include <string.h>

#include "base/files.h"
#include "base/listing.h"
#include "view/stamp.h"

typedef struct {
    fp_stamp stamp;
    fp_dependence dependence;
} witness;

struct fp_system_view {
    GArray *entries;
    GHashTable *witnesses; /* by path */
    bool rests_on_fresh_file;
    _Atomic int64_t *loosely_checked_at; /* a pointer, as checking leaves the view const */
};

static void clear_entry(void *element)
{
    fp_view_entry *entry = element;
    g_free(entry->path);
    g_free(entry->source);
}

static GArray *new_entries(void)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(fp_view_entry));
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

fp_system_view *fp_plan_new(void)
{
    fp_system_view *view = g_new0(fp_system_view, 1);
    view->entries = new_entries();
    view->witnesses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    view->loosely_checked_at = g_malloc(sizeof *view->loosely_checked_at);
    atomic_init(view->loosely_checked_at, fp_clock_now(CLOCK_MONOTONIC_COARSE));
    return view;
}

void fp_system_view_free(fp_system_view *view)
{
    if (!view)
        return;
    g_array_unref(view->entries);
    g_hash_table_unref(view->witnesses);
    g_free((void *)view->loosely_checked_at);
    g_free(view);
}

const GArray *fp_system_view_entries(const fp_system_view *view)
{
    return view->entries;
}

void fp_plan_add(fp_system_view *view, fp_view_kind kind, const char *path, const char *source)
{
    fp_view_entry entry = { kind, g_strdup(path), g_strdup(source ? source : "") };
    g_array_append_val(view->entries, entry);
}

void fp_plan_share(fp_system_view *view, const char *path, bool as_owner)
{
    fp_view_entry entry = { FP_VIEW_SHARE, g_strdup(path), g_strdup(path), as_owner };
    fp_plan_depend(view, path, FP_DEPENDS_ON_IDENTITY);
    g_array_append_val(view->entries, entry);
}

/* A slash sorts first, so that what a folder holds follows it directly. */
static int compare_entries(const void *left, const void *right)
{
    const fp_view_entry *a = left, *b = right;
    const unsigned char *x = (const void *)a->path, *y = (const void *)b->path;
    for (; *x && *x == *y; x++, y++)
        continue;
    if (*x == *y)
        return (a->kind == FP_VIEW_CONCEAL) - (b->kind == FP_VIEW_CONCEAL);
    return (*x == '/' ? 1 : 2 * *x) - (*y == '/' ? 1 : 2 * *y);
}

static bool is_mount(const fp_view_entry *entry)
{
    return entry->kind == FP_VIEW_SYSTEM || entry->kind == FP_VIEW_SHARE;
}

void fp_plan_finish(fp_system_view *view, char **wanted)
{
    g_autoptr(GArray) all = view->entries;
    g_array_sort(all, compare_entries);
    view->entries = new_entries();
    fp_view_entry leaf = { 0 }, concealed = { 0 };
    for (size_t i = 0; i < all->len; i++) {
        fp_view_entry *entry = &g_array_index(all, fp_view_entry, i);
        bool covered = leaf.path && fp_path_within(entry->path, leaf.path);
        if (entry->kind == FP_VIEW_CONCEAL) {
            if (!covered || !is_mount(&leaf) ||
                (wanted && g_strv_contains((const char *const *)wanted, entry->path)) ||
                (concealed.path && fp_path_within(entry->path, concealed.path)))
                continue;
            concealed = *entry;
        } else if (covered) {
            continue;
        } else if (entry->kind != FP_VIEW_FOLDER) {
            leaf = *entry;
        }
        g_array_append_val(view->entries, *entry);
        *entry = (fp_view_entry){ 0 };
    }
}

void fp_plan_depend(fp_system_view *view, const char *path, fp_dependence dependence)
{
    witness *known = g_hash_table_lookup(view->witnesses, path);
    if (!known) {
        known = g_new(witness, 1);
        *known = (witness){ fp_stamp_at(path), dependence };
        g_hash_table_insert(view->witnesses, g_strdup(path), known);
    }
    if (known->dependence != dependence)
        known->dependence = FP_DEPENDS_ON_CONTENT;
    if (dependence != FP_DEPENDS_ON_IDENTITY && fp_stamp_is_fresh(known->stamp))
        view->rests_on_fresh_file = true;
}

bool fp_system_view_is_current(const fp_system_view *view)
{
    int64_t now = fp_clock_now(CLOCK_MONOTONIC_COARSE);
    bool thorough = now - atomic_load(view->loosely_checked_at) >= FP_NS_PER_SECOND;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, view->witnesses);
    for (void *path, *value; g_hash_table_iter_next(&iter, &path, &value);) {
        const witness *known = value;
        if (known->dependence == FP_DEPENDS_LOOSELY && !thorough)
            continue;
        fp_stamp stamp = fp_stamp_at(path);
        if (known->dependence == FP_DEPENDS_ON_IDENTITY ? !fp_stamp_same_file(stamp, known->stamp)
                                                        : !fp_stamp_equal(stamp, known->stamp))
            return false;
    }
    if (thorough)
        atomic_store(view->loosely_checked_at, now);
    return !view->rests_on_fresh_file;
}

GStrv fp_plan_list(const char *folder)
{
    GPtrArray *names = fp_sorted_names(opendir(folder));
    return names ? (GStrv)g_ptr_array_free(names, FALSE) : g_new0(char *, 1);
}
