/* The endpoints that make, pause, resume and end sandboxes. */
#include "fronts/e2b/control.h"
#include "fronts/e2b/passes.h"
#include "fronts/http/idempotency.h"

enum {
    DEFAULT_TIMEOUT_S = 300,
    MOST_FORKS = 20,
};

/* In seconds; 0, which the SDKs send to end a sandbox, becomes a moment. */
static double read_timeout(const json_t *body, fp_error *err)
{
    const json_t *given = json_object_get(body, "timeout");
    if (given && (!json_is_number(given) || json_number_value(given) < 0))
        return fp_fail(err, FP_INVALID_ARGS, "timeout is a number of seconds, 0 or more");
    return given ? MAX(json_number_value(given), 1e-3) : DEFAULT_TIMEOUT_S;
}

int fp_e2b_refuse_memory(const json_t *body, const char *name, fp_error *err)
{
    return json_is_true(json_object_get(body, name))
               ? fp_fail(err, FP_UNSUPPORTED,
                         "forkpen saves a sandbox's files, but not its memory; use the mode "
                         "'filesystem'")
               : 0;
}

static bool pauses_at_timeout(const json_t *sandbox)
{
    return fp_e2b_text_is(json_object_get(sandbox, "labels"), FP_E2B_ON_TIMEOUT_LABEL, "pause");
}

static bool is_paused(const json_t *sandbox)
{
    return fp_e2b_text_is(sandbox, "state", "stopped");
}

static int set_ttl(fp_http_request *request, const json_t *sandbox, double ttl_s, bool extend,
                   fp_error *err)
{
    return fp_e2b_do(request, "sandbox_set_ttl",
                     json_pack("{ss sf sb ss}", "sandbox", fp_e2b_text(sandbox, "id"), "ttl_s",
                               ttl_s, "extend", extend, "then",
                               pauses_at_timeout(sandbox) ? "stop" : "remove"),
                     err);
}

static json_t *admit_to(const fp_http_request *request, const json_t *sandbox, bool is_public,
                        fp_error *err)
{
    fp_pass pass = { .token = request->access.token, .is_public = is_public };
    fp_id_parse(fp_e2b_text(sandbox, "id"), &pass.sandbox);
    if (fp_pass_issue(&pass, err) < 0)
        return NULL;
    json_t *admission = fp_e2b_identity(request, sandbox);
    json_object_update_new(admission, json_pack("{ss ss}", "envdAccessToken", pass.access.text,
                                                "trafficAccessToken", pass.traffic.text));
    return admission;
}

static int refuse_what_is_lacking(const json_t *body, fp_error *err)
{
    static const char *const lacking[] = { "mcp", "iam", "volumeMounts" };
    for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++) {
        const json_t *given = json_object_get(body, lacking[i]);
        if (json_object_size(given) + json_array_size(given) > 0)
            return fp_fail(err, FP_UNSUPPORTED, "forkpen does not support %s; leave it out",
                           lacking[i]);
    }
    if (json_is_true(json_object_get(json_object_get(body, "autoResume"), "enabled")))
        return fp_fail(err, FP_UNSUPPORTED, "forkpen does not support autoResume; call connect");
    return fp_e2b_refuse_memory(body, "autoPauseMemory", err);
}

static json_t *read_labels(const json_t *body, const char *template, fp_error *err)
{
    const char *name;
    json_t *metadata = json_object_get(body, "metadata"), *value;
    bool is_valid = !metadata || json_is_object(metadata);
    json_object_foreach (metadata, name, value)
        is_valid &= !g_str_has_prefix(name, FP_E2B_LABELS);
    if (!is_valid) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "metadata is an object, with no key that starts with '" FP_E2B_LABELS "'");
        return NULL;
    }
    json_t *labels = json_pack("{ss ss ss*}", FP_E2B_FRONT_LABEL, FP_E2B_FRONT,
                               FP_E2B_TEMPLATE_LABEL, template, FP_E2B_ON_TIMEOUT_LABEL,
                               json_is_true(json_object_get(body, "autoPause")) ? "pause" : NULL);
    json_object_update(labels, metadata);
    return labels;
}

static json_t *read_options(const json_t *body, const char *template, double ttl_s, fp_error *err)
{
    json_t *labels =
        refuse_what_is_lacking(body, err) < 0 ? NULL : read_labels(body, template, err);
    json_t *variables = json_object_get(body, "envVars");
    bool has_none = json_is_object(variables) && json_object_size(variables) == 0;
    return labels ? json_pack("{so sf sO*}", "labels", labels, "ttl_s", ttl_s, "env",
                              has_none ? NULL : variables)
                  : NULL;
}

/* Nothing runs in it yet, so its rules may come after it. */
static json_t *finish(fp_http_request *request, const json_t *sandbox, double ttl_s,
                      const fp_e2b_network *network, fp_error *err)
{
    fp_error ignored;
    const char *id = fp_e2b_text(sandbox, "id");
    bool failed =
        (pauses_at_timeout(sandbox) && set_ttl(request, sandbox, ttl_s, false, err) < 0) ||
        (network->allow && fp_e2b_network_apply(request, id, network, err) < 0);
    json_t *admission = failed ? NULL : admit_to(request, sandbox, network->is_public, err);
    if (!admission)
        json_decref(fp_e2b_call_on(request, "sandbox_remove", id, &ignored));
    return admission;
}

