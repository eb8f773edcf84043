#include "fronts/cluster/doors.h"

#include "cluster/locate.h"
#include "cluster/peers.h"
#include "cluster/self.h"
#include "cluster/shared.h"
#include "fronts/cluster/forward.h"
#include "fronts/e2b/routes.h"
#include "fronts/e2b/visit.h"
#include "fronts/http/exchange.h"
#include "fronts/http/routes.h"
#include "fronts/http/strangers.h"
#include "ledger/canonical.h"
#include "net/io/http.h"

enum {
    ADMITTED = 204,
};

/* One to a sandbox's own address shows a pass, which only the owner can check. */
static bool shows_pass(const fp_http_request *request)
{
    return request->route->admit == fp_e2b_admit;
}

static char *segment_after(const char *path, const char *marker)
{
    const char *found = strstr(path, marker), *rest = found ? found + strlen(marker) : "";
    return *rest ? g_strndup(rest, strcspn(rest, "/")) : NULL;
}

/* As from fp_sandbox_key, or NULL. A tool call's is in its body, and is the router's business. */
static char *sandbox_meant(const fp_http_request *request)
{
    const fp_http_route *route = request->route;
    if (shows_pass(request)) {
        fp_e2b_address address = fp_e2b_address_of(request);
        return fp_id_parse(address.sandbox, &(fp_id){ 0 }) ? g_strdup(address.sandbox) : NULL;
    }
    g_autofree char *name =
        route == &fp_route_events ? g_strdup(fp_http_query(request, "sandbox"))
        : route == &fp_route_e2b_control || route == &fp_route_upload || route == &fp_route_download
            ? segment_after(request->path, "/sandboxes/")
            : NULL;
    return name ? fp_sandbox_key(request->access.caller.tenant, name) : NULL;
}

typedef struct {
    fp_http_request *request;
    long refusal; /* the owner's */
} errand;

static int hand_to(const json_t *member, void *context, fp_error *err)
{
    errand *self = context;
    long status = fp_forward_probe(self->request, member, err);
    if (status < 0 || status == FP_PEER_NOT_HERE)
        return 0;
    if (status != ADMITTED) {
        self->refusal = status;
        return -1;
    }
    self->request->access.caller.connection = fp_http_socket(self->request->exchange->connection);
    fp_stranger_left(self->request->access.caller.connection);
    return fp_forward(self->request, member, err) < 0 ? -1 : 1;
}

static unsigned send_to_owner(fp_http_request *request, const char *key, fp_error *err)
{
    errand task = { request };
    bool is_anonymous = shows_pass(request);
    fp_search search = {
        { "sandbox", key }, is_anonymous ? NULL : &request->access.caller, hand_to, &task
    };
    fp_finding found = fp_locate(&search, err);
    fp_document_clear(&search.entry);
    /* The router says the same of a lost one, unless the call removes it. */
    if (found == FP_FOUND_LOST && request->route == &fp_route_e2b_control)
        return 0;
    if (found == FP_FOUND_LOST)
        return is_anonymous ? 502 : 404;
    return found != FP_FOUND_FAILED ? 0 : task.refusal ? (unsigned)task.refusal : 503;
}

/* A signed URL names no sandbox. */
static unsigned send_to_signer(fp_http_request *request, fp_error *err)
{
    fp_error ignored;
    g_autoptr(json_t) others = fp_peers(false, &ignored);
    for (size_t i = 0; i < json_array_size(others); i++)
        if (hand_to(json_array_get(others, i), &(errand){ request }, &ignored) > 0)
            return 0;
    return err->code == FP_DENIED ? 401 : 503;
}

/* A member remembers only its own answers, so each Idempotency-Key goes to the same one. */
static unsigned send_by_key(fp_http_request *request, const char *key, fp_error *err)
{
    const json_t *chosen = NULL;
    fp_digest highest = { "" };
    g_autoptr(json_t) members = fp_peers(true, err);
    for (size_t i = 0; i < json_array_size(members); i++) {
        g_autofree char *pair =
            g_strconcat(fp_text_in(json_array_get(members, i), "name"), key, NULL);
        fp_digest score = fp_sha256(pair, strlen(pair));
        if (strcmp(score.text, highest.text) > 0) {
            highest = score;
            chosen = json_array_get(members, i);
        }
    }
    return chosen && (g_str_equal(fp_text_in(chosen, "name"), fp_self.name) ||
                      hand_to(chosen, &(errand){ request }, err) > 0)
               ? 0
               : 503;
}

