#include "store/review/compare.h"

#include <string.h>

#include "base/state.h"
#include "store/flatten.h"
#include "store/review/conflict.h"

size_t fp_stacks_shared(const fp_stack *a, const fp_stack *b)
{
    size_t shared = 0;
    while (shared < MIN(a->layer_count, b->layer_count) &&
           g_str_equal(a->layers[shared].text, b->layers[shared].text))
        shared++;
    return shared;
}

static void add_keys(const fp_files *files, size_t first, const char *within, GHashTable *keys)
{
    for (size_t i = first; i < files->records->len; i++) {
        const fp_changelog *record = files->records->pdata[i];
        for (size_t at = fp_changelog_seek(record, within); at < fp_changelog_length(record);
             at++) {
            const char *key = fp_changelog_at(record, at).key;
            if (!g_str_has_prefix(key, within))
                break;
            if (!*within || fp_path_within(key, within))
                g_hash_table_add(keys, (char *)key);
        }
    }
}

static void take_as_base(fp_change *change, const fp_change *older)
{
    change->base = (fp_version){ older->mode, older->size };
    change->base_layer = older->layer;
    change->kept = FP_KEPT_IN_PLACE;
}

/* Back to the host's version. */
static fp_change reverse(const fp_change *change)
{
    fp_change reversed = { change->key,
                           change->flags,
                           change->base.mode,
                           change->base.size,
                           .layer = change->kept ? change->base_layer : NULL,
                           .content = change->kept };
    take_as_base(&reversed, change);
    return reversed;
}

/* Whether a change that a sync let go of lost to another version, whose content is not kept. */
static bool gave_way(const fp_files *files, const fp_change *older, fp_change *change)
{
    fp_version now;
    if (fp_files_host_version(files, older->key, &now) < 0)
        return false;
    change->mode = now.mode;
    change->size = now.size;
    change->layer = NULL;
    return fp_has_content(older->mode) ? !fp_host_has_result(files, older, &now)
                                       : fp_has_content(now.mode);
}

/* Returns whether they differ. */
static bool compare_entry(const fp_comparison *states, const char *key, fp_change *change)
{
    fp_change older;
    bool had = fp_files_find(states->before, key, &older);
    if (!fp_files_find(states->after, key, change)) {
        *change = reverse(&older);
        return !(older.flags & FP_SAME) &&
               (!states->synced || gave_way(states->after, &older, change));
    }
    if (!had)
        return !(change->flags & FP_SAME);
    if (g_str_equal(older.layer->text, change->layer->text) ||
        fp_changes_alike(states->after, change, &older))
        return false;
    change->flags &= ~FP_SAME;
    take_as_base(change, &older);
    return true;
}

/* Looks a key up in one layer as overlayfs would. Returns whether that settles it. */
static bool look_up(const fp_id *layer, const char *key, fp_change *found)
{
    g_autofree char *location = fp_key_join(layer->text, key);
    bool covered = false;
    for (char *end = strchr(location, '/'); end;) {
        fp_autorelock fp_unlocked entry = { .fd = -1 };
        g_autofree char *path =
            (end = strchr(end + 1, '/')) ? g_strndup(location, end - location) : g_strdup(location);
        if (fp_unlock(fp_state.layers_fd, path, end ? S_IRUSR : 0, &entry) < 0)
            return covered;
        if (!end && fp_has_content(entry.st.st_mode))
            *found = (fp_change){ key, 0, entry.st.st_mode, entry.st.st_size, .layer = layer };
        if (!S_ISDIR(entry.st.st_mode))
            break;
        covered |= fp_is_opaque(entry.fd);
    }
    return true;
}

static fp_change find_unrecorded(const fp_stack *stack, const char *key)
{
    fp_change found = { key };
    for (size_t i = stack->layer_count; i-- > 0 && !look_up(&stack->layers[i], key, &found);)
        ;
    return found;
}

static GArray *compare_private_file(const fp_comparison *states)
{
    GArray *differences = g_array_new(FALSE, FALSE, sizeof(fp_change));
    fp_change older = find_unrecorded(&states->before->stack, states->within);
    fp_change change = find_unrecorded(&states->after->stack, states->within);
    take_as_base(&change, &older);
    if (!fp_changes_alike(states->after, &change, &older))
        g_array_append_val(differences, change);
    return differences;
}

GArray *fp_files_compare(const fp_comparison *states)
{
    for (const char *const *name = fp_private_folders; states->within && *name; name++)
        if (fp_path_within(states->within, *name))
            return compare_private_file(states);
    size_t shared = fp_stacks_shared(&states->before->stack, &states->after->stack);
    const char *within = states->within ? states->within : "";
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    add_keys(states->before, shared, within, keys);
    add_keys(states->after, shared, within, keys);
    GArray *differences = g_array_new(FALSE, FALSE, sizeof(fp_change));
    GHashTableIter each;
    g_hash_table_iter_init(&each, keys);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        fp_change change;
        if (compare_entry(states, key, &change))
            g_array_append_val(differences, change);
    }
    g_array_sort(differences, fp_change_compare);
    return differences;
}
