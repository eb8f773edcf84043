#include "storage/s3.h"

#include "base/files.h"
#include "base/id.h"
#include "base/sigv4.h"
#include "storage/s3_request.h"

#define LARGEST_OBJECT (INT64_C(64) << 30)
#define WRITER_HEADER "x-amz-meta-forkpen-write"

enum {
    PART = 64 << 20,
    MOST_PAGES_OF_FOLDERS = 100,
    MOST_UPLOADS = 3,
};

static char *etag_of(const fp_http_reply *reply)
{
    const char *etag = g_hash_table_lookup(reply->headers, "etag");
    return g_strdup(etag && *etag ? etag : "*");
}

typedef struct {
    int file;
    int64_t size;
    int errnum;
} download;

static bool write_piece(void *context, const void *data, size_t size)
{
    download *copy = context;
    copy->size += (int64_t)size;
    if (copy->size > LARGEST_OBJECT)
        copy->errnum = EFBIG;
    else if (fp_write_all(copy->file, data, size) < 0)
        copy->errnum = errno;
    return !copy->errnum;
}

int fp_s3_get(const fp_service *target, const char *key, const char *known, int file, char **etag,
              fp_error *err)
{
    g_autofree char *condition = known ? g_strconcat("If-None-Match: ", known, NULL) : NULL;
    g_auto(fp_http_reply) reply = { 0 };
    for (unsigned attempt = 1;; attempt++) {
        download copy = { file };
        fp_s3_request request = { key, .http = { .method = "GET",
                                                 .headers = (const char *[]){ condition, NULL },
                                                 .write = write_piece,
                                                 .context = &copy } };
        int status = fp_s3_send(target, NULL, request, &reply, err);
        if ((errno = copy.errnum) || lseek(file, 0, SEEK_SET) < 0)
            return fp_fail_errno(err, "download from %s", target->name);
        if (status == 0)
            break;
        if (!fp_s3_should_retry(&request.http, attempt, &reply, err) || ftruncate(file, 0) < 0)
            return -1;
    }
    *etag = reply.status == 304 ? g_strdup(known) : etag_of(&reply);
    return reply.status != 304;
}

typedef struct {
    const fp_service *target;
    fp_http_client *client;
    const char *key;
    const char *data;
    size_t size;
    char *mark, *condition; /* headers; the second may be NULL */
} upload;

static int send_bytes(const upload *job, const char *method, const char *query,
                      const char *const *headers, const char *data, size_t size,
                      fp_http_reply *reply, fp_error *err)
{
    fp_http_request http = {
        .method = method, .headers = headers, .body = data, .body_size = (int64_t)size
    };
    return fp_s3_send(job->target, job->client, (fp_s3_request){ job->key, query, http }, reply,
                      err);
}

static char *send_parts(const upload *job, const char *which, fp_http_reply *reply, fp_error *err)
{
    g_autoptr(GString) parts = g_string_new("<CompleteMultipartUpload>");
    for (size_t at = 0, number = 1; at < job->size; at += PART, number++) {
        g_autofree char *query = g_strdup_printf("partNumber=%zu&%s", number, which);
        if (send_bytes(job, "PUT", query, NULL, job->data + at, MIN(job->size - at, PART), reply,
                       err) < 0)
            return NULL;
        g_autofree char *etag = etag_of(reply);
        g_autofree char *part = g_markup_printf_escaped(
            "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", number, etag);
        g_string_append(parts, part);
    }
    g_string_append(parts, "</CompleteMultipartUpload>");
    if (send_bytes(job, "POST", which, (const char *[]){ job->condition, NULL }, parts->str,
                   parts->len, reply, err) < 0)
        return NULL;
    g_autoptr(json_t) answer = fp_s3_parse(reply->body);
    const char *etag = fp_s3_text(answer, "ETag");
    if (!*etag)
        fp_error_set(err, FP_UNAVAILABLE, "%s did not confirm the upload", job->target->name);
    return *etag ? g_strdup(etag) : NULL;
}

