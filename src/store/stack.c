#include "store/stack.h"

#include <string.h>

#include "store/repository.h"

static void free_record(void *record)
{
    fp_changelog_free(record);
}

fp_files *fp_files_open(const fp_stack *stack, fp_error *err)
{
    g_autoptr(fp_files) files = g_new(fp_files, 1);
    *files = (fp_files){ *stack, { -1, -1 }, g_ptr_array_new_with_free_func(free_record) };
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        const char *root = stack->roots[tree];
        /* Changes to a project that has gone can still be read. */
        if (root && (files->roots[tree] = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 &&
            errno != ENOENT) {
            fp_error_set_errno(err, "open %s", root);
            return NULL;
        }
    }
    for (size_t i = 0; i < stack->layer_count; i++) {
        fp_changelog *record = fp_changelog_open(&stack->layers[i], err);
        if (!record)
            return NULL;
        g_ptr_array_add(files->records, record);
    }
    files->frozen = stack->layer_count > 0 && fp_changelog_is_import(files->records->pdata[0]);
    return g_steal_pointer(&files);
}

void fp_files_free(fp_files *files)
{
    if (!files)
        return;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        fp_close(&files->roots[tree]);
    g_ptr_array_unref(files->records);
    g_free(files);
}

/* Each record repeats what is known of the base, but only the one that set it has the copy. */
static void supersede(fp_change *older, fp_change newer)
{
    if (!newer.base_layer) {
        newer.base_layer = older->base_layer;
        newer.kept = older->kept;
    }
    if (newer.flags & FP_REBASED) {
        newer.layer = older->layer;
        newer.flags &= older->flags | ~FP_REBASED;
    }
    *older = newer;
}

static bool find_in(const fp_changelog *record, const char *key, fp_change *change)
{
    size_t position = fp_changelog_seek(record, key);
    if (position == fp_changelog_length(record))
        return false;
    *change = fp_changelog_at(record, position);
    return g_str_equal(change->key, key);
}

bool fp_files_find(const fp_files *files, const char *key, fp_change *change)
{
    bool found = false;
    for (size_t i = 0; i < files->records->len; i++) {
        fp_change here;
        if (!find_in(files->records->pdata[i], key, &here))
            continue;
        if (found)
            supersede(change, here);
        else
            *change = here;
        found = true;
    }
    return found;
}

static fp_change over_import(const fp_files *files, fp_change first)
{
    fp_change imported;
    if (!files->frozen || !find_in(files->records->pdata[0], first.key, &imported))
        return first;
    supersede(&imported, first);
    return imported;
}

GArray *fp_files_changes(const fp_files *files)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(fp_change));
    for (size_t i = files->frozen; i < files->records->len; i++) {
        for (size_t j = 0; j < fp_changelog_length(files->records->pdata[i]); j++) {
            fp_change change = fp_changelog_at(files->records->pdata[i], j);
            g_array_append_val(all, change);
        }
    }
    if (files->records->len < 2)
        return all;
    g_array_sort(all, fp_change_compare); /* stable, so older comes first */
    fp_change *changes = (fp_change *)all->data;
    size_t kept = 0;
    for (size_t i = 0; i < all->len; i++) {
        if (kept > 0 && g_str_equal(changes[kept - 1].key, changes[i].key))
            supersede(&changes[kept - 1], changes[i]);
        else
            changes[kept++] = over_import(files, changes[i]);
    }
    return g_array_set_size(all, kept);
}

void fp_files_add_names(const fp_files *files, const char *folder, GHashTable *names)
{
    g_autofree char *prefix = g_strconcat(folder, "/", NULL);
    size_t length = strlen(prefix);
    for (size_t i = 0; i < files->records->len; i++) {
        const fp_changelog *record = files->records->pdata[i];
        for (size_t at = fp_changelog_seek(record, prefix); at < fp_changelog_length(record);
             at++) {
            const char *key = fp_changelog_at(record, at).key;
            if (strncmp(key, prefix, length) != 0)
                break;
            if (!strchr(key + length, '/'))
                g_hash_table_add(names, (char *)key + length);
        }
    }
}

int fp_files_host_version(const fp_files *files, const char *key, fp_version *version)
{
    return fp_version_at(files->roots[fp_key_tree(key)], fp_key_path(key), version);
}

mode_t fp_files_mode(const fp_files *files, fp_side side, const char *key)
{
    fp_change change;
    fp_version host;
    if (side == FP_IN_SANDBOX && fp_files_find(files, key, &change))
        return change.mode;
    if (side == FP_IN_SANDBOX && files->frozen && *fp_key_path(key))
        return 0;
    return fp_files_host_version(files, key, &host) < 0 ? 0 : host.mode;
}

int fp_files_open_content(const fp_files *files, fp_side side, const char *key)
{
    fp_change change;
    if (side == FP_IN_SANDBOX && fp_files_find(files, key, &change))
        return fp_change_open(&change);
    if (side == FP_IN_SANDBOX && files->frozen)
        return fp_change_open(&(fp_change){ key });
    return fp_content_open(files->roots[fp_key_tree(key)], fp_key_path(key));
}

GString *fp_files_read(const fp_files *files, fp_side side, const char *key, size_t max_size)
{
    struct stat st;
    fp_autoclose int fd = fp_files_open_content(files, side, key);
    bool is_file = fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
    return is_file ? fp_content_read(fd, max_size) : NULL;
}

int fp_change_open(const fp_change *change)
{
    if (!change->mode) {
        errno = ENOENT;
        return -1;
    }
    g_autofree char *location = fp_change_location(change);
    return fp_content_open_stored(location);
}

int fp_change_open_base(const fp_files *files, const fp_change *change)
{
    if (change->kept) {
        g_autofree char *location = fp_change_base_location(change);
        return fp_content_open_stored(location);
    }
    struct stat st;
    fp_autoclose int fd = fp_files_open_content(files, FP_ON_HOST, change->key);
    if (fd >= 0 && fstat(fd, &st) == 0) {
        fp_version now = fp_version_of(&st);
        if (fp_version_equal(&now, &change->base))
            return fp_take_fd(&fd);
    }
    errno = ESTALE;
    return -1;
}

bool fp_changes_alike(const fp_files *files, const fp_change *change, const fp_change *other)
{
    fp_change base = { .mode = change->base.mode, .size = change->base.size };
    const fp_change *compared = other ? other : &base;
    if (fp_change_result(change) != fp_change_result(compared))
        return false;
    if (!fp_has_content(change->mode) || fp_key_is_git_object(change->key))
        return true;
    bool is_index = fp_key_is_git_index(change->key);
    if (change->size != compared->size && !is_index)
        return false;
    fp_autoclose int ours = fp_change_open(change);
    fp_autoclose int theirs = other ? fp_change_open(other) : fp_change_open_base(files, change);
    return fp_content_equal(ours, theirs) ||
           (is_index && fp_repository_indexes_equal(files, change->key, ours, theirs));
}
