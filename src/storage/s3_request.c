#include "storage/s3_request.h"

#include "base/sigv4.h"
#include "services/reach.h"
#include "storage/s3.h"

enum {
    ATTEMPTS = 4
};

typedef struct {
    json_t *all, *current;
} parser;

static void open_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *name,
                         G_GNUC_UNUSED const char **attributes, G_GNUC_UNUSED const char **values,
                         void *data, G_GNUC_UNUSED GError **error)
{
    parser *parsed = data;
    if (!g_str_equal(name, "Contents"))
        return;
    json_t *entry = json_object();
    if (json_array_append_new(json_object_get(parsed->all, name), entry) == 0)
        parsed->current = entry;
}

static void close_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *name, void *data,
                          G_GNUC_UNUSED GError **error)
{
    parser *parsed = data;
    if (g_str_equal(name, "Contents"))
        parsed->current = parsed->all;
}

static void take_text(GMarkupParseContext *context, const char *text, size_t size, void *data,
                      G_GNUC_UNUSED GError **error)
{
    const char *name = g_markup_parse_context_get_element(context);
    if (!g_str_equal(name, "Contents"))
        json_object_set_new(((parser *)data)->current, name, json_stringn(text, size));
}

json_t *fp_s3_parse(const GString *xml)
{
    static const GMarkupParser handlers = { open_element, close_element, take_text };
    json_t *all = json_pack("{s[]}", "Contents");
    parser parsed = { all, all };
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&handlers, 0, &parsed, NULL);
    g_markup_parse_context_parse(context, xml->str, (gssize)xml->len, NULL);
    return all;
}

char *fp_s3_full_key(const fp_service *target, const char *key)
{
    const char *prefix = fp_service_text(target, "prefix");
    return g_strconcat(prefix ? prefix : "", !prefix || g_str_has_suffix(prefix, "/") ? "" : "/",
                       key, NULL);
}

