#include "store/apply/plan.h"

#include <string.h>

#include "store/review/conflict.h"

/* At no moment does a ref name an object that is missing. */
enum {
    OPEN_FOLDERS,
    CLEAR_WAY, /* deepest first */
    FOLDERS,
    OBJECTS,
    FILES,
    REFS,
    REMOVALS,      /* deepest first */
    CLOSE_FOLDERS, /* deepest first */
};

typedef struct {
    const fp_selection *selection;
    GArray *operations;
    GArray *conflicts;
    GHashTable *removed;  /* keys */
    GHashTable *prepared; /* candidates for folders that can be written in */
    GHashTable *closed;   /* candidates for folders, to the mode that they end with */
} planner;

static void add(planner *plan, const fp_change *change, int phase, fp_move move)
{
    fp_operation operation = { move, change->key, change, phase };
    g_array_append_val(plan->operations, operation);
}

static void conflict(planner *plan, const fp_change *change, const fp_version *now)
{
    fp_findings_add(plan->conflicts, change->key, fp_conflict_reason(change, now));
}

static bool is_unchanged(const planner *plan, const fp_change *change, const fp_version *now)
{
    return fp_host_is_unchanged(plan->selection->files, change, now);
}

static void plan_new_folder(planner *plan, const fp_candidate *folder, const fp_version *now);

/* Makes sure that the folder above `entry` will be there, and writable for the moment. */
static void prepare_parent(planner *plan, const fp_candidate *entry)
{
    const fp_candidate *parent = fp_selection_parent(plan->selection, entry);
    fp_version now;
    if (!parent || !g_hash_table_add(plan->prepared, (void *)parent) ||
        fp_files_host_version(plan->selection->files, parent->change.key, &now) < 0)
        return;
    if (!now.mode && S_ISDIR(parent->change.mode)) {
        plan_new_folder(plan, parent, &now);
    } else if (!S_ISDIR(now.mode)) {
        fp_findings_add(plan->conflicts, parent->change.key, "no longer a folder on the host");
    } else if (!(now.mode & S_IWUSR)) {
        add(plan, &parent->change, OPEN_FOLDERS,
            (fp_move){ FP_CHMOD, now.mode | S_IWUSR, .expected = now });
        if (!g_hash_table_contains(plan->closed, parent))
            g_hash_table_insert(plan->closed, (void *)parent, GUINT_TO_POINTER(now.mode));
    }
}

static void plan_new_folder(planner *plan, const fp_candidate *folder, const fp_version *now)
{
    mode_t mode = fp_change_result(&folder->change);
    g_hash_table_add(plan->prepared, (void *)folder);
    prepare_parent(plan, folder);
    add(plan, &folder->change, FOLDERS,
        (fp_move){ now->mode ? FP_REPLACE : FP_ADD, mode | S_IRWXU, .expected = *now });
    if ((mode & S_IRWXU) != S_IRWXU)
        g_hash_table_insert(plan->closed, (void *)folder, GUINT_TO_POINTER(mode));
}

static void plan_folder(planner *plan, const fp_candidate *folder, const fp_version *now)
{
    const fp_change *change = &folder->change;
    if (S_ISDIR(change->base.mode)) {
        if (S_ISDIR(now->mode) && ((now->mode ^ change->mode) & ACCESSPERMS) == 0)
            return;
        if (now->mode != change->base.mode || change->flags & FP_DOUBT)
            conflict(plan, change, now);
        else
            g_hash_table_insert(plan->closed, (void *)folder, GUINT_TO_POINTER(change->mode));
    } else if (!now->mode || (!S_ISDIR(now->mode) && is_unchanged(plan, change, now))) {
        plan_new_folder(plan, folder, now);
    } else if (!S_ISDIR(now->mode)) {
        g_hash_table_add(plan->prepared, (void *)folder);
        conflict(plan, change, now);
    }
}

