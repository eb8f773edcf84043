/* Puts sealed layers on disk, and then marks them so. */
#include "store/layer.h"

#include "base/state.h"
#include "store/barrier.h"
#include "store/changelog.h"

static int sync_content(const GArray *layers)
{
    g_auto(fp_barrier) set = { FP_BARRIER_CAPACITY };
    for (guint i = 0; i < layers->len; i++) {
        const fp_id *layer = &g_array_index(layers, fp_id, i);
        if (!fp_layer_is_marked_synced(layer))
            fp_barrier_add_tree(&set, fp_state.layers_fd, layer->text);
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
