/* The endpoints that describe and list sandboxes. */
#include "fronts/e2b/control.h"
#include "limits/memory.h"

enum {
    MEBIBYTE = 1 << 20
};

/* A sandbox's ports are at PORT-ID.DOMAIN, and any name under `localhost` is the loopback. */
static json_t *domain_for(const fp_http_request *request)
{
    const char *host = fp_http_header(request, "Host"), *port = strrchr(host, ':');
    if (g_str_has_prefix(host, "127.0.0.1") || g_str_has_prefix(host, "[::1]"))
        return json_sprintf("localhost%s", port && !strchr(port, ']') ? port : "");
    return fp_json_bytes(host);
}

static const char *template_of(const json_t *sandbox)
{
    const char *template = fp_e2b_text(json_object_get(sandbox, "labels"), FP_E2B_TEMPLATE_LABEL);
    return template ? template : "base";
}

json_t *fp_e2b_identity(const fp_http_request *request, const json_t *sandbox)
{
    const char *template = template_of(sandbox);
    return json_pack("{ss ss ss ss ss so}", "sandboxID", fp_e2b_text(sandbox, "id"), "templateID",
                     template, "alias", template, "clientID", "forkpen", "envdVersion",
                     FP_E2B_ENVD_VERSION, "domain", domain_for(request));
}

static json_t *metadata_of(const json_t *sandbox)
{
    const char *name;
    json_t *metadata = json_object(), *value;
    json_object_foreach (json_object_get(sandbox, "labels"), name, value)
        if (!g_str_has_prefix(name, FP_E2B_LABELS))
            json_object_set(metadata, name, value);
    return metadata;
}

static const char *state_of(const json_t *sandbox)
{
    return fp_e2b_text_is(sandbox, "state", "stopped") ? "paused" : "running";
}

static int64_t created_us(const json_t *sandbox)
{
    return json_integer_value(json_object_get(sandbox, "created_us"));
}

static int64_t parse_time(const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time)
                : -1;
}

/* Of a sandbox that a tool has shown to the caller. Where it has no limit, the machine's. */
static fp_limits limits_of(const json_t *sandbox)
{
    fp_error ignored;
    g_autoptr(fp_settings) settings =
        fp_sandbox_settings(fp_e2b_text(sandbox, "id"), &(fp_id){ 0 }, &ignored);
    fp_limits limits = settings ? settings->limits : (fp_limits){ 0 };
    limits.cpus = limits.cpus > 0 ? MAX(limits.cpus, 1) : g_get_num_processors();
    limits.memory = limits.memory ? limits.memory : fp_machine_memory();
    return limits;
}

static json_t *describe(const fp_http_request *request, const json_t *sandbox)
{
    fp_limits limits = limits_of(sandbox);
    int64_t end_us = parse_time(fp_e2b_text(sandbox, "expires"));
    const char *on_timeout =
        fp_e2b_text(json_object_get(sandbox, "labels"), FP_E2B_ON_TIMEOUT_LABEL);
    json_t *description = fp_e2b_identity(request, sandbox);
    json_object_update_new(
        description,
        json_pack("{so so ss si sI sI so s{ss sb}}", "startedAt", fp_e2b_time(created_us(sandbox)),
                  "endAt", fp_e2b_time(end_us < 0 ? G_MAXINT64 : end_us), "state",
                  state_of(sandbox), "cpuCount", (int)limits.cpus, "memoryMB",
                  (json_int_t)limits.memory / MEBIBYTE, "diskSizeMB",
                  (json_int_t)limits.disk / MEBIBYTE, "metadata", metadata_of(sandbox), "lifecycle",
                  "onTimeout", on_timeout ? "pause" : "kill", "autoResume", false));
    return description;
}

int fp_e2b_info(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                fp_error *err)
{
    g_autoptr(json_t) sandbox = fp_e2b_call_on(request, "sandbox_info", name, err);
    if (!sandbox)
        return -1;
    const json_t *options = json_object_get(sandbox, "options");
    json_t *description = describe(request, sandbox),
           *rules = json_object_get(options, "allow_net");
    if (json_is_true(json_object_get(options, "offline")))
        json_object_set_new(description, "allowInternetAccess", json_false());
    else if (json_array_size(rules) > 0)
        json_object_set_new(description, "network", json_pack("{sO}", "allowOut", rules));
    return fp_e2b_reply(request, 200, description);
}

static int64_t query_number(const fp_http_request *request, const char *name, int64_t fallback)
{
    const char *given = fp_http_query(request, name);
    return given ? g_ascii_strtoll(given, NULL, 10) : fallback;
}

