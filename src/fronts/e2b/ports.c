/*
 * Passes a request on to a server in the sandbox. That server is hostile: it is shown no token, and
 * what it serves either has a host name of its own or is cut off from every origin.
 */
#include "fronts/e2b/routes.h"
#include "fronts/e2b/visit.h"
#include "fronts/http/conduit.h"
#include "net/io/http.h"

static bool is_among(const char *name, const char *const *names)
{
    g_autofree char *lowered = g_ascii_strdown(name, -1);
    return g_strv_contains(names, lowered);
}

static bool is_for_forkpen(const char *name, const char *value)
{
    static const char *const names[] = { "host",
                                         "expect",
                                         "max-forwards",
                                         "x-api-key",
                                         "x-access-token",
                                         "e2b-traffic-access-token",
                                         "e2b-sandbox-id",
                                         "e2b-sandbox-port",
                                         "x-forwarded-host",
                                         NULL };
    return is_among(name, names) || fp_http_is_hop_field(name) ||
           (g_ascii_strcasecmp(name, "Authorization") == 0 &&
            (strstr(value, " fp_") || strstr(value, " e2b_")));
}

typedef struct {
    json_t *headers;
    bool is_by_name; /* else the cookies are those of the server's own name */
} passing;

static void pass_header_on(void *context, const char *name, const char *value)
{
    const passing *on = context;
    json_t *headers = on->headers;
    if (is_for_forkpen(name, value) || (!on->is_by_name && g_ascii_strcasecmp(name, "Cookie") == 0))
        return;
    const char *earlier = fp_e2b_text(headers, name);
    g_autofree char *all = earlier ? g_strconcat(earlier, ", ", value, NULL) : g_strdup(value);
    json_object_set_new(headers, name, fp_json_bytes(all));
}

static json_t *read_request(const fp_http_request *request, const fp_e2b_address *to)
{
    json_t *headers =
        json_pack("{so}", "X-Forwarded-Host", fp_json_bytes(fp_http_header(request, "Host")));
    fp_http_each_header(request, pass_header_on, &(passing){ headers, to->is_by_name });
    return json_pack("{si so so so so}", "port", to->port, "method", fp_json_bytes(request->method),
                     "path", fp_json_bytes(request->target), "headers", headers, "body",
                     json_stringn_nocheck(request->body->str, request->body->len));
}

/* A web server in front of forkpen would obey these, and answer with one of its own files. */
static bool steers_a_proxy(const char *name)
{
    return g_regex_match_simple("^x-(accel-|sendfile|lighttpd-|reproxy-)", name,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Under the server's own name only these pass, as others could bind that name in a browser. */
static bool may_pass_back(const char *name, const char *value, bool is_by_name)
{
    static const char *const harmless[] = { "content-type",
                                            "content-encoding",
                                            "content-language",
                                            "content-range",
                                            "content-disposition",
                                            "accept-ranges",
                                            "etag",
                                            "last-modified",
                                            "location",
                                            "retry-after",
                                            "allow",
                                            NULL };
    /* These would reach beyond the sandbox's own name, to the domain that it shares. */
    static const char *const far_reaching[] = { "clear-site-data", "alt-svc",
                                                "strict-transport-security", NULL };
    if (!is_by_name)
        return is_among(name, harmless) ||
               (g_ascii_strncasecmp(name, "X-", 2) == 0 &&
                g_ascii_strcasecmp(name, "X-Content-Type-Options") != 0);
    bool is_shared_cookie =
        g_ascii_strcasecmp(name, "Set-Cookie") == 0 &&
        g_regex_match_simple(";\\s*domain\\s*=", value, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    return !is_among(name, far_reaching) && !is_shared_cookie;
}

static void pass_back(fp_http_request *request, fp_conduit *conduit, const json_t *head,
                      bool is_by_name)
{
    size_t index;
    json_t *field;
    fp_conduit_reply(conduit, request, NULL);
    fp_http_set_status(request, (unsigned)json_integer_value(json_object_get(head, "status")));
    json_array_foreach (json_object_get(head, "headers"), index, field) {
        const char *name = json_string_value(json_array_get(field, 0)),
                   *value = json_string_value(json_array_get(field, 1));
        if (may_pass_back(name, value, is_by_name) && !steers_a_proxy(name))
            fp_http_add_header(request, name, value);
    }
    if (!is_by_name)
        fp_http_add_header(request, "Content-Security-Policy", "sandbox; default-src 'none'");
}

static int forward(fp_e2b_visit *visit, fp_error *err)
{
    fp_http_request *request = visit->request;
    fp_e2b_address to = fp_e2b_address_of(request);
    if (fp_http_header(request, "Upgrade"))
        return fp_fail(err, FP_UNSUPPORTED,
                       "forkpen passes on no WebSocket or other upgrade; publish the port");
    fp_conduit *conduit =
        fp_conduit_from(&request->access.caller, "port_request",
                        fp_e2b_in_sandbox(visit, read_request(request, &to)), err);
    if (!fp_e2b_keep(visit, conduit, (GDestroyNotify)fp_conduit_free))
        return -1;
    g_autoptr(json_t) head = fp_conduit_await_line(conduit, request, err);
    if (head)
        pass_back(request, conduit, head, to.is_by_name);
    return head ? 0 : -1;
}

static void answer(fp_http_request *request)
{
    fp_error err;
    if (forward(request->state, &err) < 0)
        fp_e2b_refuse(request, fp_e2b_status(&err) == 500 ? 502 : fp_e2b_status(&err), &err);
}

static bool claims(const fp_http_request *request)
{
    int port = fp_e2b_address_of(request).port;
    return port && port != FP_E2B_ENVD_PORT && port != FP_E2B_INTERPRETER_PORT;
}

const fp_http_route fp_route_e2b_port = { .answer = answer,
                                          .max_body = FP_E2B_MAX_BODY,
                                          .claims = claims,
                                          .admit = fp_e2b_admit,
                                          .refuse = fp_e2b_refuse,
                                          .takes_subdomains = true };
