/* What members say to each other: a POST of JSON to /v1/cluster/VERB. */
#include "cluster/locate.h"
#include "cluster/moves.h"
#include "cluster/peers.h"
#include "cluster/router.h"
#include "cluster/shared.h"
#include "core/args.h"
#include "fronts/cluster/doors.h"
#include "fronts/http/exchange.h"

static bool lacks_subject(const json_t *body)
{
    fp_subject subject = { fp_text_in(body, "kind"), fp_text_in(body, "key") };
    return subject.kind && subject.key && !fp_subject_is_here(subject);
}

/* The token is checked again, and may be one that this member has not heard of yet. */
static int admit(fp_http_request *request, const json_t *body, fp_error *err)
{
    const char *front = g_intern_string(fp_text_in(body, "front"));
    const char *token = fp_text_in(body, "token");
    if (!token) {
        fp_http_admit_administrator(request, front);
        return 0;
    }
    if (fp_shared_require_recent(err) == 0 && fp_http_admit_id(request, front, token, err) == 0)
        return 0;
    fp_access_clear(&request->access);
    return fp_shared_pull(err) < 0 || fp_http_admit_id(request, front, token, err) ? -1 : 0;
}

static json_t *call(fp_http_request *request, json_t *body, fp_error *err)
{
    if (admit(request, body, err) < 0)
        return NULL;
    fp_caller caller = request->access.caller;
    if (g_strcmp0(fp_text_in(body, "role"), fp_role_name(FP_OPERATOR)) != 0 &&
        fp_access_as_agent(&request->access, &caller, err) < 0)
        return NULL;
    caller.approval_wait_s = json_number_value(json_object_get(body, "wait_s"));
    return fp_router_answer_here(&caller, fp_text_in(body, "tool"), json_object_get(body, "args"));
}

static json_t *obey(fp_http_request *request, const char *verb, json_t *body, fp_error *err)
{
    fp_id id;
    const char *sandbox = fp_text_in(body, "id");
    if (g_str_equal(verb, "call") && fp_text_in(body, "tool") && fp_text_in(body, "front"))
        return call(request, body, err);
    int status = g_str_equal(verb, "has")    ? 0
                 : g_str_equal(verb, "pull") ? fp_shared_pull(err)
                 : g_str_equal(verb, "adopt") && sandbox && fp_id_parse(sandbox, &id)
                     ? fp_moves_adopt(id.text, err)
                     : fp_fail(err, FP_UNSUPPORTED, "'%.32s' is no message of this version", verb);
    return status < 0 ? NULL : json_object();
}

static void answer(fp_http_request *request)
{
    fp_error err;
    g_autoptr(json_t) body =
        json_loadb(request->body->str, request->body->len, JSON_ALLOW_NUL, NULL);
    if (lacks_subject(body)) {
        fp_error_set(&err, fp_moves_are_arriving() ? FP_UNAVAILABLE : FP_CONFLICT,
                     "it no longer has that");
        fp_http_refuse(request, FP_PEER_NOT_HERE, &err);
        return;
    }
    g_autoptr(json_t) result = obey(request, request->path + strlen(FP_PEER_PATH), body, &err);
    if (result)
        fp_http_reply_json(request, 200, result);
    else
        fp_http_refuse(request, 503, &err);
}

/* Arguments can grow sixfold as they are written again. */
const fp_http_route fp_route_member_messages = { .answer = answer,
                                                 .max_body = (size_t)7 * FP_ARGS_MAX_BYTES };
