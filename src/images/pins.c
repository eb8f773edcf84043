#include "images/pins.h"

#include "base/json.h"

/* Nothing else is taken while this is held, so it may be taken inside a transaction. */
static GMutex lock;
static GCond changed;
static GHashTable *counts, *turns;

static GMutexLocker *enter(void)
{
    GMutexLocker *locked = g_mutex_locker_new(&lock);
    if (!counts) {
        counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        turns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    return locked;
}

static void add(const char *key, int change)
{
    g_autoptr(GMutexLocker) locked = enter();
    int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, key)) + change;
    if (count > 0)
        g_hash_table_insert(counts, g_strdup(key), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(counts, key);
    g_cond_broadcast(&changed);
}

void fp_image_pin(const char *key)
{
    add(key, 1);
}

void fp_image_unpin(const char *key)
{
    add(key, -1);
}

bool fp_image_is_pinned(const char *key)
{
    g_autoptr(GMutexLocker) locked = enter();
    return g_hash_table_contains(counts, key);
}

void fp_image_await_unpinned(const char *key, gint64 patience_us)
{
    gint64 deadline = g_get_monotonic_time() + patience_us;
    g_autoptr(GMutexLocker) locked = enter();
    while (g_hash_table_contains(counts, key) && g_cond_wait_until(&changed, &lock, deadline))
        continue;
}

char *fp_image_pins_text(void)
{
    g_autoptr(GMutexLocker) locked = enter();
    g_autofree char **keys = (char **)g_hash_table_get_keys_as_array(counts, NULL);
    g_autoptr(json_t) list = fp_json_strings(keys);
    return fp_json_text(list, JSON_COMPACT);
}

bool fp_image_turn_take(const char *key, gint64 patience_us)
{
    gint64 deadline = g_get_monotonic_time() + patience_us;
    g_autoptr(GMutexLocker) locked = enter();
    while (g_hash_table_contains(turns, key))
        if (!g_cond_wait_until(&changed, &lock, deadline))
            return false;
    return g_hash_table_add(turns, g_strdup(key));
}

void fp_image_turn_end(const char *key)
{
    g_autoptr(GMutexLocker) locked = enter();
    g_hash_table_remove(turns, key);
    g_cond_broadcast(&changed);
}