/* No series is kept, so there is one sample, of now. */
int fp_e2b_metrics(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                   fp_error *err)
{
    g_autoptr(json_t) sandbox = fp_e2b_call_on(request, "resources", name, err);
    if (!sandbox)
        return -1;
    int64_t now_us = g_get_real_time(), now = now_us / G_USEC_PER_SEC;
    if (query_number(request, "start", 0) > now + 1 || query_number(request, "end", now) < now - 1)
        return fp_e2b_reply(request, 200, json_array());
    const json_t *used = json_object_get(sandbox, "usage");
    fp_limits limits = limits_of(sandbox);
    return fp_e2b_reply(
        request, 200,
        json_pack("[{so sI si sf sO sI si sO sI}]", "timestamp", fp_e2b_time(now_us),
                  "timestampUnix", (json_int_t)now, "cpuCount", (int)limits.cpus, "cpuUsedPct",
                  100 * json_number_value(json_object_get(used, "cpus")) / limits.cpus, "memUsed",
                  json_object_get(used, "memory"), "memTotal", (json_int_t)limits.memory,
                  "memCache", 0, "diskUsed", json_object_get(used, "disk"), "diskTotal",
                  (json_int_t)limits.disk));
}

/* The filter is a query string of its own, whose keys and values were escaped beforehand. */
static json_t *read_filter(const fp_http_request *request, fp_error *err)
{
    const char *metadata = fp_http_query(request, "metadata"),
               *template = fp_http_query(request, "template");
    g_autoptr(json_t) labels = json_object();
    g_auto(GStrv) pairs = g_strsplit(metadata ? metadata : "", "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_autofree char *once = g_uri_unescape_string(g_strdelimit(*pair, "+", ' '), NULL);
        const char *sign = once ? strchr(once, '=') : NULL;
        g_autofree char *key = sign ? g_uri_unescape_segment(once, sign, NULL) : NULL;
        g_autofree char *value = key ? g_uri_unescape_string(sign + 1, NULL) : NULL;
        if (!value || json_object_set_new(labels, key, json_string(value)) < 0) {
            fp_error_set(err, FP_INVALID_ARGS,
                         "metadata is written as key=value&key=value, escaped");
            return NULL;
        }
    }
    /* A script that kills all that it lists must not meet the sandboxes of other fronts. */
    json_object_set_new(labels, FP_E2B_FRONT_LABEL, json_string(FP_E2B_FRONT));
    if (template)
        json_object_set_new(labels, FP_E2B_TEMPLATE_LABEL, fp_json_bytes(template));
    return g_steal_pointer(&labels);
}

typedef struct {
    const char *states;
    int64_t started_after_us;
    bool oldest_first;
    const char *after; /* the last place of the previous page */
} listing;

/* Sorts as text in the order of making. A page starts after one, so none is skipped if others go.
 */
static char *place_of(const json_t *sandbox)
{
    return g_strdup_printf("%020" G_GINT64_FORMAT "-%s", created_us(sandbox),
                           fp_e2b_text(sandbox, "id"));
}

static bool is_wanted(const listing *wanted, const json_t *sandbox)
{
    g_autofree char *place = place_of(sandbox);
    int order = wanted->after ? strcmp(place, wanted->after) : 0;
    return (fp_e2b_text_is(sandbox, "state", "ready") ||
            fp_e2b_text_is(sandbox, "state", "stopped")) &&
           (!wanted->states || strstr(wanted->states, state_of(sandbox))) &&
           created_us(sandbox) >= wanted->started_after_us &&
           (!wanted->after || (wanted->oldest_first ? order > 0 : order < 0));
}

static void reply_page(fp_http_request *request, const json_t *all, const listing *wanted,
                       size_t limit)
{
    g_autoptr(json_t) page = json_array();
    g_autofree char *next = NULL;
    const json_t *last = NULL;
    for (size_t i = 0, count = json_array_size(all); i < count && !next; i++) {
        const json_t *sandbox = json_array_get(all, wanted->oldest_first ? count - 1 - i : i);
        if (!is_wanted(wanted, sandbox))
            continue;
        if (json_array_size(page) == limit)
            next = place_of(last);
        else
            json_array_append_new(page, describe(request, last = sandbox));
    }
    fp_http_reply_json(request, 200, page);
    if (next)
        fp_http_set_header(request, "X-Next-Token", next);
}

int fp_e2b_list(fp_http_request *request, G_GNUC_UNUSED const char *name,
                G_GNUC_UNUSED json_t *body, fp_error *err)
{
    bool is_paged = g_str_has_prefix(request->path, "/v2/");
    const char *since = fp_http_query(request, "startedAfter");
    listing wanted = { is_paged ? fp_http_query(request, "state") : "running", parse_time(since),
                       g_strcmp0(fp_http_query(request, "order"), "asc") == 0,
                       fp_http_query(request, "nextToken") };
    if (since && wanted.started_after_us < 0)
        return fp_fail(err, FP_INVALID_ARGS, "startedAfter is a time such as 2030-01-31T12:00:00Z");
    int64_t limit = is_paged ? fp_e2b_page_size(request, err) : G_MAXINT64;
    json_t *labels = limit < 0 ? NULL : read_filter(request, err);
    g_autoptr(json_t) all =
        labels ? fp_e2b_all_pages(request, "sandbox_list",
                                  json_pack("{so sb}", "labels", labels, "brief", true),
                                  "sandboxes", err)
               : NULL;
    if (all)
        reply_page(request, all, &wanted, (size_t)limit);
    return all ? 0 : -1;
}
