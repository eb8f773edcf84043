/* A file of any size, through `read_file` or `write_file` on a thread at the far end of a pipe. */
#include "base/files.h"
#include "base/later.h"
#include "core/dispatch.h"
#include "fronts/http/routes.h"

enum {
    PIECE = 1 << 18
};

typedef struct {
    fp_caller caller;
    const char *tool;
    json_t *args, *envelope;
    GThread *thread;
    int near_end, far_end;
    gint body_is_whole; /* atomic */
    GString *first;
} transfer;

static void *call_tool(void *context)
{
    transfer *self = context;
    self->envelope = fp_dispatch(&self->caller, self->tool, self->args);
    fclose(self->caller.input ? self->caller.input : self->caller.stream);
    fp_close(&self->far_end);
    fp_later_hand_off();
    return NULL;
}

/* An upload that was cut short must not look like the end of the file. */
static ssize_t read_upload(void *context, char *buffer, size_t size)
{
    transfer *self = context;
    ssize_t got = read(self->far_end, buffer, size);
    errno = got == 0 ? ECONNRESET : errno;
    return got == 0 && !g_atomic_int_get(&self->body_is_whole) ? -1 : got;
}

static ssize_t write_download(void *context, const char *data, size_t size)
{
    return fp_write_all(((transfer *)context)->far_end, data, size) < 0 ? 0 : (ssize_t)size;
}

static json_t *await_envelope(transfer *self)
{
    fp_close(&self->near_end);
    if (self->thread)
        g_thread_join(g_steal_pointer(&self->thread));
    return self->envelope;
}

static void free_transfer(void *context)
{
    g_autofree transfer *self = context;
    json_decref(await_envelope(self));
    json_decref(self->args);
    g_string_free(self->first, TRUE);
}

/* NULL if it has refused the request. */
static transfer *begin(fp_http_request *request, bool uploading)
{
    fp_error err;
    int ends[2];
    const char *slash = strchr(request->rest, '/');
    if (!slash || !g_str_equal(slash, "/files")) {
        fp_error_set(&err, FP_NOT_FOUND, "a file is at /v1/sandboxes/NAME/files?path=PATH");
        fp_http_refuse(request, 404, &err);
        return NULL;
    }
    if (pipe2(ends, O_CLOEXEC) < 0) {
        fp_error_set_errno(&err, "create a pipe");
        fp_http_refuse(request, 503, &err);
        return NULL;
    }
    fcntl(ends[0], F_SETPIPE_SZ, PIECE);
    transfer *self = g_new(transfer, 1);
    *self = (transfer){
        .caller = request->access.caller,
        .tool = uploading ? "write_file" : "read_file",
        .args = json_pack("{so so}", "sandbox",
                          json_stringn_nocheck(request->rest, (size_t)(slash - request->rest)),
                          "path", fp_json_bytes(fp_http_query(request, "path"))),
        .near_end = ends[uploading],
        .far_end = ends[!uploading],
        .first = g_string_new(NULL),
    };
    self->caller.connection = -1; /* closing the pipe ends the call */
    FILE *file = fopencookie(self, uploading ? "r" : "w",
                             (cookie_io_functions_t){ read_upload, write_download });
    *(uploading ? &self->caller.input : &self->caller.stream) = file;
    request->state = self;
    request->free_state = free_transfer;
    if ((self->thread = g_thread_try_new(self->tool, call_tool, self, NULL)))
        return self;
    fclose(file);
    fp_close(&self->far_end);
    fp_error_set(&err, FP_UNAVAILABLE, "the server cannot start another thread; try again");
    fp_http_refuse(request, 503, &err);
    return NULL;
}

static void begin_upload(fp_http_request *request)
{
    begin(request, true);
}

/* If the tool has given up, the rest of the body is dropped, and the answer says why. */
static void take_piece(fp_http_request *request, const char *data, size_t size)
{
    transfer *self = request->state;
    if (self->near_end >= 0 && fp_write_all(self->near_end, data, size) < 0)
        fp_close(&self->near_end);
}

static void finish_upload(fp_http_request *request)
{
    transfer *self = request->state;
    g_atomic_int_set(&self->body_is_whole, true);
    fp_http_reply_envelope(request, await_envelope(self));
}

const fp_http_route fp_route_upload = { "PUT",
                                        "/v1/sandboxes/*",
                                        finish_upload,
                                        (size_t)64 << 30,
                                        .begin = begin_upload,
                                        .take_body = take_piece };

static bool read_piece(transfer *self, GString *out)
{
    ssize_t size = read(self->near_end, g_string_set_size(out, PIECE)->str, PIECE);
    return g_string_truncate(out, (size_t)MAX(size, 0))->len > 0;
}

static bool succeeded(transfer *self)
{
    const json_t *result = json_object_get(await_envelope(self), "result");
    return result && !json_is_true(json_object_get(result, "truncated"));
}

static bool next_piece(void *context, GString *out)
{
    fp_http_request *request = context;
    transfer *self = request->state;
    g_string_append_len(out, self->first->str, (gssize)self->first->len);
    g_string_truncate(self->first, 0);
    if (out->len > 0 || (self->near_end >= 0 && read_piece(self, out)))
        return true;
    request->stream_failed = !succeeded(self);
    return false;
}

static void download(fp_http_request *request)
{
    transfer *self = begin(request, false);
    if (!self)
        return;
    if (!read_piece(self, self->first) && !succeeded(self)) {
        fp_http_reply_envelope(request, self->envelope);
        return;
    }
    g_autofree char *name = g_path_get_basename(fp_http_query(request, "path"));
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *disposition = g_strconcat("attachment; filename*=UTF-8''", escaped, NULL);
    fp_http_reply_stream(request, "application/octet-stream",
                         (fp_http_stream){ next_piece, NULL, request });
    fp_http_set_header(request, "Content-Disposition", disposition);
    fp_http_set_header(request, "Content-Security-Policy", "sandbox");
}

const fp_http_route fp_route_download = { "GET", "/v1/sandboxes/*", download };
