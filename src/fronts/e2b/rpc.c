#include "fronts/e2b/rpc.h"

#include "base/clock.h"

enum {
    HEAD = 5, /* flags, and the length */
    LAST_FRAME = 2,
    LONGEST_SILENCE_S = 50,
};

typedef struct {
    const char *name;
    unsigned status;
} rpc_code;

static rpc_code code_of(const fp_error *err)
{
    switch (err->code) {
    case FP_MISSING_ARGS:
    case FP_INVALID_ARGS:
    case FP_TOO_LARGE:
        return (rpc_code){ "invalid_argument", 400 };
    case FP_NOT_FOUND:
        return (rpc_code){ "not_found", 404 };
    case FP_ALREADY_EXISTS:
        return (rpc_code){ "already_exists", 409 };
    case FP_DENIED:
    case FP_APPROVAL_REQUIRED:
        return (rpc_code){ "permission_denied", 403 };
    case FP_CONFLICT:
        return (rpc_code){ "failed_precondition", 400 };
    case FP_UNSUPPORTED:
        return (rpc_code){ "unimplemented", 501 };
    case FP_OVER_QUOTA:
    case FP_FULL:
        return (rpc_code){ "resource_exhausted", 429 };
    default:
        return (rpc_code){ "internal", 500 };
    }
}

/* To the SDKs `unavailable` means that the sandbox is gone. */
static json_t *describe_failure(const fp_e2b_visit *visit, int status, fp_error *err,
                                unsigned *http_status)
{
    rpc_code code = fp_e2b_check_present(visit, err) < 0 ? (rpc_code){ "unavailable", 503 }
                    : status == FP_RPC_TOO_LATE          ? (rpc_code){ "deadline_exceeded", 504 }
                                                         : code_of(err);
    *http_status = code.status;
    return json_pack("{ss so}", "code", code.name, "message", fp_json_bytes(err->message));
}

static void put_frame(GString *out, char flags, const char *text)
{
    guint32 length = GUINT32_TO_BE((guint32)strlen(text));
    g_string_append_len(g_string_append_c(out, flags), (const char *)&length, sizeof length);
    g_string_append(out, text);
}

static void put_message(GString *out, char flags, json_t *message)
{
    g_autoptr(json_t) taken = message;
    g_autofree char *text = fp_json_text(taken, JSON_COMPACT);
    put_frame(out, flags, text);
}

void fp_rpc_put(GString *out, json_t *message)
{
    put_message(out, 0, message);
}

void fp_rpc_put_end(const fp_e2b_visit *visit, GString *out, int status, fp_error *err)
{
    put_message(
        out, LAST_FRAME,
        json_pack("{so*}", "error",
                  status < 0 ? describe_failure(visit, status, err, &(unsigned){ 0 }) : NULL));
}

int fp_rpc_take(const GString *frames, size_t *offset, json_t **message, fp_error *err)
{
    guint32 length;
    const char *frame = frames->str + *offset;
    size_t size = frames->len - *offset;
    if (size < HEAD)
        return 0;
    memcpy(&length, frame + 1, sizeof length);
    length = GUINT32_FROM_BE(length);
    if (*frame != 0 || length > FP_E2B_MAX_BODY)
        return fp_fail(err, FP_INVALID_ARGS,
                       "a message is an uncompressed frame of at most %d bytes", FP_E2B_MAX_BODY);
    if (size - HEAD < length)
        return 0;
    *offset += HEAD + length;
    return (*message = fp_e2b_parse(frame + HEAD, length, err)) ? 1 : -1;
}

static double header_number(const fp_http_request *request, const char *name)
{
    const char *text = fp_http_header(request, name);
    int64_t number = 0;
    return text && g_ascii_string_to_signed(text, 10, 1, 9999999999, &number, NULL) ? (double)number
                                                                                    : 0;
}

double fp_rpc_timeout_s(const fp_http_request *request)
{
    return header_number(request, "Connect-Timeout-Ms") / 1000;
}