static json_t *create(fp_http_request *request, const json_t *body, fp_error *err)
{
    fp_e2b_network network;
    const char *template = fp_e2b_text(body, "templateID");
    double ttl_s = read_timeout(body, err);
    if (ttl_s < 0 ||
        fp_e2b_network_read(json_object_get(body, "network"),
                            json_object_get(body, "allow_internet_access"), &network, err) < 0)
        return NULL;
    if (!template || (network.is_public && request->access.caller.role != FP_OPERATOR)) {
        fp_error_set(err, template ? FP_DENIED : FP_MISSING_ARGS, "%s",
                     template ? "only an operator's key may allow public traffic"
                              : "give a templateID, such as base");
        return NULL;
    }
    g_autoptr(json_t) options = read_options(body, template, ttl_s, err);
    if (options && network.only_those && !network.allow)
        json_object_set_new(options, "offline", json_true());
    g_autoptr(json_t) sandbox =
        options ? fp_e2b_instantiate(request, template, options, err) : NULL;
    return sandbox ? finish(request, sandbox, ttl_s, &network, err) : NULL;
}

static json_t *create_in_envelope(fp_http_request *request)
{
    fp_error err;
    g_autoptr(json_t) body = fp_e2b_parse(request->body->str, request->body->len, &err);
    json_t *admission = body ? create(request, body, &err) : NULL;
    return admission ? json_pack("{so}", "result", admission)
                     : json_pack("{s{ss so}}", "error", "code", fp_code_name(err.code), "message",
                                 fp_json_bytes(err.message));
}

int fp_e2b_create(fp_http_request *request, G_GNUC_UNUSED const char *name, json_t *body,
                  fp_error *err)
{
    const char *key = fp_http_header(request, "Idempotency-Key");
    if (!key)
        return fp_e2b_reply(request, 201, create(request, body, err));
    g_autoptr(json_t) envelope = fp_once(request, key, create_in_envelope, &(bool){ false }, err);
    return envelope ? fp_e2b_reply(request, 201, fp_http_result(envelope, err)) : -1;
}

int fp_e2b_connect(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    double ttl_s = read_timeout(body, err);
    g_autoptr(json_t) sandbox =
        ttl_s < 0 ? NULL : fp_e2b_call_on(request, "sandbox_info", name, err);
    if (!sandbox)
        return -1;
    bool resumes = is_paused(sandbox);
    /* One that was made in another way is not to be given an end here. */
    bool has_timeout =
        fp_e2b_text_is(json_object_get(sandbox, "labels"), FP_E2B_FRONT_LABEL, FP_E2B_FRONT);
    if ((resumes && fp_e2b_do(request, "sandbox_resume",
                              json_pack("{ss}", "sandbox", fp_e2b_text(sandbox, "id")), err) < 0) ||
        (has_timeout && set_ttl(request, sandbox, ttl_s, !resumes, err) < 0))
        return -1;
    return fp_e2b_reply(request, resumes ? 201 : 200, admit_to(request, sandbox, false, err));
}

int fp_e2b_fork(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    const json_t *given = json_object_get(body, "count");
    json_int_t count = given ? json_integer_value(given) : 1;
    if (count < 1 || count > MOST_FORKS)
        return fp_fail(err, FP_INVALID_ARGS, "count is from 1 to %d", MOST_FORKS);
    double ttl_s = read_timeout(body, err);
    g_autoptr(json_t) made =
        ttl_s < 0 ? NULL
                  : fp_http_call(request, "sandbox_fork",
                                 json_pack("{so sI sf}", "sandbox", fp_json_bytes(name), "count",
                                           count, "ttl_s", ttl_s),
                                 err);
    if (!made)
        return -1;
    size_t index;
    json_t *results = json_array(), *child;
    json_array_foreach (json_object_get(made, "sandboxes"), index, child) {
        json_t *admission = finish(request, child, ttl_s, &(fp_e2b_network){ 0 }, err);
        json_array_append_new(
            results, admission ? json_pack("{so}", "sandbox", admission)
                               : json_pack("{so}", "error", fp_e2b_error(fp_e2b_status(err), err)));
    }
    return fp_e2b_reply(request, 201, results);
}

int fp_e2b_set_timeout(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    double ttl_s = read_timeout(body, err);
    g_autoptr(json_t) sandbox =
        ttl_s < 0 ? NULL : fp_e2b_call_on(request, "sandbox_info", name, err);
    if (sandbox && is_paused(sandbox))
        return fp_fail(err, FP_NOT_FOUND, "the sandbox is paused; connect to it first");
    return sandbox && set_ttl(request, sandbox, ttl_s, false, err) == 0
               ? fp_e2b_reply_nothing(request)
               : -1;
}

int fp_e2b_pause(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    g_autoptr(json_t) sandbox = fp_e2b_refuse_memory(body, "memory", err) < 0
                                    ? NULL
                                    : fp_e2b_call_on(request, "sandbox_info", name, err);
    if (!sandbox)
        return -1;
    if (is_paused(sandbox))
        return fp_fail(err, FP_CONFLICT, "the sandbox is paused already");
    const char *id = fp_e2b_text(sandbox, "id");
    if (fp_e2b_do(request, "sandbox_stop", json_pack("{ss sb}", "sandbox", id, "no_snapshot", true),
                  err) < 0 ||
        fp_e2b_do(request, "sandbox_set_ttl", json_pack("{ss}", "sandbox", id), err) < 0)
        return -1;
    return fp_e2b_reply_nothing(request);
}

int fp_e2b_kill(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                fp_error *err)
{
    g_autoptr(json_t) removed = fp_e2b_call_on(request, "sandbox_remove", name, err);
    return removed ? fp_e2b_reply_nothing(request) : -1;
}
