/* Tools that add, change, report on and remove tenants. */
#include "core/scope.h"
#include "database/db.h"
#include "live/claim.h"
#include "quota/quota.h"
#include "sandbox/names.h"
#include "tenants/erase.h"
#include "tools/page.h"
#include "tools/tools.h"

#define TENANT_ARG                                                 \
    {                                                              \
        "tenant", FP_STRING, "The tenant's name", .required = true \
    }

enum {
    PAGE = 100
};

static const char *const quota_names[] = { "sandboxes", "running",     "memory",
                                           "disk",      "calls_per_s", NULL };

static const fp_arg terms_args[] = {
    TENANT_ARG,
    { "policy", FP_STRING,
      "A policy file of the host, read once: the most that the tenant may do" },
    { "sandboxes", FP_INTEGER, "How many sandboxes it may have" },
    { "running", FP_INTEGER, "How many commands it may run at once" },
    { "memory", FP_SIZE, "What the memory limits of its running sandboxes may add up to" },
    { "disk", FP_SIZE, "Disk space for all its sandboxes and snapshots" },
    { "calls_per_s", FP_NUMBER, "How many calls it may make in a second" },
    { 0 },
};

static json_t *quota(int64_t most)
{
    return most ? json_integer(most) : json_null();
}

static json_t *describe(const fp_tenant *tenant)
{
    const fp_quotas *most = &tenant->quotas;
    return json_pack("{ss so so s{so so so so so}}", "tenant", tenant->name, "created",
                     fp_json_time(tenant->created_us), "policy", fp_policy_identity(tenant->policy),
                     "quotas", "sandboxes", quota(most->sandboxes), "running", quota(most->running),
                     "memory", quota(most->memory), "disk", quota(most->disk), "calls_per_s",
                     most->calls_per_s > 0 ? json_real(most->calls_per_s) : json_null());
}

static int check_terms(const fp_call *call, char **lifted, fp_error *err)
{
    for (; *lifted; lifted++)
        if (!g_strv_contains(quota_names, *lifted))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "'%.40s' is no quota; write sandboxes, running, memory, disk or calls_per_s",
                *lifted);
    if (fp_arg_integer(call, "sandboxes", 1) == 0 || fp_arg_integer(call, "running", 1) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "sandboxes and running must be at least 1");
    return 0;
}

static double amended(const fp_call *call, char **lifted, const char *name, double before)
{
    return fp_arg_number(call, name,
                         g_strv_contains((const char *const *)lifted, name) ? 0 : before);
}

typedef struct {
    fp_call *call;
    const fp_policy *policy; /* NULL to keep it */
    bool is_new;
} change;

static int write_terms(void *context, fp_error *err)
{
    const change *wanted = context;
    fp_call *call = wanted->call;
    const char *name = fp_arg_string(call, "tenant");
    g_auto(GStrv) lifted = fp_json_strv(json_object_get(call->args, "lift"));
    g_auto(fp_tenant) tenant = { 0 };
    int added = wanted->is_new ? fp_tenant_add(name, err) : 1;
    if (added == 0)
        return fp_fail(err, FP_ALREADY_EXISTS,
                       "a tenant is already named '%s'; change it with `forkpen tenant set`", name);
    if (added < 0 || check_terms(call, lifted, err) < 0 || fp_tenant_find(name, &tenant, err) < 0)
        return -1;
    const fp_quotas old = tenant.quotas;
    fp_tenant changed = tenant;
    changed.policy = wanted->policy ? wanted->policy : tenant.policy;
    changed.quotas =
        (fp_quotas){ (int64_t)amended(call, lifted, "sandboxes", (double)old.sandboxes),
                     (int64_t)amended(call, lifted, "running", (double)old.running),
                     (int64_t)amended(call, lifted, "memory", (double)old.memory),
                     (int64_t)amended(call, lifted, "disk", (double)old.disk),
                     amended(call, lifted, "calls_per_s", old.calls_per_s) };
    return fp_tenant_save(&changed, err) < 0
               ? -1
               : json_object_update_new(call->result, describe(&changed));
}

