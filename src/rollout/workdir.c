#include "rollout/workdir.h"

#include "base/files.h"
#include "base/state.h"
#include "history/history.h"
#include "history/tree.h"
#include "images/store.h"

enum {
    DEEPEST = 64
};

/* Adds the paths of all but folders, each after a "D" if it is a whiteout, and else a "?". */
static void list_written(int dir, const char *name, const char *path, int depth, GPtrArray *found)
{
    g_autoptr(DIR) listing = depth < DEEPEST ? fp_open_listing(dir, name) : NULL;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autofree char *inner = g_build_filename(path, entry->d_name, NULL);
        if (entry->d_type == DT_DIR)
            list_written(dirfd(listing), entry->d_name, inner, depth + 1, found);
        else
            g_ptr_array_add(found, g_strconcat(entry->d_type == DT_CHR ? "D" : "?", inner, NULL));
    }
}

mode_t fp_mode_in_layers(const GArray *layers, const char *folder, const fp_image_layers *image,
                         const char *path)
{
    for (guint i = layers->len; i-- > 0;) {
        struct stat st;
        g_autofree char *location =
            g_strconcat(g_array_index(layers, fp_id, i).text, "/", folder, path, NULL);
        fp_autoclose int entry =
            fp_open_beneath(fp_state.layers_fd, location, O_PATH | O_NOFOLLOW, 0);
        if (entry >= 0 || errno == ENOTDIR)
            return entry >= 0 && fstat(entry, &st) == 0 && !S_ISCHR(st.st_mode) ? st.st_mode : 0;
    }
    mode_t mode = 0;
    if (image)
        g_free(fp_image_layers_resolve(image, path, &mode));
    return mode;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(*(char *const *)a + 1, *(char *const *)b + 1);
}

json_t *fp_workdir_changes(const fp_id *sandbox, const fp_settings *settings, int64_t step)
{
    fp_error ignored;
    g_autoptr(GArray) before = fp_history_layers_after(sandbox, step - 1, &ignored);
    g_autoptr(GArray) after = fp_history_layers_after(sandbox, step, &ignored);
    if (!before || !after || fp_history_same_state(before, after))
        return NULL;
    g_autoptr(fp_image) image = fp_image_hold(settings->image.digest, &ignored);
    g_autoptr(fp_image_layers) image_layers = image ? fp_image_layers_of(image, &ignored) : NULL;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder =
        g_strconcat(fp_tree_head(after).text, "/root", settings->image.workdir, NULL);
    if (!image_layers)
        return NULL;
    list_written(fp_state.layers_fd, folder, "", 0, found);
    g_ptr_array_sort(found, by_path);
    json_t *changes = json_array();
    for (guint i = 0; i < found->len; i++) {
        const char *entry = found->pdata[i];
        g_autofree char *path = g_build_filename(settings->image.workdir, entry + 1, NULL);
        const char *status = *entry == 'D'                                           ? "D"
                             : fp_mode_in_layers(before, "root", image_layers, path) ? "M"
                                                                                     : "A";
        json_array_append_new(
            changes, json_pack("{ss so}", "status", status, "path", fp_json_bytes(entry + 1)));
    }
    return changes;
}
