#include "quota/tenant.h"

#include "history/query.h"

void fp_tenant_clear(fp_tenant *tenant)
{
    g_free(tenant->name);
    fp_policy_cleanup(&tenant->policy);
    *tenant = (fp_tenant){ 0 };
}

int fp_tenant_find(const char *name, fp_tenant *tenant, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT policy, sandboxes, running, memory, disk, calls_per_s, created_us, "
                       "calls, cpu_time_s FROM tenants WHERE name = ? AND NOT leaving",
                       "t", name);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found < 0
                   ? -1
                   : fp_fail(err, FP_NOT_FOUND,
                             "no tenant is named '%.80s'; `forkpen tenant ls` lists them", name);
    *tenant = (fp_tenant){ g_strdup(name),
                           fp_policy_parse(fp_query_text(query, 0), err),
                           { sqlite3_column_int64(query, 1), sqlite3_column_int64(query, 2),
                             sqlite3_column_int64(query, 3), sqlite3_column_int64(query, 4),
                             sqlite3_column_double(query, 5) },
                           sqlite3_column_int64(query, 6),
                           sqlite3_column_int64(query, 7),
                           sqlite3_column_double(query, 8) };
    return tenant->policy ? 0 : -1;
}

int fp_tenant_add(const char *name, fp_error *err)
{
    int added = fp_execute(err,
                           "INSERT INTO tenants (name, created_us) VALUES (?, ?) "
                           "ON CONFLICT DO NOTHING RETURNING 1",
                           "ti", name, g_get_real_time());
    int leaving =
        added ? 0 : fp_execute(err, "SELECT 1 FROM tenants WHERE name = ? AND leaving", "t", name);
    if (leaving > 0)
        fp_error_set(err, FP_CONFLICT, "%s is being removed; finish that with `forkpen tenant rm`",
                     name);
    return leaving ? -1 : added;
}

int fp_tenant_save(const fp_tenant *tenant, fp_error *err)
{
    const fp_quotas *quotas = &tenant->quotas;
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "UPDATE tenants SET policy = ?2, sandboxes = ?3, running = ?4, memory = ?5, "
                       "disk = ?6, calls_per_s = ?7 WHERE name = ?1",
                       "tbiiii", tenant->name, tenant->policy->text, quotas->sandboxes,
                       quotas->running, quotas->memory, quotas->disk);
    if (!query)
        return -1;
    sqlite3_bind_double(query, 7, quotas->calls_per_s);
    return fp_query_step(query, err);
}

GStrv fp_tenant_names(fp_error *err)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(fp_query) query =
        fp_query_new("SELECT name FROM tenants WHERE NOT leaving ORDER BY name", err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        g_strv_builder_add(names, fp_query_text(query, 0));
    return status < 0 ? NULL : g_strv_builder_end(names);
}

void fp_tenant_charge_cpu(const char *name, double seconds)
{
    fp_error ignored;
    fp_execute(&ignored, "UPDATE tenants SET cpu_time_s = cpu_time_s + ?2 / 1e6 WHERE name = ?1",
               "ti", name, (int64_t)(seconds * G_USEC_PER_SEC));
}

char *fp_tenant_qualify(const char *tenant, const char *name)
{
    return tenant ? g_strconcat(tenant, "/", name, NULL) : g_strdup(name);
}