static char *try_in_parts(const upload *job, fp_http_reply *last, fp_error *err)
{
    fp_error ignored;
    g_auto(fp_http_reply) reply = { 0 };
    if (send_bytes(job, "POST", "uploads=", (const char *[]){ job->mark, NULL }, NULL, 0, &reply,
                   err) < 0)
        return NULL;
    g_autoptr(json_t) answer = fp_s3_parse(reply.body);
    g_autofree char *id = fp_sigv4_escape(fp_s3_text(answer, "UploadId"), FALSE);
    g_autofree char *which = g_strconcat("uploadId=", id, NULL);
    char *etag = send_parts(job, which, last, err);
    if (!etag) /* or its parts would be billed for ever */
        send_bytes(job, "DELETE", which, NULL, NULL, 0, &reply, &ignored);
    return etag;
}

/* A 409 says that two writes met. It spoils the upload; a new one learns if the condition holds. */
static char *upload_in_parts(const upload *job, fp_error *err)
{
    for (int attempt = 1;; attempt++) {
        g_auto(fp_http_reply) last = { 0 };
        char *etag = try_in_parts(job, &last, err);
        if (etag || last.status != 409 || attempt == MOST_UPLOADS)
            return etag;
    }
}

static char *upload_whole(const upload *job, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    return send_bytes(job, "PUT", NULL, (const char *[]){ job->mark, job->condition, NULL },
                      job->data, job->size, &reply, err) < 0
               ? NULL
               : etag_of(&reply);
}

/* If an answer was lost, the next attempt conflicts with the write that it repeats. */
static char *etag_if_ours(const upload *job, const fp_id *write)
{
    fp_error ignored;
    g_auto(fp_http_reply) reply = { 0 };
    return send_bytes(job, "HEAD", NULL, NULL, NULL, 0, &reply, &ignored) == 0 &&
                   g_strcmp0(g_hash_table_lookup(reply.headers, WRITER_HEADER), write->text) == 0
               ? etag_of(&reply)
               : NULL;
}

int fp_s3_put(const fp_service *target, const char *key, int file, const char *expected,
              char **etag, fp_error *err)
{
    g_autoptr(GMappedFile) content = g_mapped_file_new_from_fd(file, FALSE, NULL);
    if (!content)
        return fp_fail_errno(err, "read what is to be uploaded");
    fp_id write = fp_id_new();
    g_autoptr(fp_http_client) client = fp_http_client_new();
    g_autofree char *mark = g_strconcat(WRITER_HEADER ": ", write.text, NULL);
    g_autofree char *condition = !expected   ? NULL
                                 : *expected ? g_strconcat("If-Match: ", expected, NULL)
                                             : g_strdup("If-None-Match: *");
    upload job = { target,
                   client,
                   key,
                   g_mapped_file_get_contents(content),
                   g_mapped_file_get_length(content),
                   mark,
                   condition };
    if (job.size > LARGEST_OBJECT)
        return fp_fail(err, FP_TOO_LARGE, "more than 64 GiB cannot be kept in %s", target->name);
    if ((*etag = job.size > PART ? upload_in_parts(&job, err) : upload_whole(&job, err)))
        return 0;
    if (err->code == FP_NOT_FOUND) /* the object, or an upload that has ended */
        err->code = FP_CONFLICT;
    return err->code == FP_CONFLICT && (*etag = etag_if_ours(&job, &write)) ? 0 : -1;
}

int fp_s3_delete(const fp_service *target, const char *key, fp_error *err)
{
    g_autoptr(fp_http_client) client = fp_http_client_new();
    g_auto(fp_http_reply) reply = { 0 };
    upload job = { target, client, key };
    return send_bytes(&job, "HEAD", NULL, NULL, NULL, 0, &reply, err) < 0
               ? -1
               : send_bytes(&job, "DELETE", NULL, NULL, NULL, 0, &reply, err);
}

