#include "store/apply/refreeze.h"

#include <string.h>

#include "store/review/conflict.h"

static bool is_current(const fp_files *files, const fp_change *seen, const fp_version *now)
{
    if (!fp_has_content(now->mode))
        return fp_change_result(seen) == fp_change_result(&(fp_change){ .mode = now->mode });
    return (seen->flags & FP_SAME && fp_version_equal(now, &seen->base)) ||
           fp_host_has_result(files, seen, now);
}

static void take_hosts(fp_revision *revision, const char *key, const fp_change *seen,
                       const fp_version *now, bool has_it)
{
    fp_candidate *entry = fp_revision_entry(revision, key);
    fp_change *change = &entry->change;
    mode_t mode = fp_change_result(&(fp_change){ .mode = now->mode });
    if (has_it && seen->mode) {
        change->mode = seen->mode;
        change->size = seen->size;
        change->layer = seen->layer;
    } else {
        fp_autoclose int host = fp_files_open_content(revision->selection->files, FP_ON_HOST, key);
        fp_state_of_entry state = { { mode, now->size }, .fd = &host };
        if (fp_has_content(mode) && host < 0)
            state.version = (fp_version){ 0 };
        fp_revision_set_content(revision, entry, &state);
    }
    change->flags = FP_SAME | (S_ISDIR(change->mode) ? 0 : FP_COVERS);
    change->base = change->mode ? *now : (fp_version){ 0 };
    change->base_layer = change->layer;
    change->kept = fp_has_content(change->mode) ? FP_KEPT_IN_PLACE : 0;
}

/* Returns whether either side has a folder there, to look into. */
static bool refresh_entry(fp_revision *revision, const char *key)
{
    const fp_files *files = revision->selection->files;
    fp_candidate *known = fp_selection_find(revision->selection, key);
    if (known && (!(known->change.flags & FP_SAME) || known->change.flags & FP_HIDDEN))
        return S_ISDIR(known->change.mode) && !(known->change.flags & FP_HIDDEN);
    fp_change seen = { key };
    fp_version now;
    bool was_recorded = fp_files_find(files, key, &seen);
    if (fp_files_host_version(files, key, &now) < 0 ||
        (now.mode && fp_selection_hides(revision->selection, key))) {
        if (known && was_recorded)
            known->change = seen;
        return false;
    }
    bool has_it = is_current(files, &seen, &now);
    if (known || !has_it)
        take_hosts(revision, key, &seen, &now, has_it);
    return S_ISDIR(now.mode) || S_ISDIR(seen.mode);
}

static void refresh_folder(fp_revision *revision, const char *folder, GPtrArray *queue)
{
    const fp_files *files = revision->selection->files;
    g_autoptr(GStringChunk) text = g_string_chunk_new(1024);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(DIR) host = fp_open_listing(files->roots[fp_key_tree(folder)], fp_key_path(folder));
    for (const struct dirent *entry; host && (entry = fp_next_entry(host));)
        g_hash_table_add(names, g_string_chunk_insert(text, entry->d_name));
    fp_files_add_names(files, folder, names);
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        g_autofree char *key = fp_key_join(folder, name);
        if (strlen(key) <= FP_LONGEST_KEY && refresh_entry(revision, key))
            g_ptr_array_add(queue, g_steal_pointer(&key));
    }
}

int fp_refreeze(fp_revision *revision, fp_error *err)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (revision->selection->files->roots[tree] >= 0)
            g_ptr_array_add(queue, g_strdup(fp_tree_folder(tree)));
    while (queue->len > 0 && !revision->errnum) {
        g_autofree char *folder = g_ptr_array_steal_index(queue, queue->len - 1);
        refresh_folder(revision, folder, queue);
    }
    return fp_revision_finish(revision, err);
}
