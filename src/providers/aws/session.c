#include "providers/aws/session.h"

#include "base/sigv4.h"
#include "providers/aws/eventstream.h"
#include "providers/remote/api.h"
#include "services/reach.h"

#define LABEL "forkpen-"

enum {
    PATIENCE_S = 120,
    LARGEST_REPLY = 8 << 20,
    MOST_PAGES = 100,
};

static char *url_of(const fp_service *service, const char *path)
{
    const char *endpoint = fp_service_text(service, "endpoint");
    g_autofree char *usual = g_strdup_printf("https://bedrock-agentcore.%s.amazonaws.com",
                                             fp_service_text(service, "region"));
    return g_strconcat(endpoint ? endpoint : usual, "/code-interpreters/",
                       fp_service_text(service, "interpreter"), path, NULL);
}

static long status_of_exception(const char *name)
{
    static const struct {
        const char *name;
        long status;
    } known[] = { { "validationException", 400 },   { "serviceQuotaExceededException", 402 },
                  { "accessDeniedException", 403 }, { "resourceNotFoundException", 404 },
                  { "conflictException", 409 },     { "throttlingException", 429 } };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_ascii_strcasecmp(known[i].name, name) == 0)
            return known[i].status;
    return 500;
}

/*
 * Makes a streamed reply look like any other: its body becomes an array of the results, or its
 * status and body those of the exception that came inside it.
 */
static int flatten(fp_http_reply *reply, fp_error *err)
{
    g_autoptr(GString) flat = g_string_new(NULL);
    fp_stream_event event;
    size_t offset = 0;
    int found;
    while ((found = fp_event_stream_next(reply->body->str, reply->body->len, &offset, &event,
                                         err)) > 0) {
        bool is_failure = !g_str_equal(event.type, "event");
        if (is_failure)
            g_string_truncate(flat, 0);
        else if (g_str_equal(event.name, "result"))
            g_string_append_c(flat, flat->len ? ',' : '[');
        else
            continue;
        g_string_append_len(flat, event.payload, (gssize)event.payload_size);
        if (is_failure) {
            reply->status = status_of_exception(event.name);
            break;
        }
    }
    if (found == 0 && flat->len == 0)
        return fp_fail(err, FP_UNAVAILABLE, FP_AWS " answered with no result");
    g_string_assign(reply->body, found == 0 ? g_string_append_c(flat, ']')->str : flat->str);
    return MIN(found, 0);
}

/* With `session_header` it is an invocation, whose reply is a stream. */
static int ask(const fp_aws_session *session, const char *method, const char *path, json_t *body,
               const char *session_header, fp_http_reply *reply, fp_error *err)
{
    const fp_service *service = session->service;
    g_autofree char *url = url_of(service, path), *text = fp_json_text(body, JSON_COMPACT);
    fp_sigv4_signer signer = { fp_service_text(service, "access_key_id"),
                               fp_service_text(service, "secret_access_key"),
                               fp_service_text(service, "session_token"),
                               fp_service_text(service, "region"), "bedrock-agentcore" };
    const char *own_headers[] = { "Content-Type: application/json", session_header, NULL };
    g_auto(GStrv) headers =
        fp_sigv4_sign(&signer, &(fp_sigv4_request){ method, url, own_headers, text, strlen(text) });
    fp_http_request request = { FP_AWS,
                                method,
                                url,
                                .headers = (const char *const *)headers,
                                .body = text,
                                .body_size = (int64_t)strlen(text),
                                .is_cancelled = session->is_cancelled,
                                .context = session->context,
                                .max_reply = LARGEST_REPLY,
                                .stall_s = PATIENCE_S,
                                .may_connect = fp_service_filter(service) };
    if (!session_header && fp_service_check_url(service, url, err) < 0)
        return -1;
    int status;
    unsigned attempt = 0;
    bool may_have_arrived = false;
    do {
        status = fp_http_send(session->client, &request, reply, err);
        may_have_arrived |= reply->may_have_arrived || reply->status >= 500;
        if (status == 0 && session_header && fp_http_succeeded(reply))
            status = flatten(reply, err);
    } while (fp_api_should_retry(&request, true, ++attempt, status, reply, err));
    reply->may_have_arrived = may_have_arrived;
    return fp_api_conclude(service, FP_AWS, status, reply, err);
}