static int put_nothing(const upload *job, const char *condition, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    return send_bytes(job, "PUT", NULL, (const char *[]){ condition, NULL }, NULL, 0, &reply, err);
}

int fp_s3_check_conditions(const fp_service *target, fp_error *err)
{
    static const char *const untrue[] = { "If-None-Match: *",
                                          "If-Match: \"00000000000000000000000000000000\"" };
    fp_error ignored;
    g_autofree char *key = g_strconcat("test-", fp_id_new().text, NULL);
    g_autoptr(fp_http_client) client = fp_http_client_new();
    g_auto(fp_http_reply) reply = { 0 };
    upload job = { target, client, key };
    if (put_nothing(&job, NULL, err) < 0)
        return -1;
    int status = 0;
    for (size_t i = 0; status == 0 && i < G_N_ELEMENTS(untrue); i++)
        if (put_nothing(&job, untrue[i], err) == 0)
            status = fp_fail(err, FP_UNSUPPORTED,
                             "the S3 server of %s ignores %.*s, so one write could undo another; "
                             "use a server that has conditional writes",
                             target->name, (int)strcspn(untrue[i], ":"), untrue[i]);
        else if (err->code != FP_CONFLICT)
            status = -1;
    send_bytes(&job, "DELETE", NULL, NULL, NULL, 0, &reply, &ignored);
    return status;
}

static char *escaped_key(const fp_service *target, const char *key)
{
    g_autofree char *full = fp_s3_full_key(target, key);
    return fp_sigv4_escape(full, FALSE);
}

/* Folders count towards a page, so one that is not the last may have no object. */
static json_t *first_page_with_objects(const fp_service *target, const char *query, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autoptr(GString) next = g_string_new(query);
    for (int i = 0; i < MOST_PAGES_OF_FOLDERS; i++) {
        if (send_bytes(&(upload){ target }, "GET", next->str, NULL, NULL, 0, &reply, err) < 0)
            return NULL;
        g_autoptr(json_t) page = fp_s3_parse(reply.body);
        if (json_array_size(json_object_get(page, "Contents")) > 0 ||
            !g_str_equal(fp_s3_text(page, "IsTruncated"), "true"))
            return g_steal_pointer(&page);
        g_autofree char *token = fp_sigv4_escape(fp_s3_text(page, "NextContinuationToken"), FALSE);
        g_string_printf(next, "continuation-token=%s&%s", token, query);
    }
    fp_error_set(err, FP_TOO_LARGE, "%s has too many folders to look through; give it a prefix",
                 target->name);
    return NULL;
}

int fp_s3_list(const fp_service *target, const char *prefix, const char *after, json_t *found,
               fp_error *err)
{
    g_autofree char *root = fp_s3_full_key(target, "");
    g_autofree char *from = escaped_key(target, prefix), *past = escaped_key(target, after);
    g_autofree char *query = g_strconcat("delimiter=%2F&list-type=2&prefix=", from,
                                         *after ? "&start-after=" : NULL, past, NULL);
    g_autoptr(json_t) page = first_page_with_objects(target, query, err);
    if (!page)
        return -1;
    size_t i;
    json_t *object;
    json_array_foreach (json_object_get(page, "Contents"), i, object) {
        const char *key = fp_s3_text(object, "Key");
        g_autoptr(GDateTime) saved =
            g_date_time_new_from_iso8601(fp_s3_text(object, "LastModified"), NULL);
        if (g_str_has_prefix(key, root))
            json_array_append_new(
                found,
                json_pack("{ss sI so?}", "key", key + strlen(root), "size",
                          (json_int_t)g_ascii_strtoll(fp_s3_text(object, "Size"), NULL, 10),
                          "saved",
                          fp_json_time(saved ? g_date_time_to_unix(saved) * G_USEC_PER_SEC : 0)));
    }
    return g_str_equal(fp_s3_text(page, "IsTruncated"), "true");
}
