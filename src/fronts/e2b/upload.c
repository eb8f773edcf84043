/* POST /files: one file as it is or gzipped, or any number in a form. None is held in memory. */
#include <zlib.h>

#include "fronts/e2b/multipart.h"
#include "fronts/e2b/routes.h"
#include "fronts/e2b/visit.h"
#include "fronts/http/conduit.h"

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    MOST_FILES = 10000,
};

typedef struct {
    const fp_e2b_visit *visit;
    fp_multipart *form;
    z_stream *gzip;
    int gzip_status;
    fp_conduit *file; /* that is being written */
    json_t *written;
    int status; /* after a failure the rest of the body is dropped */
    fp_error err;
} upload;

static void free_upload(void *work)
{
    g_autofree upload *self = work;
    g_clear_pointer(&self->form, fp_multipart_free);
    g_clear_pointer(&self->file, fp_conduit_free);
    if (self->gzip)
        inflateEnd(self->gzip);
    g_free(self->gzip);
    json_decref(self->written);
}

static int begin_file(void *context, const char *filename, fp_error *err)
{
    upload *self = context;
    const fp_http_request *request = self->visit->request;
    const char *named = fp_http_query(request, "path");
    size_t count = json_array_size(self->written);
    if (!filename)
        return 0;
    if (count >= (named ? 1 : MOST_FILES))
        return fp_fail(err, FP_INVALID_ARGS,
                       "an upload has one file if it has a path, and else up to %d", MOST_FILES);
    g_autofree char *path = fp_e2b_path(self->visit, named ? named : filename);
    g_autofree char *name = g_path_get_basename(path);
    json_array_append_new(self->written, json_pack("{so ss so}", "name", fp_json_bytes(name),
                                                   "type", "file", "path", fp_json_bytes(path)));
    self->file = fp_conduit_into(
        &request->access.caller, "write_file",
        fp_e2b_in_sandbox(self->visit, json_pack("{so}", "path", fp_json_bytes(path))), err);
    return self->file ? 0 : -1;
}

static void write_piece(void *context, const char *data, size_t size)
{
    const upload *self = context;
    if (self->file)
        fp_conduit_write(self->file, data, size);
}

static int end_file(void *context, fp_error *err)
{
    g_autoptr(fp_conduit) file = g_steal_pointer(&((upload *)context)->file);
    g_autoptr(json_t) result = file ? fp_http_result(fp_conduit_finish(file), err) : NULL;
    return !file || result ? 0 : -1;
}

static void note_metadata(void *found, const char *name, G_GNUC_UNUSED const char *value)
{
    static const char prefix[] = "X-Metadata-";
    *(bool *)found |= g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0;
}

static int prepare(upload *self, fp_error *err)
{
    const fp_http_request *request = self->visit->request;
    const char *type = fp_http_header(request, "Content-Type"),
               *encoding = fp_http_header(request, "Content-Encoding");
    bool has_metadata = false;
    fp_http_each_header(request, note_metadata, &has_metadata);
    if (has_metadata)
        return fp_fail(err, FP_UNSUPPORTED,
                       "forkpen does not support metadata on files; leave it out");
    if (fp_e2b_check_user(self->visit, fp_http_query(request, "username"), err) < 0)
        return -1;
    if (encoding && !g_str_equal(encoding, "identity") &&
        (!g_str_equal(encoding, "gzip") ||
         inflateInit2(self->gzip = g_new0(z_stream, 1), GZIP_WINDOW) != Z_OK))
        return fp_fail(err, FP_UNSUPPORTED, "the only Content-Encoding is gzip");
    if (g_strcmp0(type, "application/octet-stream") == 0)
        return begin_file(self, "", err);
    self->form = fp_multipart_new(
        type ? type : "", (fp_multipart_sink){ begin_file, write_piece, end_file, self }, err);
    return self->form ? 0 : -1;
}

static void begin(fp_http_request *request)
{
    upload *self = fp_e2b_keep(request->state, g_new0(upload, 1), free_upload);
    self->visit = request->state;
    self->written = json_array();
    self->status = prepare(self, &self->err);
}

static int take_plain(upload *self, const char *data, size_t size)
{
    if (self->form)
        return fp_multipart_feed(self->form, data, size, &self->err);
    /* A tool that has given up says why, and no more is inflated for nothing. */
    return fp_conduit_write(self->file, data, size) ? 0
                                                    : fp_conduit_explain(self->file, &self->err);
}

static int take_gzipped(upload *self, const char *data, size_t size)
{
    char plain[64 << 10];
    z_stream *gzip = self->gzip;
    gzip->next_in = (Bytef *)data;
    gzip->avail_in = (uInt)size;
    do {
        if (self->gzip_status == Z_STREAM_END) /* another member may follow */
            inflateReset(gzip);
        gzip->next_out = (Bytef *)plain;
        gzip->avail_out = sizeof plain;
        int status = self->gzip_status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fp_fail(&self->err, FP_INVALID_ARGS, "the body is not valid gzip");
        if (take_plain(self, plain, sizeof plain - gzip->avail_out) < 0)
            return -1;
    } while (gzip->avail_in > 0 || (gzip->avail_out == 0 && self->gzip_status != Z_STREAM_END));
    return 0;
}

static void take(fp_http_request *request, const char *data, size_t size)
{
    upload *self = ((fp_e2b_visit *)request->state)->work;
    if (self->status == 0)
        self->status = (self->gzip ? take_gzipped : take_plain)(self, data, size);
}

static int finish(upload *self, fp_error *err)
{
    if (self->gzip && self->gzip_status != Z_STREAM_END)
        return fp_fail(err, FP_INVALID_ARGS, "the gzipped body is cut short");
    if ((self->form ? fp_multipart_finish(self->form, err) : end_file(self, err)) < 0)
        return -1;
    return json_array_size(self->written) ? 0
                                          : fp_fail(err, FP_INVALID_ARGS, "the form has no file");
}

static void answer(fp_http_request *request)
{
    upload *self = ((fp_e2b_visit *)request->state)->work;
    if (self->status == 0 && finish(self, &self->err) == 0) {
        fp_http_reply_json(request, 200, self->written);
        return;
    }
    g_clear_pointer(&self->file, fp_conduit_free);
    fp_e2b_fail(self->visit, &self->err);
}

static bool claims(const fp_http_request *request)
{
    return g_str_equal(request->path, "/files") &&
           fp_e2b_address_of(request).port == FP_E2B_ENVD_PORT;
}

const fp_http_route fp_route_e2b_upload = { "POST",
                                            .answer = answer,
                                            .max_body = (size_t)64 << 30,
                                            .begin = begin,
                                            .take_body = take,
                                            .claims = claims,
                                            .admit = fp_e2b_admit,
                                            .refuse = fp_e2b_refuse,
                                            .takes_subdomains = true };
