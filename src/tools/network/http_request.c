#include "base/clock.h"
#include "net/fetch.h"
#include "net/gateway.h"
#include "tools/encoding.h"
#include "tools/network/network.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    DEFAULT_TIMEOUT_S = 30,
    DEFAULT_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20,
    MOST_REDIRECTS = 10,
};

static fp_egress *choose_egress(const fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    fp_id id = { "" };
    if (name &&
        (json_object_get(call->args, "allow_net") || json_object_get(call->args, "secrets"))) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "a sandbox has its own rules and secrets; leave out allow_net and secrets");
        return NULL;
    }
    g_autoptr(fp_settings) settings =
        name ? fp_sandbox_settings(name, &id, err) : fp_sandbox_options_peek(call, err);
    if (!settings)
        return NULL;
    fp_egress *mounted = name ? fp_gateway_find(&id) : NULL;
    return mounted ? mounted : fp_egress_new(&id, settings);
}

static json_t *describe_headers(const fp_http *response)
{
    json_t *headers = json_object();
    for (guint i = 0; i < response->fields->len; i++) {
        const fp_http_field *field = &g_array_index(response->fields, fp_http_field, i);
        g_autofree char *name = g_ascii_strdown(field->name->str, -1);
        const char *earlier = json_string_value(json_object_get(headers, name));
        g_autofree char *value =
            g_strconcat(earlier ? earlier : "", earlier ? ", " : "", field->value->str, NULL);
        json_object_set_new(headers, name, fp_json_bytes(value));
    }
    return headers;
}

static int report(fp_call *call, const fp_fetched *fetched)
{
    const GString *body = fetched->body;
    return json_object_update_new(
        call->result,
        json_pack("{si so so so sb}", "status", fetched->head->status, "url",
                  fp_json_bytes(fetched->url), "headers", describe_headers(fetched->head), "body",
                  fp_json_content(body->str, body->len, fp_content_is_base64(call)), "truncated",
                  fetched->truncated));
}

static fp_fetch_request read_request(const fp_call *call)
{
    const json_t *body = json_object_get(call->args, "body");
    const char *method = fp_arg_string(call, "method");
    return (fp_fetch_request){
        .method = method ? method : "GET",
        .url = fp_arg_string(call, "url"),
        .headers = json_object_get(call->args, "headers"),
        .body = json_string_value(body),
        .body_size = json_string_length(body),
        .most_bytes = (size_t)fp_arg_integer(call, "max_bytes", DEFAULT_BYTES),
        .most_redirects =
            (unsigned)MIN(fp_arg_integer(call, "max_redirects", MOST_REDIRECTS), MOST_REDIRECTS),
    };
}

static int request(fp_call *call, fp_error *err)
{
    fp_fetch_request wanted = read_request(call);
    if (wanted.most_bytes > MOST_BYTES)
        return fp_fail(err, FP_TOO_LARGE, "max_bytes may be %d at most", MOST_BYTES);
    g_autoptr(fp_egress) egress = choose_egress(call, err);
    g_autoptr(fp_passage) passage =
        egress ? fp_passage_begin(egress, "http_request", true, err) : NULL;
    if (!passage || fp_call_require_started(call, err) < 0)
        return -1;
    passage->approval_wait_s = call->caller->approval_wait_s;
    passage->patience.caller = call->caller->connection;
    passage->patience.deadline =
        fp_deadline(g_get_monotonic_time(), fp_arg_number(call, "timeout_s", DEFAULT_TIMEOUT_S));
    g_auto(fp_fetched) fetched = { 0 };
    if (fp_fetch(passage, &wanted, &fetched, err) == 0)
        return report(call, &fetched);
    /* GET and HEAD can be repeated, as after an approval for where they were redirected. */
    if (fetched.was_sent && !g_str_equal(wanted.method, "GET") &&
        !g_str_equal(wanted.method, "HEAD"))
        json_object_set_new(call->details, "sent", json_true());
    if (*passage->approval)
        json_object_set_new(call->details, "approval_id", json_string(passage->approval));
    if (err->errnum == ETIMEDOUT)
        json_object_set_new(call->details, "timed_out", json_true());
    return -1;
}

const fp_tool fp_tool_http_request = {
    .name = "http_request",
    .help = "Make an HTTP request, under the same rules as a command in the sandbox.",
    .effect = FP_CHANGES_HOST,
    .family = FP_FAMILY_NETWORK,
    .args =
        (const fp_arg[]){
            { "url", FP_STRING, "An http or https URL", .required = true },
            { "method", FP_STRING, "GET by default",
              .choices = (const char *const[]){ "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE",
                                                "OPTIONS", NULL } },
            { "headers", FP_STRING_MAP, "Not sent on after a redirect to another origin",
              .secret = true },
            { "body", FP_TEXT, "What to send", .secret = true },
            { "sandbox", FP_STRING, "The sandbox whose rules and secrets apply" },
            { "timeout_s", FP_DURATION, "For all of it; 30 s by default", .means = FP_IS_RUN_TIME },
            { "max_bytes", FP_SIZE, "How much of the response's body to keep: 1 MiB, up to 16",
              .means = FP_IS_OUTPUT_SIZE },
            { "max_redirects", FP_INTEGER, "How many to follow, up to the default of 10" },
            { "encoding", FP_STRING, "Of the response's body",
              .choices = (const char *const[]){ "utf-8", "base64", NULL } },
            { "policy", FP_STRING, "With no sandbox: a policy file of the host",
              .role = FP_OPERATOR, .means = FP_IS_POLICY },
            FP_ALLOW_NET_ARG,
            FP_SECRETS_ARG,
            { 0 },
        },
    .run = request,
};
