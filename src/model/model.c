#include "model/model.h"

#include "drive/feed.h"
#include "ledger/redact.h"
#include "model/completion.h"

#define PATH "/chat/completions"

enum {
    DEFAULT_TIMEOUT_S = 600,
    DEFAULT_RETRIES = 6,
    MOST_RETRIES = 100,
    SHORTEST_SECRET = 8,
    NO_CREDIT = 402,
};

void fp_model_free(fp_model *model)
{
    g_free(model->name);
    g_free(model->url);
    g_free(model->key);
    json_decref(model->sampling);
    g_free(model);
}

void fp_model_reply_clear(fp_model_reply *reply)
{
    g_clear_pointer(&reply->message, json_decref);
    g_clear_pointer(&reply->metrics, json_decref);
}

static const char *variable(const fp_call *call, const char *name)
{
    const char *value = g_environ_getenv(call->caller->environment, name);
    return value && *value ? value : NULL;
}

static int read_endpoint(const fp_call *call, fp_model *model, fp_error *err)
{
    const char *given = fp_arg_string(call, "endpoint");
    if (!given && !(given = variable(call, "OPENAI_BASE_URL")))
        return fp_fail(err, FP_MISSING_ARGS, "the model has no endpoint; pass --endpoint URL");
    g_autoptr(GUri) uri = g_uri_parse(given, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) ||
        !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)))
        return fp_fail(err, FP_INVALID_ARGS,
                       "the endpoint is not an HTTP URL; write it like http://127.0.0.1:8000/v1");
    if (g_uri_get_userinfo(uri)) {
        fp_call_add_secret(call, g_uri_get_userinfo(uri));
        return fp_fail(err, FP_INVALID_ARGS,
                       "the endpoint holds a password; put the key in $OPENAI_API_KEY");
    }
    g_autoptr(GString) path = g_string_new(g_uri_get_path(uri));
    while (g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    if (!g_str_has_suffix(path->str, PATH))
        g_string_append(path, path->len ? PATH : "/v1" PATH);
    model->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri),
                            g_uri_get_port(uri), path->str, g_uri_get_query(uri), NULL);
    return 0;
}

static int read_key(const fp_call *call, fp_model *model, fp_error *err)
{
    const char *name = fp_arg_string(call, "api_key_env");
    const char *key = variable(call, name ? name : "OPENAI_API_KEY");
    if (!key && name) {
        fp_call_add_secret(call, name); /* It may be the key, given by mistake. */
        return fp_fail(err, FP_INVALID_ARGS,
                       "--api-key-env names a variable that is not set; export the key in it");
    }
    if (!key)
        return 0;
    model->key = g_strstrip(g_strdup(key));
    if (fp_model_key_is_in(model, key))
        fp_call_add_secret(call, model->key);
    for (const char *at = model->key; *at; at++)
        if (!g_ascii_isgraph(*at) || *at == '"' || *at == '\\')
            return fp_fail(err, FP_INVALID_ARGS,
                           "the model's key holds a space, a quote or a control; check $%s",
                           name ? name : "OPENAI_API_KEY");
    return 0;
}

static int read_sampling(const fp_call *call, fp_model *model, fp_error *err)
{
    static const char *const own[] = { "model", "messages", "tools", "stream", "n", NULL };
    const char *name;
    json_t *text;
    model->sampling = json_object();
    json_object_foreach (json_object_get(call->args, "sampling"), name, text) {
        if (g_strv_contains(own, name))
            return fp_fail(err, FP_INVALID_ARGS,
                           "forkpen sets '%s' itself; take it out of sampling", name);
        json_t *value = json_loads(json_string_value(text), JSON_DECODE_ANY, NULL);
        json_object_set_new(model->sampling, name, value ? value : json_incref(text));
    }
    return 0;
}

fp_model *fp_model_from_call(const fp_call *call, fp_error *err)
{
    g_autoptr(fp_model) model = g_new0(fp_model, 1);
    int64_t retries = fp_arg_integer(call, "model_retries", DEFAULT_RETRIES);
    model->name = g_strdup(fp_arg_string(call, "model"));
    model->stream = fp_arg_boolean(call, "stream");
    model->timeout_s = fp_arg_number(call, "model_timeout_s", DEFAULT_TIMEOUT_S);
    model->tries = 1 + (unsigned)MIN(retries, MOST_RETRIES);
    if (!model->name) {
        fp_error_set(err, FP_MISSING_ARGS, "no model is named; pass --model NAME --endpoint URL");
        return NULL;
    }
    bool failed = read_key(call, model, err) < 0 || read_endpoint(call, model, err) < 0 ||
                  read_sampling(call, model, err) < 0;
    return failed ? NULL : g_steal_pointer(&model);
}

bool fp_model_key_is_in(const fp_model *model, const char *text)
{
    /* Replacing these would garble prompts and replies. */
    static const char *const stand_ins[] = { "anything",   "whatever",  "placeholder", "required",
                                             "not-needed", "lm-studio", NULL };
    return model->key && strlen(model->key) >= SHORTEST_SECRET &&
           !g_strv_contains(stand_ins, model->key) && strstr(text, model->key);
}