static int set_terms(fp_call *call, bool is_new, fp_error *err)
{
    const char *file = fp_arg_string(call, "policy");
    fp_autopolicy policy = file ? fp_operator_policy(call->caller, file, NULL, err) : NULL;
    if ((file && !policy) || fp_name_check(fp_arg_string(call, "tenant"), err) < 0 ||
        fp_db_transaction(write_terms, &(change){ call, policy, is_new }, err) < 0)
        return -1;
    return fp_db_sync(err);
}

static int add(fp_call *call, fp_error *err)
{
    return set_terms(call, true, err);
}

const fp_tool fp_tool_tenant_add = {
    .name = "tenant_add",
    .help = "Add a tenant. By default it has no network and no quotas.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = terms_args,
    .run = add,
};

static int set(fp_call *call, fp_error *err)
{
    return set_terms(call, false, err);
}

const fp_tool fp_tool_tenant_set = {
    .name = "tenant_set",
    .help = "Change a tenant's ceiling policy or quotas. What is left out stays as it is.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = terms_args,
    .shared_args =
        (const fp_arg[]){ { "lift", FP_STRINGS, "Quotas to do away with, by name" }, { 0 } },
    .run = set,
};

static json_t *describe_with_usage(const char *name, fp_error *err)
{
    g_auto(fp_tenant) tenant = { 0 };
    int64_t sandboxes = fp_tenant_find(name, &tenant, err) < 0 ? -1 : fp_quota_sandboxes(name, err);
    int64_t disk = sandboxes < 0 ? -1 : fp_quota_disk(name, err);
    if (disk < 0)
        return NULL;
    fp_claimed claimed = fp_claims_of(name);
    json_t *description = describe(&tenant);
    json_object_set_new(
        description, "usage",
        json_pack("{sI sf sI sI sI sI}", "calls", (json_int_t)tenant.calls, "cpu_time_s",
                  tenant.cpu_time_s, "disk", (json_int_t)disk, "sandboxes", (json_int_t)sandboxes,
                  "running", (json_int_t)claimed.running, "memory", (json_int_t)claimed.memory));
    return description;
}

static int list(fp_call *call, fp_error *err)
{
    g_auto(GStrv) names = fp_tenant_names(err);
    if (!names)
        return -1;
    int64_t count = g_strv_length(names), offset = MIN(fp_arg_integer(call, "offset", 0), count);
    json_t *page = json_array();
    json_object_set_new(call->result, "tenants", page);
    for (int64_t i = offset; i < MIN(count, offset + PAGE); i++)
        if (json_array_append_new(page, describe_with_usage(names[i], err)) < 0 &&
            err->code != FP_NOT_FOUND)
            return -1;
    if (count > offset + PAGE)
        json_object_set_new(call->result, "next_offset", json_integer(offset + PAGE));
    return 0;
}

const fp_tool fp_tool_tenant_list = {
    .name = "tenant_list",
    .help = "List the tenants by name, with their quotas and usage.",
    .role = FP_OPERATOR,
    .args = (const fp_arg[]){ FP_OFFSET_ARG, { 0 } },
    .run = list,
};

static int usage(fp_call *call, fp_error *err)
{
    const char *name = call->caller->tenant ? call->caller->tenant : fp_arg_string(call, "tenant");
    if (!name)
        return fp_fail(err, FP_MISSING_ARGS, "tenant_usage needs the argument 'tenant'");
    json_t *description = describe_with_usage(name, err);
    return description ? json_object_update_new(call->result, description) : -1;
}

const fp_tool fp_tool_tenant_usage = {
    .name = "tenant_usage",
    .help = "Report a tenant's calls and CPU time so far, and what it uses now of its quotas.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args =
        (const fp_arg[]){ { "tenant", FP_STRING, "Its name. A tenant leaves this out" }, { 0 } },
    .run = usage,
};

static int remove_tenant(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "tenant");
    if (fp_call_require_started(call, err) < 0 || fp_tenant_erase(name, err) < 0)
        return -1;
    return json_object_set_new(call->result, "tenant", json_string(name));
}

const fp_tool fp_tool_tenant_remove = {
    .name = "tenant_remove",
    .help = "End all that a tenant runs, and erase its data, ledger entries included.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ TENANT_ARG, { 0 } },
    .run = remove_tenant,
};
