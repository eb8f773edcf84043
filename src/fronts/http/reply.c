#include "fronts/http/exchange.h"

enum {
    STREAM_BLOCK = 256 << 10
};

const char *fp_http_header(const fp_http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->exchange->connection, MHD_HEADER_KIND, name);
}

const char *fp_http_query(const fp_http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

typedef struct {
    void (*each)(void *context, const char *name, const char *value);
    void *context;
} header_visitor;

static enum MHD_Result visit_header(void *context, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                    const char *name, const char *value)
{
    const header_visitor *visitor = context;
    if (g_ascii_strncasecmp(name, FP_OWN_HEADERS, strlen(FP_OWN_HEADERS)) != 0)
        visitor->each(visitor->context, name, value ? value : "");
    return MHD_YES;
}

void fp_http_each_header(const fp_http_request *request,
                         void (*each)(void *context, const char *name, const char *value),
                         void *context)
{
    MHD_get_connection_values(request->exchange->connection, MHD_HEADER_KIND, visit_header,
                              &(header_visitor){ each, context });
}

/*
 * For a stream in a reply that has no body. libmicrohttpd would still send the last chunk, and the
 * client take that for the start of its next reply.
 */
static void close_in_place_of_chunks(fp_http_request *request)
{
    MHD_set_response_options(request->exchange->response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT,
                             MHD_RO_END);
}

void fp_http_set_status(fp_http_request *request, unsigned status)
{
    request->exchange->status = status;
    if (status == MHD_HTTP_NOT_MODIFIED)
        close_in_place_of_chunks(request);
}

void fp_http_add_header(fp_http_request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->exchange->response, name, value);
}

void fp_http_set_header(fp_http_request *request, const char *name, const char *value)
{
    struct MHD_Response *response = request->exchange->response;
    const char *old = MHD_get_response_header(response, name);
    if (old)
        MHD_del_response_header(response, name, old);
    MHD_add_response_header(response, name, value);
}

static void respond(fp_http_request *request, unsigned status, const char *type,
                    struct MHD_Response *response)
{
    if (!response)
        g_error("out of memory");
    request->exchange->status = status;
    request->exchange->response = response;
    if (type)
        MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
}

void fp_http_reply(fp_http_request *request, unsigned status, const char *type, const char *data,
                   size_t size)
{
    respond(request, status, type,
            MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY));
}

void fp_http_reply_json(fp_http_request *request, unsigned status, json_t *value)
{
    char *text = fp_json_text(value, JSON_COMPACT);
    respond(request, status, "application/json",
            MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));
}

unsigned fp_http_status_for(const char *code)
{
    static const struct {
        fp_code code;
        unsigned status;
    } statuses[] = {
        { FP_UNKNOWN_TOOL, 404 },   { FP_MISSING_ARGS, 400 },
        { FP_INVALID_ARGS, 400 },   { FP_NOT_FOUND, 404 },
        { FP_ALREADY_EXISTS, 409 }, { FP_DENIED, 403 },
        { FP_TOO_LARGE, 413 },      { FP_APPROVAL_REQUIRED, 403 },
        { FP_CONFLICT, 409 },       { FP_UNSUPPORTED, 422 },
        { FP_UNAVAILABLE, 503 },    { FP_INTERRUPTED, 503 },
        { FP_OVER_QUOTA, 429 },     { FP_FULL, 503 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (g_str_equal(code, fp_code_name(statuses[i].code)))
            return statuses[i].status;
    return 500;
}

void fp_http_reply_envelope(fp_http_request *request, json_t *envelope)
{
    const json_t *error = json_object_get(envelope, "error");
    const char *code = json_string_value(json_object_get(error, "code"));
    int delay_s = (int)json_integer_value(json_object_get(error, "retry_after_s"));
    fp_http_reply_json(request, code ? fp_http_status_for(code) : 200, envelope);
    g_autofree char *delay = delay_s > 0 ? g_strdup_printf("%d", delay_s) : NULL;
    if (delay)
        fp_http_set_header(request, "Retry-After", delay);
}

void fp_http_refuse(fp_http_request *request, unsigned status, const fp_error *err)
{
    g_autoptr(json_t) envelope =
        json_pack("{sb s{ss so}}", "ok", false, "error", "code", fp_code_name(err->code), "message",
                  fp_json_bytes(err->message));
    fp_http_reply_json(request, status, envelope);
}

typedef struct {
    const fp_http_request *request;
    fp_http_stream stream;
    GString *pending;
    size_t sent;
    bool ended;
} streaming;

static ssize_t read_stream(void *context, G_GNUC_UNUSED uint64_t position, char *out, size_t room)
{
    streaming *state = context;
    while (state->sent == state->pending->len) {
        if (state->ended)
            return state->request->stream_failed ? MHD_CONTENT_READER_END_WITH_ERROR
                                                 : MHD_CONTENT_READER_END_OF_STREAM;
        state->sent = 0;
        state->ended =
            !state->stream.next(state->stream.context, g_string_truncate(state->pending, 0));
        fp_http_restart_silence(state->request->exchange->connection);
    }
    size_t size = MIN(room, state->pending->len - state->sent);
    memcpy(out, state->pending->str + state->sent, size);
    state->sent += size;
    return (ssize_t)size;
}

static void release_stream(void *context)
{
    g_autofree streaming *state = context;
    if (state->stream.release)
        state->stream.release(state->stream.context);
    g_string_free(state->pending, TRUE);
}

void fp_http_reply_stream(fp_http_request *request, const char *type, fp_http_stream stream)
{
    streaming *state =
        g_memdup2(&(streaming){ request, stream, g_string_new(NULL) }, sizeof *state);
    respond(request, 200, type,
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, state,
                                              release_stream));
    if (g_str_equal(request->method, MHD_HTTP_METHOD_HEAD))
        close_in_place_of_chunks(request);
}
