#include "images/layers.h"

#include "base/overlay.h"
#include "base/state.h"
#include "database/db.h"
#include "images/pins.h"
#include "isolate/protocol.h"
#include "limits/tree_walk.h"
#include "store/barrier.h"

static void unpin(void *layer)
{
    fp_image_unpin(((fp_id *)layer)->text);
}

fp_image_layers *fp_image_layers_new(void)
{
    GArray *layers = g_array_new(FALSE, FALSE, sizeof(fp_id));
    g_array_set_clear_func(layers, unpin);
    return layers;
}

void fp_image_layers_add(fp_image_layers *layers, const fp_id *layer)
{
    fp_image_pin(layer->text);
    g_array_append_val(layers, *layer);
}

static int open_images(void)
{
    if (mkdirat(fp_state.fd, FP_IMAGES_FOLDER, 0700) < 0 && errno != EEXIST)
        return -1;
    return fp_open_beneath(fp_state.fd, FP_IMAGES_FOLDER, O_RDONLY | O_DIRECTORY, 0);
}

/* The query holds the database, so nothing is removed between finding it and pinning it. */
static int find(fp_image_layers *layers, const char *key, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT id FROM image_layers WHERE key = ?", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, key);
    fp_id layer = { "" };
    int found = fp_query_step(query, err);
    if (found > 0 && fp_id_parse(fp_query_text(query, 0), &layer))
        fp_image_layers_add(layers, &layer);
    return found;
}

static int sync_layer(int images, const fp_id *layer)
{
    g_auto(fp_barrier) set = { FP_BARRIER_CAPACITY };
    fp_barrier_add_tree(&set, images, layer->text);
    fp_barrier_add(&set, images);
    fp_barrier_add(&set, fp_state.fd);
    return fp_barrier_wait(&set, &images, 1);
}

static int record(const fp_id *layer, const char *key, int folder, fp_error *err)
{
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(folder);
    fp_tree_walk_advance(walk, G_MAXINT64);
    g_autoptr(fp_query) query = fp_query_new("INSERT INTO image_layers VALUES (?, ?, ?)", err);
    if (!query || fp_db_run("UPDATE image_layers SET key = NULL WHERE key = ?", key, err) < 0)
        return -1;
    fp_query_bind_text(query, 1, layer->text);
    fp_query_bind_text(query, 2, key);
    sqlite3_bind_int64(query, 3, fp_tree_walk_bytes(walk));
    return fp_query_step(query, err);
}

/* It is on disk before the database has it, so that no power cut leaves a torn one listed. */
static int fill(int images, const fp_id *layer, const fp_image_layer_order *order, fp_error *err)
{
    fp_autoclose int folder = images < 0 || mkdirat(images, layer->text, 0700) < 0
                                  ? -1
                                  : fp_open_beneath(images, layer->text, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    if (order->make(order->context, folder, err) < 0)
        return -1;
    if (sync_layer(images, layer) < 0)
        return fp_fail_errno(err, "sync the image's files");
    return record(layer, order->key, folder, err);
}

static int make(fp_image_layers *layers, const fp_image_layer_order *order, fp_error *err)
{
    fp_id layer = fp_id_new();
    fp_autoclose int images = open_images();
    fp_image_pin(layer.text);
    int status = fill(images, &layer, order, err);
    if (status < 0)
        fp_remove_tree(images, layer.text);
    else
        fp_image_layers_add(layers, &layer);
    fp_image_unpin(layer.text);
    return status < 0 ? -1 : 1;
}

int fp_image_layers_obtain(fp_image_layers *layers, const fp_image_layer_order *order,
                           fp_error *err)
{
    if (layers->len >= FP_ISOLATE_MAX_IMAGE_LAYERS)
        return fp_fail(err, FP_TOO_LARGE, "an image may have %d layers at most; merge some",
                       FP_ISOLATE_MAX_IMAGE_LAYERS);
    while (!fp_image_turn_take(order->key, G_USEC_PER_SEC / 5))
        if (order->watcher->is_cancelled(order->watcher->context))
            return fp_fail(err, FP_INTERRUPTED, "it was given up");
    int found = order->anew ? 0 : find(layers, order->key, err);
    int status = found < 0 ? -1 : found ? 0 : make(layers, order, err);
    fp_image_turn_end(order->key);
    return status;
}

int fp_image_layer_begin(int folder)
{
    if (mkdirat(folder, FP_IMAGE_LAYER_ROOT, 0755) < 0)
        return -1;
    return fp_open_beneath(folder, FP_IMAGE_LAYER_ROOT, O_RDONLY | O_DIRECTORY, 0);
}

int fp_image_layer_give_to_sandbox(int root)
{
    if (geteuid() == fp_state.sandbox_uid)
        return 0;
    g_autoptr(DIR) listing = fp_open_listing(root, "");
    if (!listing)
        return -1;
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        bool is_folder = entry->d_type == DT_DIR;
        fp_autoclose int folder = is_folder ? fp_open_beneath(root, entry->d_name, O_PATH, 0) : -1;
        if (is_folder ? fp_image_layer_give_to_sandbox(folder) < 0
                      : fp_state_give_to_sandbox(root, entry->d_name) < 0)
            return -1;
    }
    return fp_state_give_to_sandbox(root, "");
}

/*
 * Overlayfs takes no folder twice, and the upper copy of a repeated layer hides the lower anyway.
 * Nor does it heed an opaque root.
 */
GStrv fp_image_layers_folders(const fp_image_layers *layers)
{
    GPtrArray *folders = g_ptr_array_new_null_terminated(layers->len + 1, NULL, TRUE);
    for (guint i = layers->len; i-- > 0;) {
        g_autofree char *path = g_build_filename(
            FP_IMAGES_FOLDER, g_array_index(layers, fp_id, i).text, FP_IMAGE_LAYER_ROOT, NULL);
        fp_autoclose int root = fp_open_beneath(fp_state.fd, path, O_PATH, 0);
        if (!g_ptr_array_find_with_equal_func(folders, path, g_str_equal, NULL))
            g_ptr_array_add(folders, g_steal_pointer(&path));
        if (fp_is_opaque(root))
            break;
    }
    return (GStrv)g_ptr_array_free(folders, FALSE);
}

static bool is_unlisted(const char *id)
{
    fp_error ignored;
    return !fp_image_is_pinned(id) &&
           fp_db_run("SELECT 1 FROM image_layers WHERE id = ?", id, &ignored) == 0;
}

void fp_image_layers_sweep(void)
{
    static GMutex sweeping;
    fp_error ignored;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sweeping);
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) listing = fp_open_listing(fp_state.fd, FP_IMAGES_FOLDER);
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        if (is_unlisted(entry->d_name))
            g_ptr_array_add(unlisted, g_strdup(entry->d_name));
    /* Or a power cut could bring back the row of a layer that is half gone. */
    if (!listing || unlisted->len == 0 || fp_db_sync(&ignored) < 0)
        return;
    for (guint i = 0; i < unlisted->len; i++)
        fp_remove_tree(dirfd(listing), unlisted->pdata[i]);
}
