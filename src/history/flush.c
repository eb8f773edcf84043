#include "history/flush.h"

#include "store/db.h"
#include "store/layer.h"

static GMutex lock;
static GArray *pending;
static gint64 pending_since;

void fp_flush_add(const fp_id *layer)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (!pending) {
        pending = g_array_new(FALSE, FALSE, sizeof(fp_id));
        pending_since = g_get_monotonic_time();
    }
    g_array_append_val(pending, *layer);
}

void fp_flush_after(gint64 wait_us)
{
    fp_error ignored;
    g_mutex_lock(&lock);
    bool due = g_get_monotonic_time() - pending_since >= wait_us;
    g_autoptr(GArray) layers = due ? g_steal_pointer(&pending) : NULL;
    g_mutex_unlock(&lock);
    if (!layers || (fp_layers_sync((const fp_id *)layers->data, layers->len, &ignored) == 0 &&
                    fp_db_sync(&ignored) == 0))
        return;
    for (guint i = 0; i < layers->len; i++)
        fp_flush_add(&g_array_index(layers, fp_id, i));
}
