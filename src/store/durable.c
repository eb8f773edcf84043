/* Puts sealed layers on disk, and then marks them so. */
#include "store/layer.h"

#include "base/state.h"
#include "store/changelog.h"

enum {
    /* Past this, one sync of the file system is cheaper, whatever else is waiting to be written. */
    MOST_SYNCED_SINGLY = 256
};

static GArray *descriptor_list(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(list, (GDestroyNotify)fp_close);
    return list;
}

/*
 * Opens the files beneath a folder, and starts writing them. What has no content is synced with the
 * folder that holds it. Returns false if there are too many, or one is shut to us.
 */
static bool gather(int dir, const char *name, GArray *opened, int depth)
{
    g_autoptr(DIR) listing = depth < MOST_SYNCED_SINGLY ? fp_open_listing(dir, name) : NULL;
    bool is_empty = true;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));
         is_empty = false) {
        if (opened->len >= MOST_SYNCED_SINGLY ||
            (entry->d_type == DT_DIR && !gather(dirfd(listing), entry->d_name, opened, depth + 1)))
            return false;
        if (entry->d_type != DT_REG)
            continue;
        int file = fp_open_regular(dirfd(listing), entry->d_name);
        g_array_append_val(opened, file);
        if (file < 0 || sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE) < 0)
            return false;
    }
    if (!listing || is_empty)
        return listing != NULL;
    int folder = fcntl(dirfd(listing), F_DUPFD_CLOEXEC, 0);
    g_array_append_val(opened, folder);
    return folder >= 0;
}

static int sync_content(const GArray *layers)
{
    g_autoptr(GArray) opened = descriptor_list();
    for (guint i = 0; i < layers->len; i++) {
        const fp_id *layer = &g_array_index(layers, fp_id, i);
        if (!fp_layer_is_marked_synced(layer) &&
            !gather(fp_state.layers_fd, layer->text, opened, 0))
            return syncfs(fp_state.layers_fd);
    }
    for (guint i = 0; i < opened->len; i++)
        if (fsync(g_array_index(opened, int, i)) < 0)
            return -1;
    return fsync(fp_state.layers_fd);
}

/* A mark that is already there may be another thread's, and not yet on disk. */
static int mark(const GArray *layers)
{
    for (guint i = 0; i < layers->len; i++)
        if (fp_layer_mark_synced(&g_array_index(layers, fp_id, i)) < 0 && errno != ENOENT)
            return -1;
    if (layers->len >= MOST_SYNCED_SINGLY)
        return syncfs(fp_state.layers_fd);
    for (guint i = 0; i < layers->len; i++) {
        const char *name = g_array_index(layers, fp_id, i).text;
        fp_autoclose int folder = fp_open_beneath(fp_state.layers_fd, name, O_RDONLY, 0);
        if (folder < 0 ? errno != ENOENT : fsync(folder) < 0)
            return -1;
    }
    return 0;
}

int fp_layers_sync(const fp_id *layers, size_t count, fp_error *err)
{
    g_autoptr(GArray) whole = g_array_new(FALSE, FALSE, sizeof(fp_id));
    /* Syncing now cannot mend what an earlier boot lost. */
    for (size_t i = 0; i < count; i++) {
        if (fp_layer_check(&layers[i], err) == 0)
            g_array_append_val(whole, layers[i]);
        else if (err->errnum)
            return -1;
    }
    if (whole->len > 0 && (sync_content(whole) < 0 || mark(whole) < 0))
        return fp_fail_errno(err, "sync the sandbox's files");
    return 0;
}