static char *url_of(const fp_service *target, const char *key, const char *query)
{
    const char *endpoint = fp_service_text(target, "endpoint");
    const char *bucket = fp_service_text(target, "bucket");
    const char *region = fp_service_text(target, "region");
    const char *domain = g_str_has_prefix(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    g_autofree char *full = key ? fp_s3_full_key(target, key) : g_strdup("");
    g_autofree char *path = fp_sigv4_escape(full, TRUE);
    /* AWS's certificate does not cover a bucket with a dot as a host name. */
    g_autofree char *base = endpoint ? g_strdup_printf("%s/%s", endpoint, bucket)
                            : strchr(bucket, '.')
                                ? g_strdup_printf("https://s3.%s.%s/%s", region, domain, bucket)
                                : g_strdup_printf("https://%s.s3.%s.%s", bucket, region, domain);
    return g_strconcat(base, "/", path, query ? "?" : NULL, query, NULL);
}

static int find_signer(const fp_service *target, fp_sigv4_signer *signer, fp_error *err)
{
    *signer = (fp_sigv4_signer){ fp_service_text(target, "access_key"),
                                 fp_service_text(target, "secret_key"),
                                 fp_service_text(target, "session_token"),
                                 fp_service_text(target, "region"), "s3" };
    return signer->access_key && signer->secret_key
               ? 0
               : fp_fail(err, FP_DENIED,
                         "%s has no credentials; store access_key and secret_key, or set "
                         "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                         target->name);
}

char *fp_s3_presign(const fp_service *target, const char *key, const char *method,
                    unsigned lifetime_s, fp_error *err)
{
    fp_sigv4_signer signer;
    g_autofree char *url = url_of(target, key, NULL);
    return find_signer(target, &signer, err) < 0
               ? NULL
               : fp_sigv4_presign(&signer, &(fp_sigv4_request){ method, url }, lifetime_s);
}

/* The end of an upload in parts can fail after its 200, and 400 stands for faults of many kinds. */
static long true_status(const fp_http_reply *reply, const char *code)
{
    static const struct {
        const char *code;
        long status;
    } known[] = { { "ExpiredToken", 403 },       { "InvalidToken", 403 },
                  { "AccessDenied", 403 },       { "NoSuchUpload", 404 },
                  { "RequestTimeout", 408 },     { "ConditionalRequestConflict", 409 },
                  { "PreconditionFailed", 412 }, { "SlowDown", 503 } };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_equal(known[i].code, code))
            return known[i].status;
    return fp_http_succeeded(reply) ? 500 : reply->status;
}

static int explain(const fp_service *target, fp_http_reply *reply, fp_error *err)
{
    g_autoptr(json_t) error = fp_s3_parse(reply->body);
    const char *code = fp_s3_text(error, "Code"), *name = target->name;
    const char *region = g_hash_table_lookup(reply->headers, "x-amz-bucket-region");
    reply->status = true_status(reply, code);
    if (g_str_equal(code, "RequestTimeTooSkewed"))
        return fp_fail(err, FP_DENIED, "%s finds this machine's clock wrong; set it", name);
    if (g_str_equal(code, "NoSuchBucket"))
        return fp_fail(err, FP_UNAVAILABLE, "the bucket of %s, %s, does not exist", name,
                       fp_service_text(target, "bucket"));
    if (region && !g_str_equal(region, fp_service_text(target, "region")))
        return fp_fail(err, FP_UNAVAILABLE, "the bucket of %s is in the region %.40s; set region",
                       name, region);
    switch (reply->status) {
    case 401:
    case 403:
        return fp_fail(err, FP_DENIED, "%s refused the credentials (%.60s)", name, code);
    case 404:
        return fp_fail(err, FP_NOT_FOUND, "%s has no such object", name);
    case 409:
    case 412:
        return fp_fail(err, FP_CONFLICT, "something else has written to %s", name);
    case 429:
    case 503:
        return fp_fail(err, FP_UNAVAILABLE, "%s is throttling requests; try again", name);
    default:
        return fp_fail(err, FP_UNAVAILABLE, "%s answered %ld %.60s: %.200s", name, reply->status,
                       code, fp_s3_text(error, "Message"));
    }
}

static int send_once(const fp_service *target, fp_http_client *client, fp_s3_request request,
                     fp_http_reply *reply, fp_error *err)
{
    fp_sigv4_signer signer;
    fp_http_request *http = &request.http;
    bool has_copy =
        g_str_equal(http->method, "GET") && http->headers && *http->headers; /* If-None-Match */
    if (find_signer(target, &signer, err) < 0)
        return -1;
    g_autofree char *url = url_of(target, request.key, request.query);
    if (fp_service_check_url(target, url, err) < 0)
        return -1;
    g_auto(GStrv) headers =
        fp_sigv4_sign(&signer, &(fp_sigv4_request){ http->method, url, http->headers, http->body,
                                                    (size_t)http->body_size });
    if (!headers)
        return fp_fail(err, FP_INVALID_ARGS, "the endpoint of %s is not a URL", target->name);
    g_autofree char *service = g_strconcat("the S3 server of ", target->name, NULL);
    http->service = service;
    http->url = url;
    http->headers = (const char *const *)headers;
    http->stall_s = 60;
    http->max_reply = MAX(http->max_reply, 8 << 20);
    http->may_connect = fp_service_filter(target);
    if (fp_http_send(client, http, reply, err) < 0)
        return -1;
    bool failed_late = g_str_equal(http->method, "POST") && strstr(reply->body->str, "<Error>");
    return (fp_http_succeeded(reply) && !failed_late) || (reply->status == 304 && has_copy)
               ? 0
               : explain(target, reply, err);
}

bool fp_s3_should_retry(const fp_http_request *http, unsigned attempt, const fp_http_reply *reply,
                        const fp_error *err)
{
    bool was_dropped = err->code == FP_UNAVAILABLE && reply->status < 300;
    /* A 409 says that two writes met, and not that the condition was false. */
    bool met_another = reply->status == 409 && g_str_equal(http->method, "PUT");
    return reply->headers && (was_dropped || met_another || fp_http_may_pass(reply->status)) &&
           attempt < ATTEMPTS && fp_http_pause(http, attempt, reply);
}

/* Each attempt is signed anew, since a slow one may have used up a signature's 15 minutes. */
int fp_s3_send(const fp_service *target, fp_http_client *client, fp_s3_request request,
               fp_http_reply *reply, fp_error *err)
{
    for (unsigned attempt = 1;; attempt++) {
        fp_http_reply_clear(reply);
        if (send_once(target, client, request, reply, err) == 0)
            return 0;
        if (request.http.write || !fp_s3_should_retry(&request.http, attempt, reply, err))
            return -1;
    }
}
