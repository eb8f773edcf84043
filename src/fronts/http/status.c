/* What a load balancer and Prometheus ask. */
#include "core/metrics.h"
#include "database/db.h"
#include "fronts/http/routes.h"
#include "live/mounted.h"

static void report_health(fp_http_request *request)
{
    g_autoptr(json_t) health = json_pack("{sb}", "ok", true);
    fp_http_reply_json(request, 200, health);
}

const fp_http_route fp_route_health = { "GET", "/healthz", report_health, .is_public = true };

static int write_sandboxes(GString *out, fp_error *err)
{
    g_autoptr(GPtrArray) mounted = fp_mounted_all();
    g_string_append_printf(out,
                           "# HELP forkpen_mounted_sandboxes Those that have processes.\n"
                           "# TYPE forkpen_mounted_sandboxes gauge\n"
                           "forkpen_mounted_sandboxes %u\n"
                           "# HELP forkpen_sandboxes Those that are kept.\n"
                           "# TYPE forkpen_sandboxes gauge\n",
                           mounted->len);
    g_autoptr(fp_query) query =
        fp_query_new("SELECT state, count(*) FROM sandboxes GROUP BY 1", err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        g_string_append_printf(out, "forkpen_sandboxes{state=\"%s\"} %s\n", fp_query_text(query, 0),
                               fp_query_text(query, 1));
    return status;
}

static void report_metrics(fp_http_request *request)
{
    fp_error err;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!fp_caller_is_administrator(&request->access.caller)) {
        fp_error_set(&err, FP_DENIED,
                     "the metrics cover every tenant, so they are the administrator's");
        fp_http_refuse(request, 403, &err);
    } else if (write_sandboxes(text, &err) < 0) {
        fp_http_refuse(request, 503, &err);
    } else {
        fp_metrics_write(text);
        fp_http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", text->str,
                      text->len);
    }
}

const fp_http_route fp_route_metrics = { "GET", "/metrics", report_metrics };
