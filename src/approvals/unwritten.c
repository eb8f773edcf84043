#include "approvals/unwritten.h"

#include "approvals/approvals.h"

static GMutex lock;
static json_t *by_id; /* oldest first */

void fp_unwritten_keep(const char *id, json_t *value)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!by_id)
        by_id = json_object();
    json_object_set_new(by_id, id, value);
    if (json_object_size(by_id) > FP_MOST_PENDING)
        json_object_del(by_id, json_object_iter_key(json_object_iter(by_id)));
}

json_t *fp_unwritten_find(const char *id)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return json_deep_copy(json_object_get(by_id, id));
}
