/* An HTTP request to a server that runs inside a sandbox. */
#include "base/clock.h"
#include "net/fetch.h"
#include "net/gateway.h"
#include "net/options.h"
#include "providers/admission.h"
#include "tools/encoding.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    DEFAULT_TIMEOUT_S = 30,
    DEFAULT_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20,
    LONGEST_SILENCE_S = 600,
};

static bool is_target(const char *path)
{
    const char *end = path;
    while (g_ascii_isgraph(*end))
        end++;
    return *path == '/' && !*end;
}

static fp_http *compose(const fp_call *call, const fp_destination *to, fp_error *err)
{
    const char *method = fp_arg_string(call, "method"), *path = fp_arg_string(call, "path"), *name;
    json_t *headers = json_object_get(call->args, "headers"), *value;
    const json_t *body = json_object_get(call->args, "body");
    g_autoptr(fp_http) request = fp_http_new();
    request->method = method ? method : "GET";
    g_string_assign(request->line, path ? path : "/");
    if (!is_target(request->line->str)) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "path starts with /, and has spaces and the like as %%20");
        return NULL;
    }
    request->unread = json_string_length(body);
    request->framing = request->unread || *request->method == 'P' ? FP_BODY_SIZED : FP_BODY_NONE;
    g_autofree char *host = g_strdup_printf("localhost:%u", to->port);
    fp_http_add(request, "Host", host);
    json_object_foreach (headers, name, value)
        fp_http_add(request, name, json_string_value(value));
    return fp_fetch_check_headers(headers, err) < 0 ? NULL : g_steal_pointer(&request);
}

/* What listens on these is forkpen, and they lead out of the sandbox. */
static bool leads_outside(fp_egress *egress, uint16_t port)
{
    g_autoptr(GArray) forwarded = fp_egress_loopback_ports(egress);
    for (guint i = 0; i < forwarded->len; i++)
        if (g_array_index(forwarded, fp_destination, i).port == port)
            return true;
    return port == FP_PROXY_PORT;
}

static int fail_closed(const fp_destination *to, fp_error *err)
{
    return fp_fail(err, FP_UNAVAILABLE,
                   "nothing in the sandbox listens on %u: the port is not open", to->port);
}

static fp_passage *enter(fp_call *call, const fp_destination *to, fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_sandbox_settings(call->sandbox.text, &(fp_id){ 0 }, err);
    if (settings && !fp_is_native(settings))
        fp_error_set(err, FP_UNSUPPORTED, "only a native sandbox's ports can be reached");
    if (!settings || !fp_is_native(settings))
        return NULL;
    g_autoptr(fp_egress) egress = fp_gateway_find(&call->sandbox);
    if (!egress) {
        fail_closed(to, err);
        return NULL;
    }
    if (leads_outside(egress, to->port)) {
        fp_error_set(err, FP_DENIED, "port %u leads out of the sandbox; use http_request",
                     to->port);
        return NULL;
    }
    fp_passage *passage = fp_passage_begin(egress, "port_request", false, err);
    double timeout_s =
        fp_arg_number(call, "timeout_s", call->caller->stream ? 0 : DEFAULT_TIMEOUT_S);
    if (passage)
        passage->patience =
            (fp_patience){ passage->patience.cut, call->caller->connection,
                           fp_deadline(g_get_monotonic_time(), timeout_s), LONGEST_SILENCE_S };
    return passage;
}

static json_t *describe(const fp_http *response)
{
    json_t *headers = json_array();
    for (guint i = 0; i < response->fields->len; i++) {
        const fp_http_field *field = &g_array_index(response->fields, fp_http_field, i);
        json_array_append_new(headers, json_pack("[oo]", fp_json_bytes(field->name->str),
                                                 fp_json_bytes(field->value->str)));
    }
    return json_pack("{si so}", "status", response->status, "headers", headers);
}

