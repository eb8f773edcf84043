#include "fronts/mcp/elicit.h"

#include <openssl/crypto.h>

#include "approvals/approvals.h"
#include "core/dispatch.h"
#include "fronts/cli/admin/request.h"

#define METHOD "elicitation/create"
#define INPUT_NAME "approval"
#define ONCE "allow once"
#define ALWAYS "allow always"
#define DENY "deny"

bool fp_mcp_can_elicit(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");
    return json_is_object(modes) &&
           (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

static json_t *describe(json_t *request)
{
    size_t size;
    g_autofree char *text = NULL;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "forkpen: approval needed. `forkpen approvals %s` shows all of this.\n",
            fp_cli_text(request, "id"));
    fp_request_print(out, request);
    return fclose(out) == 0 ? fp_json_bytes(text) : NULL;
}

/* The choice is required and has no default, because clients may accept an empty form unasked. */
static json_t *form(const char *approval_id)
{
    fp_error ignored;
    g_autoptr(json_t) request = fp_approval_describe(approval_id, NULL, &ignored);
    if (!request)
        return NULL;
    const char *always = json_object_get(request, "always") ? ALWAYS : NULL;
    json_t *properties =
        json_pack("{s{ss ss s[s s s*]} s{ss ss}}", "decision", "type", "string", "title",
                  "Decision", "enum", DENY, ONCE, always, "reason", "type", "string", "title",
                  "If you deny it, what to tell the agent");
    return json_pack("{so s{ss so s[s]}}", "message", describe(request), "requestedSchema", "type",
                     "object", "properties", properties, "required", "decision");
}

/* A form that was dismissed, or that makes no sense, leaves the request in the queue. */
static int pass_on(const fp_mcp_call *call, const char *approval_id, const json_t *result,
                   fp_error *err)
{
    const char *action = json_string_value(json_object_get(result, "action"));
    const json_t *content =
        g_strcmp0(action, "accept") == 0 ? json_object_get(result, "content") : NULL;
    const char *decision = json_string_value(json_object_get(content, "decision"));
    const char *reason = json_string_value(json_object_get(content, "reason"));
    bool always = g_strcmp0(decision, ALWAYS) == 0;
    bool allows = always || g_strcmp0(decision, ONCE) == 0;
    if (g_strcmp0(action, "decline") == 0)
        reason = "the MCP client declined";
    else if (!allows && g_strcmp0(decision, DENY) != 0)
        return 0;
    g_autoptr(json_t) args =
        allows ? json_pack("{ss sb}", "approval_id", approval_id, "always", always)
               : json_pack("{ss ss*}", "approval_id", approval_id, "reason",
                           reason && *reason ? reason : NULL);
    g_autoptr(json_t) envelope = fp_dispatch(call->peer->service.approver,
                                             allows ? "approval_approve" : "approval_deny", args);
    const json_t *error = json_object_get(envelope, "error");
    return error ? fp_fail(err, fp_code_named(fp_cli_text(error, "code")), "%s",
                           fp_cli_text(error, "message"))
                 : 0;
}

static void note_failure(fp_mcp_call *call, const fp_error *err)
{
    g_free(call->answer_failure);
    call->answer_failure = g_strdup(err->message);
}

void fp_mcp_elicit_now(fp_asker *self, const char *approval_id)
{
    fp_error err;
    fp_mcp_call *call = (fp_mcp_call *)self;
    json_t *params = form(approval_id);
    g_autoptr(json_t) reply = params ? fp_mcp_call_ask(call, METHOD, params, approval_id) : NULL;
    if (pass_on(call, approval_id, json_object_get(reply, "result"), &err) < 0)
        note_failure(call, &err);
}

/*
 * Shows that this server put the request to a client. It needs no record of use, as a request can
 * be answered only once.
 */
static char *sign(const char *approval_id)
{
    static gsize made;
    static fp_id key;
    if (g_once_init_enter(&made)) {
        key = fp_id_new();
        g_once_init_leave(&made, 1);
    }
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)key.text, sizeof key.text, approval_id, -1);
    return g_strconcat(approval_id, ".", signature, NULL);
}

json_t *fp_mcp_elicit_later(const char *approval_id)
{
    g_autofree char *state = sign(approval_id);
    return json_pack("{ss ss s{s{ss so}}}", "resultType", "input_required", "requestState", state,
                     "inputRequests", INPUT_NAME, "method", METHOD, "params", form(approval_id));
}

int fp_mcp_take_answer(fp_mcp_call *call, const char *state)
{
    fp_error err;
    g_autofree char *approval_id = g_strndup(state, strcspn(state, "."));
    g_autofree char *genuine = sign(approval_id);
    if (!call->can_elicit || strlen(state) != strlen(genuine) ||
        CRYPTO_memcmp(state, genuine, strlen(genuine)) != 0)
        return -1;
    const json_t *responses = json_object_get(call->request.params, "inputResponses");
    if (pass_on(call, approval_id, json_object_get(responses, INPUT_NAME), &err) < 0)
        note_failure(call, &err);
    return 0;
}
