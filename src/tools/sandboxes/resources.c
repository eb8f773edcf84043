/* Tools that say what sandboxes are using. */
#include <math.h>
#include <sys/statvfs.h>

#include "base/state.h"
#include "database/db.h"
#include "limits/layer_size.h"
#include "live/usage/breaches.h"
#include "live/usage/gauge.h"
#include "quota/quota.h"
#include "tools/page.h"
#include "tools/tools.h"

typedef struct {
    const fp_sandbox *sandbox;
    bool running;
    fp_amounts used;
} usage_row;

static json_t *describe_amounts(const fp_amounts *amounts, bool zero_is_none)
{
    json_t *object = json_object();
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++) {
        double amount = fp_amount_of(amounts, fp_resources[i]);
        json_object_set_new(object, fp_limit_name(fp_resources[i]),
                            zero_is_none && amount == 0 ? json_null()
                            : fp_resources[i] == FP_LIMIT_CPUS
                                ? json_real(round(amount * 100) / 100)
                                : json_integer((json_int_t)amount));
    }
    return object;
}

static json_t *describe_limits(const fp_limits *limits)
{
    fp_amounts amounts = fp_limits_amounts(limits);
    return describe_amounts(&amounts, true);
}

static json_t *describe_soft_limits(const fp_soft_limits *soft)
{
    if (!soft->action)
        return json_null();
    json_t *object = describe_amounts(&soft->amounts, true);
    json_object_update_new(
        object, json_pack("{s:s, s:o?, s:o?}", "action", soft->action, "after_s",
                          soft->after_s > 0 ? json_real(soft->after_s) : NULL, "violations",
                          soft->violations ? json_integer(soft->violations) : NULL));
    return object;
}

static usage_row measure(const fp_sandbox *sandbox, GHashTable *samples)
{
    const fp_sample *sample = g_hash_table_lookup(samples, sandbox->id.text);
    return sample ? (usage_row){ sandbox, true, sample->used }
                  : (usage_row){ sandbox, .used.disk = fp_sandbox_disk(sandbox) };
}

static json_t *describe_row(const usage_row *row, fp_error *err)
{
    const fp_sandbox *sandbox = row->sandbox;
    json_t *breaches = fp_breaches_describe(&sandbox->id, err);
    if (!breaches)
        return NULL;
    return json_pack("{s:s, s:s, s:s, s:b, s:o, s:o, s:o, s:o}", "id", sandbox->id.text, "name",
                     sandbox->name, "state", fp_sandbox_state_name(sandbox->state), "running",
                     row->running, "usage", describe_amounts(&row->used, false), "limits",
                     describe_limits(&sandbox->settings->limits), "soft_limits",
                     describe_soft_limits(&sandbox->settings->soft), "breaches", breaches);
}

/* Each layer once, however many forks share it, and also those that were undone. */
static int64_t stored_bytes(fp_error *err)
{
    g_autoptr(GArray) layers = g_array_new(false, false, sizeof(fp_id));
    g_autoptr(fp_query) query = fp_query_new("SELECT id FROM layers", err);
    int status = -1;
    for (fp_id layer; query && (status = fp_query_step(query, err)) > 0;)
        if (fp_id_parse(fp_query_text(query, 0), &layer))
            g_array_append_val(layers, layer);
    g_clear_pointer(&query, fp_query_free);
    return status < 0 ? -1 : fp_layers_size((fp_id *)layers->data, layers->len);
}

static void add_sample(G_GNUC_UNUSED void *id, void *value, void *sum)
{
    const fp_sample *sample = value;
    fp_amounts *total = sum;
    total->cpus += sample->used.cpus;
    total->memory += sample->used.memory;
    total->pids += sample->used.pids;
    total->disk += sample->unrecorded_disk;
}

