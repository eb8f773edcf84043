#include "quota/history_size.h"

#include "history/query.h"
#include "history/tree.h"
#include "limits/layer_size.h"

enum {
    /* Two forks at one moment can each take the other for proof that their layers were counted. */
    TRUSTED_US = 60 * G_USEC_PER_SEC,
};

typedef struct {
    gint64 since;
    int64_t counted; /* -1 until the count that began then has ended */
    int64_t added;
} tally;

static GMutex lock;
static GHashTable *tallies;

static tally *tally_of(const char *tenant)
{
    tally *found = tallies ? g_hash_table_lookup(tallies, tenant) : NULL;
    return found && g_get_monotonic_time() - found->since < TRUSTED_US ? found : NULL;
}

static int64_t count(const char *tenant, fp_error *err)
{
    g_autoptr(GArray) layers = fp_query_ids(
        fp_select_rows(err,
                       "WITH RECURSIVE used(id) AS (SELECT head FROM steps JOIN sandboxes ON id = "
                       "sandbox WHERE tenant = ?1 UNION SELECT head FROM snapshots WHERE tenant = "
                       "?1 UNION SELECT parent FROM layers JOIN used USING (id)) "
                       "SELECT id FROM used WHERE id NOT NULL",
                       "t", tenant),
        err);
    if (!layers)
        return -1;
    int64_t in_layers = fp_layers_size((fp_id *)layers->data, layers->len);
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT total(length(command)) FROM steps JOIN sandboxes ON id = sandbox WHERE tenant = ?",
        "t", tenant);
    return query && fp_query_step(query, err) > 0 ? in_layers + sqlite3_column_int64(query, 0) : -1;
}

/* The tally begins first, so that a step during the count may be in both, but not in neither. */
int64_t fp_history_size(const char *tenant, fp_error *err)
{
    tally begun = { g_get_monotonic_time(), -1 };
    g_mutex_lock(&lock);
    if (!tallies)
        tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(tallies, g_strdup(tenant), g_memdup2(&begun, sizeof begun));
    g_mutex_unlock(&lock);

    int64_t bytes = count(tenant, err);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    tally *found = tally_of(tenant);
    if (found && found->since == begun.since)
        found->counted = bytes;
    return bytes;
}

int64_t fp_history_size_bound(const char *tenant)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const tally *found = tally_of(tenant);
    return found && found->counted >= 0 ? found->counted + found->added : -1;
}

void fp_history_size_forget(const char *tenant)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (tallies)
        g_hash_table_remove(tallies, tenant);
}

/* With NULL, whether any tenant may be. */
static bool is_tallied(const char *tenant)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return tenant ? tally_of(tenant) != NULL : tallies != NULL;
}

static char *tenant_of(const fp_id *sandbox)
{
    fp_error ignored;
    g_autoptr(fp_query) query =
        fp_select_rows(&ignored, "SELECT tenant FROM sandboxes WHERE id = ?", "d", sandbox);
    return query && fp_query_step(query, &ignored) > 0 ? g_strdup(fp_query_text(query, 0)) : NULL;
}

static bool had_layers(const char *tenant, const GArray *layers, const fp_id *sandbox,
                       int64_t number)
{
    fp_error ignored;
    fp_id head = fp_tree_head(layers);
    return !*head.text ||
           fp_execute(&ignored,
                      "SELECT 1 FROM steps JOIN sandboxes ON id = sandbox WHERE head = ?1 AND "
                      "+tenant = ?2 AND (sandbox, number) != (?3, ?4) UNION ALL "
                      "SELECT 1 FROM snapshots WHERE head = ?1 AND +tenant = ?2",
                      "dtdi", &head, tenant, sandbox, number) > 0;
}

void fp_history_size_note(const fp_id *sandbox, const fp_step *step, int64_t number)
{
    g_autofree char *tenant = is_tallied(NULL) ? tenant_of(sandbox) : NULL;
    if (!tenant || !is_tallied(tenant))
        return;
    if (step->over && !had_layers(tenant, step->over, sandbox, number))
        fp_history_size_forget(tenant);
    int64_t bytes =
        (int64_t)strlen(step->command) + fp_layers_size(step->layer, step->layer != NULL);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    tally *found = tally_of(tenant);
    if (found)
        found->added += bytes;
}