static int phase_of_file(const char *key)
{
    if (!fp_key_in_git(key))
        return FILES;
    if (strstr(key, "/objects/"))
        return OBJECTS;
    bool is_ref = strstr(key, "/refs/") || strstr(key, "/reftable/") ||
                  g_str_has_suffix(key, "HEAD") || g_str_has_suffix(key, "/packed-refs");
    return is_ref ? REFS : FILES;
}

static bool is_locked_by_git(const planner *plan, const char *key)
{
    g_autofree char *lock = fp_key_in_git(key) ? g_strconcat(key, ".lock", NULL) : NULL;
    return lock && fp_files_mode(plan->selection->files, FP_ON_HOST, lock);
}

static void plan_file(planner *plan, const fp_candidate *file, const fp_version *now)
{
    const fp_change *change = &file->change;
    bool is_object = fp_key_is_git_object(change->key);
    if (S_ISREG(now->mode) && is_object)
        return;
    if (fp_host_has_result(plan->selection->files, change, now))
        return;
    bool free_to_write = S_ISDIR(change->base.mode) ? !now->mode || S_ISDIR(now->mode)
                                                    : is_unchanged(plan, change, now);
    if (is_locked_by_git(plan, change->key)) {
        fp_findings_add(plan->conflicts, change->key, "git on the host has locked it");
    } else if (fp_change_is_unresolved(change)) {
        fp_findings_add(plan->conflicts, change->key, "still has the conflict markers of a sync");
    } else if (free_to_write || (is_object && !now->mode)) {
        prepare_parent(plan, file);
        add(plan, change, phase_of_file(change->key),
            (fp_move){ now->mode ? FP_REPLACE : FP_ADD, fp_change_result(change),
                       .expected = *now });
    } else {
        conflict(plan, change, now);
    }
}

static bool is_in_the_way(const planner *plan, const fp_candidate *entry)
{
    while (entry && !fp_change_result(&entry->change))
        entry = fp_selection_parent(plan->selection, entry);
    return entry && !S_ISDIR(entry->change.mode);
}

static void add_removal(planner *plan, const fp_candidate *entry, const fp_version *now)
{
    prepare_parent(plan, entry);
    g_hash_table_add(plan->removed, (char *)entry->change.key);
    add(plan, &entry->change, is_in_the_way(plan, entry) ? CLEAR_WAY : REMOVALS,
        (fp_move){ FP_REMOVE, 0, .expected = *now });
}

/* Folders wait until it is known what goes from them. */
static void plan_removal(planner *plan, const fp_candidate *entry, const fp_version *now)
{
    const fp_change *change = &entry->change;
    if (!now->mode || (S_ISDIR(now->mode) && S_ISDIR(change->base.mode)))
        return;
    if (is_unchanged(plan, change, now) ||
        (S_ISREG(now->mode) && !(change->flags & FP_DOUBT) && fp_key_is_git_object(change->key)))
        add_removal(plan, entry, now);
    else
        conflict(plan, change, now);
}

static bool will_be_empty(const planner *plan, const char *key)
{
    int root = plan->selection->files->roots[fp_key_tree(key)];
    g_autoptr(DIR) listing = fp_open_listing(root, fp_key_path(key));
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autofree char *inside = fp_key_join(key, entry->d_name);
        if (!g_hash_table_contains(plan->removed, inside))
            return false;
    }
    return listing != NULL;
}

/* A folder that the sandbox removed stays for what the host added or hid in it. */
static void plan_old_folder(planner *plan, const fp_candidate *folder, const fp_version *now)
{
    bool replaced = fp_change_result(&folder->change);
    if (!will_be_empty(plan, folder->change.key)) {
        if (replaced)
            fp_findings_add(plan->conflicts, folder->change.key,
                            "a folder on the host that holds new, hidden or git-ignored files");
        return;
    }
    g_hash_table_remove(plan->closed, folder);
    if (!(now->mode & S_IWUSR) && g_hash_table_add(plan->prepared, (void *)folder))
        add(plan, &folder->change, OPEN_FOLDERS,
            (fp_move){ FP_CHMOD, now->mode | S_IWUSR, .expected = *now });
    if (!replaced)
        add_removal(plan, folder, now);
}