static int report_total(fp_call *call, GHashTable *samples, fp_error *err)
{
    const char *tenant = call->caller->tenant;
    struct statvfs fs = { 0 };
    fp_amounts total = { .disk = tenant ? fp_quota_disk(tenant, err) : stored_bytes(err) };
    if (total.disk < 0)
        return -1;
    g_hash_table_foreach(samples, add_sample, &total);
    json_object_update_new(call->result,
                           json_pack("{s:i, s:o}", "running", (int)g_hash_table_size(samples),
                                     "usage", describe_amounts(&total, false)));
    if (tenant)
        return 0;
    fstatvfs(fp_state.fd, &fs);
    return json_object_update_new(
        call->result, json_pack("{s:{s:i, s:I, s:I}}", "host", "cpus", (int)g_get_num_processors(),
                                "memory", (json_int_t)fp_machine_memory(), "free_disk",
                                (json_int_t)fs.f_bavail * (json_int_t)fs.f_frsize));
}

static int report_sandbox(fp_call *call, const char *name, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(name, err);
    if (!sandbox)
        return -1;
    call->sandbox = sandbox->id;
    g_autoptr(GHashTable) samples = fp_gauge_sample_all(&sandbox->id);
    usage_row row = measure(sandbox, samples);
    json_t *description = describe_row(&row, err);
    return description ? json_object_update_new(call->result, description) : -1;
}

static int resources(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    if (name)
        return report_sandbox(call, name, err);
    json_object_set_new(call->result, "limits", describe_limits(fp_limits_defaults()));
    if (call->caller->role != FP_OPERATOR)
        return 0;
    g_autoptr(GHashTable) samples = fp_gauge_sample_tenant(call->caller->tenant);
    return report_total(call, samples, err);
}

const fp_tool fp_tool_resources = {
    .name = "resources",
    .help = "Report the CPUs, memory, processes and disk that a sandbox uses, against its limits.",
    .args = (const fp_arg[]){ { "sandbox", FP_STRING,
                                "Its name or id. Without it: the default limits, and for an "
                                "operator the total of all sandboxes" },
                              { 0 } },
    .run = resources,
    .family = FP_FAMILY_INFO,
    .keeps_to_scope = true,
};

static int busiest_first(const void *a, const void *b)
{
    const usage_row *left = a, *right = b;
    if (left->running != right->running)
        return right->running - left->running;
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++) {
        double more = fp_amount_of(&right->used, fp_resources[i]) -
                      fp_amount_of(&left->used, fp_resources[i]);
        if (more != 0)
            return more > 0 ? 1 : -1;
    }
    return 0;
}

static int report_page(fp_call *call, GArray *rows, fp_error *err)
{
    size_t offset = (size_t)fp_arg_integer(call, "offset", 0);
    size_t end = MIN(offset + (size_t)fp_page_size(call), rows->len);
    json_t *page = json_array();
    json_object_set_new(call->result, "sandboxes", page);
    if (end < rows->len)
        json_object_set_new(call->result, "next_offset", json_integer((json_int_t)end));
    for (size_t i = offset; i < end; i++)
        if (json_array_append_new(page, describe_row(&g_array_index(rows, usage_row, i), err)) < 0)
            return -1;
    return 0;
}

static int dashboard(fp_call *call, fp_error *err)
{
    g_autoptr(GHashTable) samples = fp_gauge_sample_tenant(call->caller->tenant);
    g_autoptr(GPtrArray) all =
        fp_sandbox_list(&(fp_sandbox_filter){ .tenant = call->caller->tenant }, 0, G_MAXINT, err);
    if (!all || report_total(call, samples, err) < 0)
        return -1;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(usage_row));
    json_t *states = json_object();
    for (guint i = 0; i < all->len; i++) {
        usage_row row = measure(all->pdata[i], samples);
        const char *state = fp_sandbox_state_name(row.sandbox->state);
        json_int_t so_far = json_integer_value(json_object_get(states, state));
        json_object_set_new(states, state, json_integer(so_far + 1));
        g_array_append_val(rows, row);
    }
    json_object_update_new(call->result,
                           json_pack("{s:i, s:o}", "count", (int)all->len, "states", states));
    g_array_sort(rows, busiest_first);
    return report_page(call, rows, err);
}

const fp_tool fp_tool_dashboard = {
    .name = "dashboard",
    .help = "Give an overview: what all sandboxes use together, and each one, busiest first.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args =
        (const fp_arg[]){
            FP_OFFSET_ARG,
            { "limit", FP_INTEGER, "How many sandboxes to list: 100, up to 1,000",
              .for_tenants = true },
            { 0 },
        },
    .run = dashboard,
};
