#include "cluster/gather.h"

#include "cluster/documents.h"
#include "cluster/peers.h"
#include "cluster/router.h"
#include "cluster/self.h"
#include "cluster/shared.h"
#include "cluster/snapshots.h"
#include "core/args.h"

enum {
    USUAL_PAGE = 100,
    LARGEST_PAGE = 1000,
    PART_S = 20,
};

typedef struct {
    const char *tool;
    const char *list; /* the member of the result that is paged, or NULL */
    GCompareFunc order;
    const char *const *totals; /* those whose numbers add up, or NULL */
} gathering;

static double number_in(const void *slot, const char *object, const char *name)
{
    const json_t *item = *(const json_t *const *)slot;
    const json_t *value = json_object_get(object ? json_object_get(item, object) : item, name);
    return json_is_true(value) ? 1 : json_number_value(value);
}

static int greater_first(const void *a, const void *b, const char *object, const char *name)
{
    double left = number_in(a, object, name), right = number_in(b, object, name);
    return (left < right) - (left > right);
}

static int oldest_first(const void *a, const void *b)
{
    int order = g_strcmp0(fp_text_in(*(json_t *const *)a, "created"),
                          fp_text_in(*(json_t *const *)b, "created"));
    return order ? order : -greater_first(a, b, NULL, "created_us");
}

static int newest_first(const void *a, const void *b)
{
    return oldest_first(b, a);
}

static int busiest_first(const void *a, const void *b)
{
    static const char *const resources[] = { "cpus", "memory", "pids", "disk" };
    int order = greater_first(a, b, NULL, "running");
    for (size_t i = 0; !order && i < G_N_ELEMENTS(resources); i++)
        order = greater_first(a, b, "usage", resources[i]);
    return order;
}

static const char *const usage[] = { "running", "usage", "host", "count", "states", NULL };
static const gathering gatherings[] = {
    { "sandbox_list", "sandboxes", newest_first },
    { "job_list", "jobs", newest_first },
    { "task_list", "tasks", newest_first },
    { "approval_list", "approvals", oldest_first },
    { "dashboard", "sandboxes", busiest_first, usage },
    { "resources", .totals = usage },
    { "tenant_usage", .totals = usage },
};

typedef struct {
    const fp_call *call;
    const gathering *how;
    size_t offset, limit;
} question;

static json_t *ask_page(const json_t *member, const question *asked, json_t *args)
{
    g_autoptr(json_t) body = fp_router_describe_call(asked->call->caller, asked->how->tool, args);
    g_autoptr(json_t) envelope =
        fp_peer_ask(member,
                    &(fp_peer_message){ "call", body, asked->call->caller->connection, PART_S })
            .value;
    return json_incref(json_object_get(envelope, "result"));
}

/* Any of a member's first `offset + limit` may be on the page. */
static json_t *ask_part(const json_t *member, void *context)
{
    const question *asked = context;
    const char *list = asked->how->list;
    if (!asked->offset && g_str_equal(fp_text_in(member, "name"), fp_self.name))
        return json_deep_copy(asked->call->result);
    g_autoptr(json_t) args = json_deep_copy(asked->call->args);
    json_object_del(args, "offset");
    if (asked->offset && fp_tool_arg(asked->call->tool, "limit"))
        json_object_set_new(args, "limit", json_integer(LARGEST_PAGE));
    g_autoptr(json_t) part = ask_page(member, asked, args);
    while (list && json_array_size(json_object_get(part, list)) < asked->offset + asked->limit &&
           json_object_set(args, "offset", json_object_get(part, "next_offset")) == 0) {
        g_autoptr(json_t) page = ask_page(member, asked, args);
        if (!page)
            return NULL;
        json_array_extend(json_object_get(part, list), json_object_get(page, list));
        if (json_object_set(part, "next_offset", json_object_get(page, "next_offset")) < 0)
            json_object_del(part, "next_offset");
    }
    return g_steal_pointer(&part);
}

static void add_to_integer(json_t *sum, json_int_t more)
{
    json_int_t total;
    bool overflows = __builtin_add_overflow(json_integer_value(sum), more, &total);
    json_integer_set(sum, overflows ? G_MAXINT64 : total);
}

static void add_up(json_t *sums, const char *name, json_t *more)
{
    const char *key;
    json_t *sum = json_object_get(sums, name), *value;
    if (!sum)
        json_object_set(sums, name, more);
    else if (json_is_integer(sum))
        add_to_integer(sum, json_integer_value(more));
    else if (json_is_real(sum))
        json_real_set(sum, json_real_value(sum) + json_number_value(more));
    else
        json_object_foreach (more, key, value)
            add_up(sum, key, value);
}

static void fill_page(json_t *result, const json_t *parts, const question *asked)
{
    bool has_more = false;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i),
                     *items = json_object_get(part, asked->how->list);
        has_more |= json_object_get(part, "next_offset") != NULL;
        for (size_t item = 0; item < json_array_size(items); item++)
            g_ptr_array_add(all, json_array_get(items, item));
    }
    g_ptr_array_sort(all, asked->how->order);
    size_t end = asked->offset + asked->limit;
    json_t *page = json_array();
    for (size_t i = asked->offset; i < MIN(end, all->len); i++)
        json_array_append(page, all->pdata[i]);
    json_object_set_new(result, asked->how->list, page);
    json_object_del(result, "next_offset");
    if (has_more || all->len > end)
        json_object_set_new(result, "next_offset", json_integer((json_int_t)end));
}

static int gather(fp_call *call, const gathering *how, fp_error *err)
{
    int64_t limit =
        fp_arg_integer(call, "limit", fp_tool_arg(call->tool, "limit") ? USUAL_PAGE : LARGEST_PAGE);
    question asked = { call, how, (size_t)fp_arg_integer(call, "offset", 0),
                       (size_t)CLAMP(limit, 1, LARGEST_PAGE) };
    g_autoptr(json_t) members = fp_peers(true, err), unreachable = json_array();
    if (!members)
        return -1;
    g_autoptr(json_t) parts = fp_peers_each(members, ask_part, &asked);
    for (const char *const *name = how->totals; name && *name; name++) {
        json_object_del(call->result, *name);
        for (size_t i = 0; i < json_array_size(parts); i++)
            add_up(call->result, *name, json_object_get(json_array_get(parts, i), *name));
    }
    if (how->list)
        fill_page(call->result, parts, &asked);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_is_null(json_array_get(parts, i)))
            json_array_append(unreachable, json_object_get(json_array_get(members, i), "name"));
    return json_array_size(unreachable) ? json_object_set(call->result, "unreachable", unreachable)
                                        : 0;
}

/* No member reports the bucket as its own. */
static int add_saved_snapshots(fp_call *call, fp_error *err)
{
    const char *tenant =
        call->caller->tenant ? call->caller->tenant : fp_arg_string(call, "tenant");
    int64_t bytes = fp_shared_pull(err) < 0 ? -1 : fp_snapshots_weigh(tenant, err);
    json_t *disk = json_object_get(json_object_get(call->result, "usage"), "disk");
    return bytes < 0 ? -1 : json_integer_set(disk, json_integer_value(disk) + bytes);
}

int fp_gather(fp_call *call, fp_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(gatherings); i++)
        if (g_str_equal(gatherings[i].tool, call->tool->name) &&
            gather(call, &gatherings[i], err) < 0)
            return -1;
    return g_str_equal(call->tool->name, "tenant_usage") ? add_saved_snapshots(call, err) : 0;
}
