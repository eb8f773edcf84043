/* Puts sealed layers on disk, and then marks them so. */
#include "store/layer.h"

#include "base/state.h"
#include "store/barrier.h"
#include "store/changelog.h"

/* What has no content is synced with the folder that holds it. */
static void gather(fp_barrier *set, int dir, const char *name, int depth)
{
    g_autoptr(DIR) listing = depth < FP_BARRIER_CAPACITY ? fp_open_listing(dir, name) : NULL;
    bool is_empty = true;
    set->too_many |= !listing;
    for (const struct dirent *entry; !set->too_many && (entry = fp_next_entry(listing));
         is_empty = false) {
        if (entry->d_type == DT_DIR) {
            gather(set, dirfd(listing), entry->d_name, depth + 1);
        } else if (entry->d_type == DT_REG) {
            fp_autoclose int file = fp_open_regular(dirfd(listing), entry->d_name);
            fp_barrier_add(set, file);
        }
    }
    if (!is_empty)
        fp_barrier_add(set, dirfd(listing));
}

static int sync_content(const GArray *layers)
{
    g_auto(fp_barrier) set = { FP_BARRIER_CAPACITY };
    for (guint i = 0; i < layers->len; i++) {
        const fp_id *layer = &g_array_index(layers, fp_id, i);
        if (!fp_layer_is_marked_synced(layer))
            gather(&set, fp_state.layers_fd, layer->text, 0);
    }
    fp_barrier_add(&set, fp_state.layers_fd);
    return fp_barrier_wait(&set, &fp_state.layers_fd, 1);
}

/* A mark that is already there may be another thread's, and not yet on disk. */
static int mark(const GArray *layers)
{
    g_auto(fp_barrier) set = { FP_BARRIER_CAPACITY };
    for (guint i = 0; i < layers->len; i++) {
        const fp_id *layer = &g_array_index(layers, fp_id, i);
        if (fp_layer_mark_synced(layer) == 0)
            fp_barrier_add_folder(&set, fp_state.layers_fd, layer->text);
        else if (errno != ENOENT)
            return -1;
    }
    return fp_barrier_wait(&set, &fp_state.layers_fd, 1);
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
