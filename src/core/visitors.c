#include "core/visitors.h"

#include "net/gateway.h"

/* A call that was noted may wait for approval before it mounts the sandbox. */
#define KEPT_US (24 * G_TIME_SPAN_HOUR)

typedef struct {
    fp_id sandbox;
    const fp_policy *policy;
    bool has_several;
    gint64 noted_at;
} visitor;

static GMutex lock;
static GHashTable *visitors; /* by sandbox */

static void free_visitor(void *data)
{
    visitor *gone = data;
    fp_policy_unref(gone->policy);
    g_free(gone);
}

static gboolean has_left(G_GNUC_UNUSED void *sandbox, void *data, G_GNUC_UNUSED void *nothing)
{
    const visitor *known = data;
    if (g_get_monotonic_time() < known->noted_at + KEPT_US)
        return FALSE;
    g_autoptr(fp_egress) mounted = fp_gateway_find(&known->sandbox);
    return !mounted;
}

void fp_visitors_note(const fp_id *sandbox, const fp_policy *policy)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!visitors)
        visitors = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_visitor);
    visitor *known = g_hash_table_lookup(visitors, sandbox->text);
    if (!known) {
        g_hash_table_foreach_remove(visitors, has_left, NULL);
        known = g_memdup2(&(visitor){ *sandbox, fp_policy_ref(policy) }, sizeof *known);
        g_hash_table_insert(visitors, known->sandbox.text, known);
    }
    known->has_several |= !g_str_equal(known->policy->hash, policy->hash);
    known->noted_at = g_get_monotonic_time();
}

const fp_policy *fp_visitors_policy(const fp_id *sandbox, const fp_policy *own, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const visitor *known = visitors ? g_hash_table_lookup(visitors, sandbox->text) : NULL;
    if (!known || !known->has_several)
        return fp_policy_ref(known ? known->policy : own);
    fp_error_set(
        err, FP_DENIED,
        "agents under several policies have worked in this sandbox, so code in it calls no "
        "tools; use a fork of it");
    return NULL;
}