/* The user comes as the name in basic authentication. */
static int check_call(const fp_e2b_visit *visit, fp_error *err)
{
    static const char scheme[] = "Basic ";
    const char *type = fp_http_header(visit->request, "Content-Type");
    const char *header = fp_http_header(visit->request, "Authorization");
    if (!type || !strstr(type, "json"))
        return fp_fail(err, FP_UNSUPPORTED, "forkpen takes Connect messages only as JSON");
    if (!header || !g_str_has_prefix(header, scheme))
        return 0;
    gsize size;
    g_autofree guchar *decoded = g_base64_decode(header + strlen(scheme), &size);
    g_autofree char *name = g_strndup((char *)decoded, size);
    return fp_e2b_check_user(visit, name ? g_strdelimit(name, ":", '\0') : NULL, err);
}

void fp_rpc_answer_unary(fp_e2b_visit *visit, fp_rpc_unary *method)
{
    fp_error err;
    unsigned status = 200;
    const GString *body = visit->request->body;
    g_autoptr(json_t) message =
        check_call(visit, &err) < 0 ? NULL : fp_e2b_parse(body->str, body->len, &err);
    json_t *answer = message ? method(visit, message, &err) : NULL;
    if (!answer)
        answer = describe_failure(visit, -1, &err, &status);
    fp_e2b_reply(visit->request, status, answer);
}

typedef struct {
    fp_e2b_visit *visit;
    const fp_rpc_stream *stream;
    GString *first;
    gint64 deadline;
    double silence_s;
} streaming;

static int await_frames(streaming *self, GString *out, fp_error *err)
{
    gint64 until = MIN(self->deadline, fp_deadline(g_get_monotonic_time(), self->silence_s));
    int status = self->stream->next(self->visit, until, out, err);
    if (status <= 0)
        return status;
    if (fp_e2b_check_present(self->visit, err) < 0) {
        g_string_truncate(out, 0);
        return -1;
    }
    if (g_get_monotonic_time() >= self->deadline) {
        fp_error_set(err, FP_INTERRUPTED, "the call's time is up");
        return FP_RPC_TOO_LATE;
    }
    if (out->len == 0)
        put_frame(out, 0, self->stream->keepalive);
    return 1;
}

static bool next(void *context, GString *out)
{
    fp_error err;
    streaming *self = context;
    if (self->first->len > 0) {
        g_string_append_len(out, self->first->str, (gssize)self->first->len);
        g_string_truncate(self->first, 0);
        return true;
    }
    if (poll(&(struct pollfd){ self->visit->request->access.caller.connection, POLLRDHUP }, 1, 0) >
        0)
        return false;
    int status = await_frames(self, out, &err);
    if (status <= 0)
        fp_rpc_put_end(self->visit, out, status, &err);
    return status > 0;
}

static void release(void *context)
{
    g_autofree streaming *self = context;
    g_string_free(self->first, TRUE);
}

void fp_rpc_answer_stream(fp_e2b_visit *visit, fp_rpc_streaming *method)
{
    fp_error err = { FP_INVALID_ARGS, .message = "the body is not one whole frame" };
    fp_http_request *request = visit->request;
    g_autoptr(json_t) message = NULL;
    g_autoptr(GString) first = g_string_new(NULL);
    double silence_s = header_number(request, "Keepalive-Ping-Interval");
    streaming self = { visit,
                       .deadline = fp_deadline(g_get_monotonic_time(), fp_rpc_timeout_s(request)),
                       .silence_s =
                           silence_s > 0 ? MIN(silence_s, LONGEST_SILENCE_S) : LONGEST_SILENCE_S };
    if (check_call(visit, &err) < 0 ||
        fp_rpc_take(request->body, &(size_t){ 0 }, &message, &err) <= 0 ||
        !(self.stream = method(visit, message, first, &err))) {
        /* Under any other status the SDKs would drop the message. */
        fp_rpc_put_end(visit, first, -1, &err);
        fp_http_reply(request, 200, FP_RPC_STREAM_TYPE, first->str, first->len);
        return;
    }
    self.first = g_steal_pointer(&first);
    fp_http_reply_stream(request, FP_RPC_STREAM_TYPE,
                         (fp_http_stream){ next, release, g_memdup2(&self, sizeof self) });
}
