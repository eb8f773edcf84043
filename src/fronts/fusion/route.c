/*
 * verl sends no headers of its own, so the token may be in the path. It scores any refusal as a
 * wrong answer except 504, which it retries: so that is the only answer to load.
 */
#include "fronts/fusion/route.h"

#include "base/clock.h"
#include "base/units.h"
#include "core/args.h"
#include "fronts/fusion/queue.h"
#include "fronts/fusion/submission.h"

#define FRONT "fusion"
#define PREFIX "/fusion/"
#define ENDPOINT "/run_code"

enum {
    /* verl waits for both timeouts and ten seconds more. */
    SPARE_S = 9,
    FIRST_PAUSE_US = 5000,
    LONGEST_PAUSE_US = 250000,
};

static bool claims(const fp_http_request *request)
{
    return g_str_equal(request->path, ENDPOINT) || g_str_has_prefix(request->path, PREFIX);
}

static unsigned admit(fp_http_request *request, fp_error *err)
{
    if (g_str_equal(request->path, ENDPOINT))
        return fp_http_admit_bearer(request, FRONT, err);
    const char *token = request->path + strlen(PREFIX), *end = strchrnul(token, '/');
    if (!g_str_equal(end, ENDPOINT)) {
        fp_error_set(err, FP_NOT_FOUND, "the path is " PREFIX "TOKEN" ENDPOINT);
        return 404;
    }
    request->state = g_strndup(token, (size_t)(end - token));
    request->free_state = g_free;
    unsigned refusal = fp_http_admit(request, FRONT, request->state, err);
    if (refusal || request->access.is_for_one_front)
        return refusal;
    fp_error_set(err, FP_DENIED,
                 "URLs end up in logs, so use a token from `forkpen token create --front " FRONT
                 "`");
    return 403;
}

static void refuse(fp_http_request *request, unsigned status, const fp_error *err)
{
    g_autoptr(json_t) reply = json_pack("{so}", "detail", fp_json_bytes(err->message));
    fp_http_reply_json(request, status == 503 ? 504 : status, reply);
}

static bool is_load(const fp_error *err)
{
    return err->code == FP_OVER_QUOTA || err->code == FP_FULL;
}

static json_t *run_in_turn(fp_http_request *request, const fp_submission *submission,
                           gint64 deadline, fp_error *err)
{
    struct pollfd caller = { request->access.caller.connection, POLLRDHUP };
    for (gint64 pause = FIRST_PAUSE_US;; pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (!fp_slot_take(fp_http_code_slots(request), deadline)) {
            fp_error_set(err, FP_FULL, "the request waited too long for its turn; try again");
            return NULL;
        }
        json_t *reply = fp_submission_run(request, submission, err);
        fp_slot_release();
        gint64 again = g_get_monotonic_time() + pause;
        if (reply || !is_load(err) || again > deadline || fp_poll_until(&caller, 1, again) > 0)
            return reply;
    }
}

static int read_wait(const fp_http_request *request, const fp_submission *submission,
                     double *wait_s, fp_error *err)
{
    const char *given = fp_http_query(request, "wait");
    *wait_s = SPARE_S +
              (*submission->language->compile ? 0 : MIN(submission->compile_timeout_s, G_MAXINT));
    return given ? fp_parse_duration(given, wait_s, err) : 0;
}

static void answer(fp_http_request *request)
{
    fp_error err;
    fp_submission submission;
    double wait_s;
    if (fp_json_check_weight(request->body->str, request->body->len, &err) < 0) {
        refuse(request, 413, &err);
        return;
    }
    g_autoptr(json_t) body =
        json_loadb(request->body->str, request->body->len, JSON_ALLOW_NUL, NULL);
    if (fp_submission_read(body, &submission, &err) < 0 ||
        read_wait(request, &submission, &wait_s, &err) < 0) {
        refuse(request, 422, &err);
        return;
    }
    g_autoptr(json_t) reply =
        run_in_turn(request, &submission, fp_deadline(g_get_monotonic_time(), wait_s), &err);
    if (!reply && (is_load(&err) || err.code == FP_UNAVAILABLE || err.code == FP_INTERRUPTED))
        refuse(request, 504, &err);
    else
        fp_http_reply_json(request, 200, reply ? reply : (reply = fp_submission_failure(&err)));
}

const fp_http_route fp_route_fusion = {
    "POST",           .answer = answer, .max_body = FP_ARGS_MAX_BYTES,
    .claims = claims, .admit = admit,   .refuse = refuse
};