static unsigned admit_pass(fp_http_request *request, fp_http_admission *as_usual, fp_error *err)
{
    g_autofree char *key = sandbox_meant(request);
    unsigned status = key ? send_to_owner(request, key, err) : 0;
    if (status || !shows_pass(request))
        return status;
    status = as_usual(request, err);
    return status && !key && fp_http_query(request, "signature") ? send_to_signer(request, err)
                                                                 : status;
}

static void check_header(void *is_plain, const char *name, const char *value)
{
    *(bool *)is_plain &=
        fp_http_is_token(name, strlen(name)) && fp_http_is_field_value(value, strlen(value));
}

/*
 * Passed on, the target follows a member's address in a URL, where "@host/" would name another; and
 * a bare CR might begin a header that passes for a member's own.
 */
static bool can_be_passed_on(const fp_http_request *request)
{
    bool is_plain = *request->target == '/' &&
                    fp_http_is_field_value(request->target, strlen(request->target)) &&
                    fp_http_is_token(request->method, strlen(request->method));
    fp_http_each_header(request, check_header, &is_plain);
    return is_plain;
}

unsigned fp_door_public(fp_http_request *request, fp_http_admission *as_usual, fp_error *err)
{
    if (!request->route || request->route == &fp_route_health)
        return as_usual(request, err);
    if (!can_be_passed_on(request)) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "the request is not well-formed HTTP/1, with a path that starts with /");
        return 400;
    }
    if (fp_shared_require_recent(err) < 0)
        return 503;
    if (shows_pass(request))
        return admit_pass(request, as_usual, err);
    unsigned status = as_usual(request, err);
    if (status || request->route->is_public)
        return status;
    g_autofree char *key = sandbox_meant(request);
    const char *once = fp_http_header(request, "Idempotency-Key");
    if (key)
        return send_to_owner(request, key, err);
    if (request->route == &fp_route_events)
        request->route = &fp_route_cluster_events;
    else if (once && (request->route == &fp_route_call || request->route == &fp_route_e2b_control))
        return send_by_key(request, once, err);
    return 0;
}

static void answer_probe(fp_http_request *request)
{
    fp_http_reply(request, ADMITTED, NULL, "", 0);
}

static bool is_elsewhere(const fp_http_request *request, fp_error *err)
{
    g_autofree char *key = sandbox_meant(request);
    fp_error_set(err, FP_CONFLICT, "%s no longer has the sandbox; try again", fp_self.name);
    return key && !fp_subject_is_here((fp_subject){ "sandbox", key });
}

unsigned fp_door_members(fp_http_request *request, fp_http_admission *as_usual, fp_error *err)
{
    static const fp_http_route probed = { .answer = answer_probe };
    if (!fp_pass_matches(fp_self.password, fp_http_header(request, FP_PEER_HEADER))) {
        fp_error_set(err, FP_DENIED, "this port is only for the cluster's members");
        return 403;
    }
    fp_stranger_left(fp_http_socket(request->exchange->connection));
    if (fp_http_header(request, FP_MESSAGE_HEADER) &&
        g_str_has_prefix(request->path, FP_PEER_PATH)) {
        request->route = &fp_route_member_messages;
        return 0;
    }
    if (fp_shared_require_recent(err) < 0)
        return 503;
    if (!request->route || !fp_http_header(request, FP_PROBE_HEADER))
        return as_usual(request, err);
    unsigned status = shows_pass(request) ? 0 : as_usual(request, err);
    if (!status && is_elsewhere(request, err))
        return FP_PEER_NOT_HERE;
    if (!status && shows_pass(request))
        status = as_usual(request, err);
    request->route = status ? request->route : &probed;
    return status;
}