static int plan_entry(planner *plan, const fp_candidate *entry, bool old_folders, fp_error *err)
{
    const fp_change *change = &entry->change;
    fp_version now;
    if (!entry->chosen || change->flags & FP_SAME ||
        (old_folders && (!S_ISDIR(change->base.mode) || S_ISDIR(change->mode))))
        return 0;
    if (fp_files_host_version(plan->selection->files, change->key, &now) < 0)
        return fp_fail_errno(err, "look at %s in the project", fp_key_path(change->key));
    if (old_folders) {
        if (S_ISDIR(now.mode))
            plan_old_folder(plan, entry, &now);
    } else if (S_ISDIR(change->mode)) {
        plan_folder(plan, entry, &now);
    } else if (fp_has_content(change->mode)) {
        plan_file(plan, entry, &now);
    } else {
        plan_removal(plan, entry, &now);
    }
    return 0;
}

static void plan_closing(void *candidate, void *mode, void *context)
{
    add(context, &((fp_candidate *)candidate)->change, CLOSE_FOLDERS,
        (fp_move){ FP_CHMOD, GPOINTER_TO_UINT(mode) });
}

static int compare_operations(const void *left, const void *right)
{
    const fp_operation *a = left, *b = right;
    if (a->phase != b->phase)
        return a->phase - b->phase;
    bool deepest_first = a->phase == CLEAR_WAY || a->phase >= REMOVALS;
    return deepest_first ? strcmp(b->key, a->key) : strcmp(a->key, b->key);
}

/* A change of mode is undone to the mode that the folder has just before it. */
static void fill_in_old_modes(const planner *plan)
{
    g_autoptr(GHashTable) modes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < plan->operations->len; i++) {
        fp_operation *operation = &g_array_index(plan->operations, fp_operation, i);
        mode_t earlier = GPOINTER_TO_UINT(g_hash_table_lookup(modes, operation->change));
        if (operation->phase == CLOSE_FOLDERS)
            operation->move.expected.mode = earlier ? earlier : operation->change->base.mode;
        else if (S_ISDIR(operation->move.mode))
            g_hash_table_insert(modes, (void *)operation->change,
                                GUINT_TO_POINTER(operation->move.mode));
    }
}

/* What lies in a new folder arrives with it, but for refs, which must wait for their objects. */
static void find_carriers(const planner *plan)
{
    g_autoptr(GHashTable) carriers = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->operations->len; i++) {
        fp_operation *operation = &g_array_index(plan->operations, fp_operation, i);
        if (operation->move.action != FP_ADD || operation->phase == REFS)
            continue;
        g_autofree char *parent = fp_key_parent(operation->key);
        size_t carrier = GPOINTER_TO_SIZE(g_hash_table_lookup(carriers, parent));
        operation->move.carrier = carrier;
        if (S_ISDIR(operation->move.mode))
            g_hash_table_insert(carriers, (char *)operation->key,
                                GSIZE_TO_POINTER(carrier ? carrier : i + 1));
    }
}

GArray *fp_plan_apply(const fp_selection *selection, GArray *conflicts, fp_error *err)
{
    g_autoptr(GArray) operations = g_array_new(FALSE, FALSE, sizeof(fp_operation));
    g_autoptr(GHashTable) removed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) prepared = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) closed = g_hash_table_new(NULL, NULL);
    planner plan = { selection, operations, conflicts, removed, prepared, closed };
    for (size_t i = 0; i < selection->all->len; i++)
        if (plan_entry(&plan, fp_selection_at(selection, i), false, err) < 0)
            return NULL;
    for (size_t i = selection->all->len; i-- > 0;)
        if (plan_entry(&plan, fp_selection_at(selection, i), true, err) < 0)
            return NULL;
    g_hash_table_foreach(closed, plan_closing, &plan);
    g_array_sort(operations, compare_operations);
    fill_in_old_modes(&plan);
    find_carriers(&plan);
    return g_steal_pointer(&operations);
}
