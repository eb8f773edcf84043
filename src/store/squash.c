#include "store/squash.h"

#include "base/state.h"
#include "store/flatten.h"
#include "store/stack.h"

enum {
    DEEPEST_COUNTED = 64
};

static int write_record(const fp_stack *run, const fp_id *layer, fp_error *err)
{
    fp_change_count count;
    g_autoptr(fp_files) files = fp_files_open(run, err);
    if (!files || fp_stack_count(run, &count, err) < 0)
        return -1;
    g_autoptr(GArray) changes = fp_files_changes(files);
    for (guint i = 0; i < changes->len; i++) {
        fp_change *change = &g_array_index(changes, fp_change, i);
        if (change->base_layer && fp_change_carry_base(change, layer, i + 1) < 0)
            return fp_fail_errno(err, "keep the host's version of %s", fp_key_path(change->key));
    }
    return fp_changelog_write(layer, changes, &count, err);
}

static int64_t merge_folders(const fp_stack *run, const fp_id *layer)
{
    const char *const folders[] = { fp_tree_folder(FP_TREE_PROJECT), fp_tree_folder(FP_TREE_GIT),
                                    fp_private_folders[0], fp_private_folders[1],
                                    fp_private_folders[2] };
    fp_new_layer made = { layer };
    int64_t weight = 1;
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        int64_t entries = fp_flatten(run, folders[i], &made);
        if (entries < 0)
            return -1;
        weight += entries;
    }
    return weight;
}

int64_t fp_layer_squash(const fp_stack *run, const fp_id *layer, fp_error *err)
{
    int64_t weight = merge_folders(run, layer);
    if (weight < 0)
        fp_error_set_errno(err, "squash the sandbox's layers");
    else if (write_record(run, layer, err) == 0)
        return weight;
    fp_remove_tree(fp_state.layers_fd, layer->text);
    return -1;
}

typedef struct {
    bool with_folders;
    int64_t most;
    int64_t count;
} census;

/* A folder that cannot be listed counts as a file. */
static void count_entries(census *found, int dir, const char *path, int depth)
{
    g_autoptr(DIR) listing = depth < DEEPEST_COUNTED ? fp_open_listing(dir, path) : NULL;
    found->count += !listing && depth > 0;
    for (const struct dirent *entry;
         listing && found->count < found->most && (entry = fp_next_entry(listing));) {
        found->count += found->with_folders || entry->d_type != DT_DIR;
        if (entry->d_type == DT_DIR)
            count_entries(found, dirfd(listing), entry->d_name, depth + 1);
    }
}

static int64_t count_private(const fp_id *layer, census found)
{
    for (const char *const *name = fp_private_folders; *name; name++) {
        g_autofree char *path = fp_key_join(layer->text, *name);
        count_entries(&found, fp_state.layers_fd, path, 0);
    }
    return found.count;
}

int64_t fp_layer_weigh(const fp_id *layer)
{
    fp_error ignored;
    g_autoptr(fp_changelog) record = fp_changelog_open(layer, &ignored);
    return 1 + (record ? (int64_t)fp_changelog_length(record) : 0) +
           count_private(layer, (census){ true, G_MAXINT64 });
}

bool fp_layer_has_private_files(const fp_id *layer, bool is_first)
{
    /* An image's root gets its mount points from below, so there every folder counts. */
    g_autofree char *root = fp_key_join(layer->text, "root");
    bool has_image = faccessat(fp_state.layers_fd, root, F_OK, 0) == 0;
    return count_private(layer, (census){ !is_first || has_image, 1 }) > 0;
}