void fp_model_scrub(const fp_model *model, GString *text)
{
    if (fp_model_key_is_in(model, text->str))
        g_string_replace(text, model->key, FP_REDACTED, 0);
}

static json_t *request_body(const fp_model *model, const fp_model_question *question)
{
    json_t *body = json_pack("{so so}", "model", fp_json_bytes(model->name), "messages",
                             fp_completion_history(question));
    if (json_array_size(question->tools) > 0)
        json_object_set(body, "tools", question->tools);
    if (model->stream)
        json_object_update_new(
            body, json_pack("{sb s{sb}}", "stream", true, "stream_options", "include_usage", true));
    json_object_update(body, model->sampling);
    json_object_update(body, question->overrides);
    return body;
}

/* There is no common code for it: these are the words of the usual servers. */
static bool says_context_is_full(const GString *body)
{
    return g_regex_match_simple(
        "context[ _](length|size|window)|maximum model length|prompt is too long|"
        "input (length|token count) [^\"]{0,40}exceeds",
        body->str, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A stream says 200 before the model has begun, and gives a later fault's status in an event. */
static long status_of(const fp_http_reply *reply, const json_t *body)
{
    const json_t *error = json_object_get(body, "error"), *code = json_object_get(error, "code");
    if (g_strcmp0(json_string_value(code), "insufficient_quota") == 0)
        return NO_CREDIT; /* OpenAI says 429, though waiting does not help. */
    if (!fp_http_succeeded(reply) || !json_is_object(error))
        return reply->status;
    return json_integer_value(code) >= 400 ? (long)json_integer_value(code) : 500;
}

static int explain_refusal(long status, const fp_http_reply *reply, const json_t *body,
                           fp_error *err)
{
    const char *said = fp_completion_complaint(body);
    fp_code code = FP_UNAVAILABLE;
    const char *fix = "";
    if (status == 401 || status == 403) {
        code = FP_DENIED;
        fix = "; check the key in $OPENAI_API_KEY or --api-key-env";
    } else if (status == NO_CREDIT) {
        code = FP_DENIED;
        fix = "; check the account's credit";
    } else if (status == 404 || status == 405 || status / 100 == 3) {
        code = FP_NOT_FOUND;
        fix = "; check --endpoint and --model";
    } else if (status == 413 || (status == 400 && says_context_is_full(reply->body))) {
        code = FP_TOO_LARGE;
    }
    return fp_fail(err, code, "the model's endpoint answered %ld (%.400s)%s",
                   fp_http_succeeded(reply) ? status : reply->status,
                   said ? said : reply->body->str, fix);
}

static bool is_cancelled(void *caller)
{
    return fp_caller_is_gone(caller);
}

/* After a failure, `*may_pass` says whether another try could do better. */
static int read_answer(const fp_http_reply *answer, const json_t *messages, fp_model_reply *reply,
                       bool *may_pass, fp_error *err)
{
    const char *type = g_hash_table_lookup(answer->headers, "content-type");
    bool is_stream = type && g_str_has_prefix(type, "text/event-stream");
    g_autoptr(json_t) body =
        is_stream ? fp_completion_join(answer->body->str)
                  : json_loadb(answer->body->str, answer->body->len, JSON_ALLOW_NUL, NULL);
    long status = status_of(answer, body);
    if (status / 100 != 2) {
        *may_pass = fp_http_may_pass(status);
        return explain_refusal(status, answer, body, err);
    }
    *may_pass = is_stream || json_object_get(body, "choices"); /* cut short, or given up */
    return fp_completion_read(body, messages, reply, err);
}

int fp_model_ask(const fp_model *model, const fp_model_question *question, fp_model_reply *reply,
                 fp_error *err)
{
    g_autoptr(json_t) body = request_body(model, question);
    g_autofree char *login =
        model->key ? g_strconcat("Authorization: Bearer ", model->key, NULL) : NULL;
    fp_http_request request = { .service = "the model's endpoint",
                                .method = "POST",
                                .url = model->url,
                                .headers = (const char *[]){ login, NULL },
                                .json = body,
                                .is_cancelled = is_cancelled,
                                .context = (void *)question->caller,
                                .timeout_s = model->timeout_s };
    g_auto(fp_http_reply) answer = { 0 };
    for (unsigned attempt = 1;; attempt++) {
        bool may_pass;
        if (fp_http_send(question->client, &request, &answer, err) < 0) {
            may_pass = err->code == FP_UNAVAILABLE;
            err->code = FP_UNAVAILABLE;
        } else {
            fp_model_scrub(model, answer.body);
            if (read_answer(&answer, question->messages, reply, &may_pass, err) == 0)
                return 0;
        }
        if (!may_pass || attempt >= model->tries || !fp_http_pause(&request, attempt, &answer))
            return -1;
    }
}
