#include "history/flush.h"

#include "history/query.h"
#include "history/tree.h"
#include "store/layer.h"

static GMutex lock;
static gint64 pending_since; /* 0 if nothing is */

void fp_flush_soon(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (!pending_since)
        pending_since = g_get_monotonic_time();
}

static bool take_due(gint64 wait_us)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    bool due = pending_since && g_get_monotonic_time() - pending_since >= wait_us;
    if (due)
        pending_since = 0;
    return due;
}

static int mark_synced(void *context, fp_error *err)
{
    const GArray *layers = context;
    for (guint i = 0; i < layers->len; i++)
        if (fp_execute(err, "UPDATE layers SET synced = 1 WHERE id = ?", "d",
                       &g_array_index(layers, fp_id, i)) < 0)
            return -1;
    return 0;
}

static int sync_selected(fp_query *query, fp_error *err)
{
    g_autoptr(GArray) layers = fp_query_ids(query, err);
    if (!layers || fp_layers_sync((const fp_id *)layers->data, layers->len, err) < 0)
        return -1;
    return layers->len > 0 && fp_db_transaction(mark_synced, layers, err) < 0 ? -1
                                                                              : layers->len > 0;
}

void fp_flush_after(gint64 wait_us)
{
    fp_error ignored;
    if (!take_due(wait_us))
        return;
    int synced =
        sync_selected(fp_query_new("SELECT id FROM layers WHERE synced = 0", &ignored), &ignored);
    if (synced < 0 || (synced > 0 && fp_db_sync(&ignored) < 0))
        fp_flush_soon();
}

int fp_flush_state(const GArray *layers, fp_error *err)
{
    fp_id head = fp_tree_head(layers);
    fp_query *unsynced = fp_select_rows(
        err,
        "WITH RECURSIVE line(id, parent) AS (SELECT NULL, ? UNION ALL SELECT layers.id, "
        "layers.parent FROM line JOIN layers ON layers.id = line.parent WHERE NOT synced) "
        "SELECT id FROM line WHERE id NOT NULL",
        "d", &head);
    return sync_selected(unsynced, err) < 0 ? -1 : 0;
}
