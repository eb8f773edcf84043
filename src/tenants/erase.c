#include "tenants/erase.h"

#include "approvals/approvals.h"
#include "assets/cache.h"
#include "core/scope.h"
#include "history/query.h"
#include "history/tree.h"
#include "jobs/records.h"
#include "ledger/ledger.h"
#include "live/lifecycle.h"
#include "quota/quota.h"
#include "sandbox/events.h"

enum {
    PATIENCE_US = 30 * G_USEC_PER_SEC,
    PAUSE_US = 10000,
};

static int shut_out(void *name, fp_error *err)
{
    g_auto(fp_tenant) none = { 0 };
    int found = fp_db_run("UPDATE tenants SET leaving = 1 WHERE name = ? RETURNING 1", name, err);
    if (found <= 0)
        return found < 0 ? -1 : fp_tenant_find(name, &none, err);
    return fp_db_run("DELETE FROM tokens WHERE tenant = ?", name, err);
}

static int remove_sandbox(const fp_id *sandbox, fp_error *err)
{
    fp_id removed;
    return fp_sandbox_release(sandbox->text, (fp_release){ .discards = true }, &removed, err) < 0 &&
                   err->code != FP_NOT_FOUND
               ? -1
               : 0;
}

/* Those in their first run are only in the list, and those under review only in the table. */
static int remove_sandboxes(const char *name, fp_error *err)
{
    g_autoptr(GPtrArray) listed =
        fp_sandbox_list(&(fp_sandbox_filter){ .tenant = name }, 0, G_MAXINT, err);
    for (guint i = 0; listed && i < listed->len; i++)
        if (remove_sandbox(&((const fp_sandbox *)listed->pdata[i])->id, err) < 0)
            return -1;
    g_autoptr(GArray) rest =
        listed
            ? fp_query_ids(
                  fp_select_rows(err, "SELECT id FROM sandboxes WHERE tenant = ?", "t", name), err)
            : NULL;
    for (guint i = 0; rest && i < rest->len; i++)
        if (remove_sandbox(&g_array_index(rest, fp_id, i), err) < 0)
            return -1;
    return rest ? 0 : -1;
}

/* A call that was under way may yet make a sandbox or ask a question. */
static int end_activity(const char *name, fp_error *err)
{
    g_autofree char *realm = fp_tenant_realm(name);
    for (gint64 deadline = g_get_monotonic_time() + PATIENCE_US;; g_usleep(PAUSE_US)) {
        bool was_idle = fp_quota_retire(name);
        if (remove_sandboxes(name, err) < 0 ||
            fp_execute(err, "DELETE FROM approvals WHERE realm = ?", "b", realm) < 0)
            return -1;
        fp_approvals_expire();
        if (was_idle)
            return 0;
        if (g_get_monotonic_time() > deadline)
            return fp_fail(err, FP_CONFLICT,
                           "%s is shut out, but a call of its own has not ended; repeat this",
                           name);
    }
}

static int delete_rows(void *name, fp_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM snapshots WHERE tenant = ?",
        "DELETE FROM bundles WHERE tenant = ?",
        "DELETE FROM places WHERE tenant = ?",
        "DELETE FROM secrets WHERE tenant = ?",
        "DELETE FROM custom_tools WHERE tenant = ?",
        "DELETE FROM standing_rules WHERE realm = CAST('@' || ? AS BLOB)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        if (fp_db_run(statements[i], name, err) < 0)
            return -1;
    return 0;
}

/* Together, so that a row that comes later finds no tenant, and is erased as it is added. */
static int delete_tenant(void *name, fp_error *err)
{
    return fp_ledger_erase(name, err) < 0
               ? -1
               : fp_db_run("DELETE FROM tenants WHERE name = ?", name, err);
}

int fp_tenant_erase(const char *name, fp_error *err)
{
    if (fp_db_transaction(shut_out, (void *)name, err) < 0 || fp_db_sync(err) < 0 ||
        end_activity(name, err) < 0 || fp_jobs_forget_tenant(name, err) < 0 ||
        fp_cache_forget_tenant(name, err) < 0 ||
        fp_db_transaction(delete_rows, (void *)name, err) < 0)
        return -1;
    fp_events_forget_tenant(name);
    fp_tree_collect();
    if (fp_db_transaction(delete_tenant, (void *)name, err) < 0)
        return -1;
    return fp_db_scrub(err) < 0
               ? fp_fail_prefix(
                     err, "%s is removed, but the database's free space may hold its data", name)
               : fp_db_sync(err);
}