static bool take_id(fp_aws_session *session, const json_t *described)
{
    const char *id = fp_api_text(described, "sessionId");
    return fp_api_is_identifier(id) && g_strlcpy(session->id, id, sizeof session->id);
}

int fp_aws_start(fp_aws_session *session, const fp_id *place, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *label = g_strconcat(LABEL, place->text, NULL);
    /* The token makes a repeated request give the same session. */
    g_autoptr(json_t) body =
        json_pack("{ss ss sI}", "name", label, "clientToken", label, "sessionTimeoutSeconds",
                  (json_int_t)fp_service_number(session->service, "lifetime_s"));
    int status = ask(session, "PUT", "/sessions/start", body, NULL, &reply, err);
    g_autoptr(json_t) answer = status == 0 ? fp_api_parse(&reply) : NULL;
    if (take_id(session, answer))
        return 0;
    fp_error ignored;
    if (status == 0 || reply.may_have_arrived)
        fp_aws_stop_labelled(session->service, place, &ignored);
    return status < 0 ? -1 : fp_fail(err, FP_UNAVAILABLE, FP_AWS " named no session in its answer");
}

char *fp_aws_execute(const fp_aws_session *session, const char *code, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *header =
        g_strconcat("x-amzn-code-interpreter-session-id: ", session->id, NULL);
    g_autoptr(json_t) body = json_pack("{ss s{ss ss}}", "name", "executeCode", "arguments",
                                       "language", "python", "code", code);
    if (ask(session, "POST", "/tools/invoke", body, header, &reply, err) < 0) {
        if (reply.status == 404 || reply.status == 409)
            fp_error_set(err, FP_UNAVAILABLE,
                         "the AWS session has ended; if its time ran out, raise lifetime_s");
        return NULL;
    }
    g_autoptr(json_t) results = fp_api_parse(&reply);
    g_autoptr(GString) printed = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const json_t *streams = json_object_get(result, "structuredContent");
        const char *out = fp_api_text(streams, "stdout"), *why = fp_api_text(streams, "stderr");
        if (json_is_true(json_object_get(result, "isError"))) {
            fp_error_set(err, FP_UNAVAILABLE, "forkpen's relay failed in the AWS session: %s",
                         why ? why + (strlen(why) - MIN(strlen(why), 200)) : "no reason is given");
            return NULL;
        }
        g_string_append(printed, out ? out : "");
    }
    return g_string_free(g_steal_pointer(&printed), FALSE);
}

int fp_aws_stop(const fp_aws_session *session, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *path = g_strconcat("/sessions/stop?sessionId=", session->id, NULL);
    g_autofree char *token = g_uuid_string_random();
    g_autoptr(json_t) body = json_pack("{ss}", "clientToken", token);
    int status = ask(session, "PUT", path, body, NULL, &reply, err);
    return reply.status == 404 || reply.status == 409 ? 0 : status;
}

int fp_aws_stop_labelled(const fp_service *service, const fp_id *place, fp_error *err)
{
    g_autoptr(fp_http_client) client = fp_http_client_new();
    fp_aws_session session = { service, client };
    g_autofree char *label = g_strconcat(LABEL, place->text, NULL);
    g_autoptr(json_t) body = json_pack("{si ss}", "maxResults", 100, "status", "READY");
    for (int page = 0; page < MOST_PAGES; page++) {
        g_auto(fp_http_reply) reply = { 0 };
        if (ask(&session, "POST", "/sessions/list", body, NULL, &reply, err) < 0)
            return -1;
        g_autoptr(json_t) answer = fp_api_parse(&reply);
        const json_t *items = json_object_get(answer, "items");
        for (size_t i = 0; i < json_array_size(items); i++)
            if (g_strcmp0(fp_api_text(json_array_get(items, i), "name"), label) == 0 &&
                take_id(&session, json_array_get(items, i)))
                return fp_aws_stop(&session, err);
        if (!fp_api_text(answer, "nextToken"))
            return 0;
        json_object_set(body, "nextToken", json_object_get(answer, "nextToken"));
    }
    return fp_fail(err, FP_TOO_LARGE, FP_AWS " lists too many sessions to look through");
}