/* A caller with a stream gets the result as a line of JSON, and then the body as it comes. */
static int relay_body(const fp_call *call, fp_http *response, fp_stream *server, fp_error *err)
{
    FILE *out = call->caller->stream;
    g_autofree char *head = fp_json_text(call->result, JSON_COMPACT);
    g_autoptr(GString) piece = g_string_append_c(g_string_new(head), '\n');
    for (int more = 1;;) {
        if (fwrite(piece->str, 1, piece->len, out) < piece->len || fflush(out) != 0)
            return fp_fail(err, FP_INTERRUPTED, "the caller stopped reading");
        if (!more)
            return 0;
        if ((more = fp_http_read_body(response, server, g_string_truncate(piece, 0))) < 0)
            return fp_fail_errno(err, "read the response's body");
    }
}

static int report_body(const fp_call *call, fp_http *response, fp_stream *server, fp_error *err)
{
    size_t most = (size_t)fp_arg_integer(call, "max_bytes", DEFAULT_BYTES);
    g_autoptr(GString) body = g_string_new(NULL);
    for (int more = 1; more && body->len <= most;)
        if ((more = fp_http_read_body(response, server, body)) < 0)
            return fp_fail_errno(err, "read the response's body");
    size_t size = MIN(body->len, most);
    return json_object_update_new(
        call->result,
        json_pack("{so sb}", "body", fp_json_content(body->str, size, fp_content_is_base64(call)),
                  "truncated", body->len > most));
}

static int exchange(fp_call *call, const fp_http *request, fp_stream *server, fp_error *err)
{
    fp_http_put_head(server, request, request->framing, true);
    g_string_append_len(server->unsent, json_string_value(json_object_get(call->args, "body")),
                        (gssize)request->unread);
    /* If this fails, reading tells why: a server may answer before it has read it all. */
    fp_stream_flush(server);
    g_autoptr(fp_http) response = fp_http_read_response(server, request->method, err);
    if (!response)
        return -1;
    if (response->status < 200)
        return fp_fail(err, FP_UNSUPPORTED, "the server in the sandbox switched protocols");
    json_object_update_new(call->result, describe(response));
    return (call->caller->stream ? relay_body : report_body)(call, response, server, err);
}

static int port_request(fp_call *call, fp_error *err)
{
    int64_t port = fp_arg_integer(call, "port", 0);
    if (port < 1 || port > UINT16_MAX)
        return fp_fail(err, FP_INVALID_ARGS, "a port is from 1 to %d", UINT16_MAX);
    if (fp_arg_integer(call, "max_bytes", 0) > MOST_BYTES)
        return fp_fail(err, FP_TOO_LARGE, "max_bytes may be %d at most", MOST_BYTES);
    fp_address loopback = fp_address_of_ipv4((const uint8_t[]){ 127, 0, 0, 1 });
    fp_destination to = fp_destination_at(&loopback, (uint16_t)port);
    g_autoptr(fp_http) request = compose(call, &to, err);
    g_autoptr(fp_passage) passage = request ? enter(call, &to, err) : NULL;
    if (!passage)
        return -1;
    g_autoptr(fp_stream) server =
        fp_inside_connect(fp_egress_inside(passage->egress), &to, &passage->patience);
    if (!server)
        return fail_closed(&to, err);
    fp_call_mark_started(call);
    return exchange(call, request, server, err);
}

const fp_tool fp_tool_port_request = {
    .name = "port_request",
    .help = "Make an HTTP request to a server that is running in a sandbox.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "port", FP_INTEGER, "On the sandbox's loopback", .required = true },
            { "path", FP_STRING, "With its query; / by default" },
            { "method", FP_STRING, "GET by default",
              .choices = (const char *const[]){ "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE",
                                                "OPTIONS", NULL } },
            { "headers", FP_STRING_MAP, "To send", .secret = true },
            { "body", FP_TEXT, "What to send", .secret = true, .means = FP_IS_CODE },
            { "timeout_s", FP_DURATION, "For all of it; 30 s by default", .means = FP_IS_RUN_TIME },
            { "max_bytes", FP_SIZE, "How much of the response's body to keep: 1 MiB, up to 16",
              .means = FP_IS_OUTPUT_SIZE },
            { "encoding", FP_STRING, "Of the response's body",
              .choices = (const char *const[]){ "utf-8", "base64", NULL } },
            { 0 },
        },
    .run = port_request,
    .family = FP_FAMILY_COMMANDS,
    .result_is_secret = true, /* it may set a cookie */
};
