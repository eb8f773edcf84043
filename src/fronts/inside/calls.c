#include "fronts/inside/calls.h"

#include "base/units.h"
#include "call/protocol.h"
#include "core/dispatch.h"
#include "core/scope.h"
#include "live/visit.h"
#include "net/proxy/exchange.h"

static int check_request(const fp_http *request, fp_error *err)
{
    if (!g_str_equal(request->method, "POST") || !fp_http_get(request, FP_CALL_HEADER))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a tool call is a POST with the header " FP_CALL_HEADER
                       "; use `forkpen call`");
    return 0;
}

static GString *read_arguments(fp_passage *passage, fp_stream *client, fp_http *request,
                               fp_error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool fits = request->framing != FP_BODY_SIZED || request->unread <= FP_CALL_MAX_BYTES;
    fp_expect_promptly(passage);
    if (fits && request->expects_continue && !request->is_old)
        g_string_append(client->unsent, "HTTP/1.1 100 Continue\r\n\r\n");
    int more = fp_stream_flush(client) < 0 ? -1 : 1;
    while (more > 0 && fits) {
        more = fp_http_read_body(request, client, text);
        fits = text->len <= FP_CALL_MAX_BYTES;
    }
    if (fits && more == 0)
        return g_steal_pointer(&text);
    if (fits)
        fp_error_set(err, FP_INVALID_ARGS, "the arguments did not all arrive");
    else
        fp_error_set(err, FP_INVALID_ARGS,
                     "the arguments are larger than %s; pass a file's path instead",
                     fp_format_size(FP_CALL_MAX_BYTES).text);
    return NULL;
}

static json_t *dispatch(fp_passage *passage, int connection, const char *tool,
                        const GString *arguments, fp_error *err)
{
    g_autoptr(fp_settings) settings = fp_egress_settings(passage->egress);
    g_auto(fp_scope) scope = { 0 };
    if (fp_scope_open_inside(&scope, fp_egress_sandbox(passage->egress), settings, err) < 0)
        return NULL;
    fp_caller agent = { .front = "inside",
                        .role = FP_AGENT,
                        .tenant = settings->owner.tenant,
                        .user = settings->owner.user,
                        .uid = getuid(),
                        .environment = (char *[]){ NULL },
                        .umask = settings->umask,
                        .connection = connection,
                        .scope = &scope };
    fp_visit_set_origin(passage->egress);
    json_t *envelope = fp_dispatch_text(&agent, tool, arguments->str, arguments->len);
    fp_visit_set_origin(NULL);
    return envelope;
}

static int answer(fp_passage *passage, fp_stream *client, fp_http *request, fp_error *err)
{
    g_autoptr(GString) arguments = read_arguments(passage, client, request, err);
    g_autoptr(json_t) envelope =
        arguments ? dispatch(passage, client->fd, request->line->str + strlen(FP_CALL_PATH),
                             arguments, err)
                  : NULL;
    if (!envelope)
        return -1;
    /* As ASCII, it is safe on a terminal. */
    g_autofree char *text = fp_json_text(envelope, JSON_COMPACT | JSON_ENSURE_ASCII);
    g_string_append_printf(
        client->unsent,
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n\r\n%s\n",
        strlen(text) + 1, text);
    fp_expect_promptly(passage);
    fp_stream_flush(client);
    return 0;
}

void fp_serve_inside_call(fp_passage *passage, fp_stream *client, fp_http *request)
{
    fp_error err;
    passage->via = "call";
    int status =
        check_request(request, &err) < 0 ? -1 : fp_egress_begin_call(passage->egress, &err);
    if (status == 0) {
        status = answer(passage, client, request, &err);
        fp_egress_end_call(passage->egress);
    }
    if (status < 0)
        fp_exchange_reject(passage, client, NULL, &err);
}
