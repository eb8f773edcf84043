/* Pulls by the OCI distribution protocol. */
#include "base/files.h"
#include "base/scratch.h"
#include "base/state.h"
#include "images/login.h"
#include "images/origin.h"

enum {
    ATTEMPTS = 3,
    MOST_REDIRECTS = 5,
    STALL_S = 60,
    LONGEST_WAIT_S = 30, /* a quota of pulls may be gone for hours */
};

static const char accepted[] = "Accept: application/vnd.oci.image.index.v1+json, "
                               "application/vnd.oci.image.manifest.v1+json, "
                               "application/vnd.docker.distribution.manifest.list.v2+json, "
                               "application/vnd.docker.distribution.manifest.v2+json";

typedef struct {
    fp_image_origin origin;
    fp_image_login login;
    fp_image_watcher *watcher;
    fp_http_client *client;
    char *base; /* of its URLs, up to the last slash before `v2` */
    char *authorization;
} registry;

typedef struct {
    registry *from;
    const fp_image_blob *blob;
    const char *doing;
    int file;
    int64_t size;
    fp_error *err;
    bool has_failed; /* here, and `err` says why */
} download;

static bool is_cancelled(void *context)
{
    const fp_image_watcher *watcher = ((download *)context)->from->watcher;
    return watcher->is_cancelled(watcher->context);
}

static bool receive(void *context, const void *data, size_t size)
{
    download *load = context;
    load->size += (int64_t)size;
    load->has_failed = true;
    if (load->size > load->blob->size)
        fp_error_set(load->err, FP_CORRUPT, "the registry sent more than it announced");
    else if (fp_write_all(load->file, data, size) < 0)
        fp_error_set_errno(load->err, "write to %s", fp_state.path);
    else
        load->has_failed = false;
    return !load->has_failed && (!load->doing || fp_image_progress(load->from->watcher, load->doing,
                                                                   load->size, load->blob->size));
}

static fp_http_request request_for(download *load)
{
    return (fp_http_request){ load->from->login.image->host, .write = receive,
                              .is_cancelled = is_cancelled,  .context = load,
                              .max_reply = 1 << 20,          .stall_s = STALL_S };
}

/* Credentials go to the registry alone, never to where it redirects. */
static int send_once(download *load, const char *url, fp_http_reply *reply, fp_error *err)
{
    const registry *from = load->from;
    fp_error cause;
    fp_http_request request = request_for(load);
    request.url = url;
    request.headers =
        (const char *const[]){ load->blob->is_manifest ? accepted : "Accept: */*",
                               g_str_has_prefix(url, from->base) ? from->authorization : NULL,
                               NULL };
    load->size = 0;
    if (ftruncate(load->file, 0) < 0 || lseek(load->file, 0, SEEK_SET) < 0)
        return fp_fail_errno(err, "write to %s", fp_state.path);
    if (fp_http_send(from->client, &request, reply, &cause) == 0)
        return 0;
    if (!load->has_failed)
        *err = cause;
    return -1;
}

static int follow_redirects(download *load, const char *first, fp_http_reply *reply, fp_error *err)
{
    g_autofree char *url = g_strdup(first);
    for (int i = 0; i <= MOST_REDIRECTS; i++) {
        if (send_once(load, url, reply, err) < 0)
            return -1;
        const char *location = g_hash_table_lookup(reply->headers, "location");
        if (!g_str_has_prefix(url, load->from->base)) /* Nor may another host ask for them. */
            g_hash_table_remove(reply->headers, "www-authenticate");
        if (reply->status / 100 != 3 || !location)
            return 0;
        g_autofree char *last = url;
        url = g_uri_resolve_relative(last, location, G_URI_FLAGS_ENCODED, NULL);
        if (!url || !fp_image_may_follow(&load->from->login, url))
            return fp_fail(err, FP_DENIED,
                           "the registry redirects to an address that is not https");
    }
    return fp_fail(err, FP_CORRUPT, "the registry redirects without end");
}

/* Tokens expire, so any request may be challenged. */
static int get_logged_in(download *load, const char *url, fp_http_reply *reply, fp_error *err)
{
    registry *from = load->from;
    if (follow_redirects(load, url, reply, err) < 0)
        return -1;
    if (reply->status != 401)
        return 0;
    fp_http_request like = request_for(load);
    g_free(from->authorization);
    from->authorization = fp_image_log_in(
        &from->login, g_hash_table_lookup(reply->headers, "www-authenticate"), &like, err);
    return from->authorization ? follow_redirects(load, url, reply, err) : -1;
}

static int judge(const download *load, const fp_http_reply *reply, fp_error *err)
{
    const char *host = load->from->login.image->host;
    if (fp_http_succeeded(reply))
        return 0;
    if (reply->status == 401 || reply->status == 403)
        return fp_image_fail_refused(&load->from->login, err);
    if (reply->status == 404)
        return fp_fail(err, FP_NOT_FOUND, "%s %s", host,
                       load->blob->digest && load->from->origin.pinned
                           ? "lacks a piece of it"
                           : "has no such image; check its name and tag");
    if (reply->status == 429)
        return fp_fail(err, FP_UNAVAILABLE, "%s is limiting your pulls; wait, or log in", host);
    return fp_fail(err, reply->status >= 500 ? FP_UNAVAILABLE : FP_UNSUPPORTED,
                   "%s answered with HTTP %ld", host, reply->status);
}

static int open_blob(fp_image_origin *self, const fp_image_blob *blob, const char *doing,
                     fp_error *err)
{
    registry *from = (registry *)self;
    const fp_image_reference *image = from->login.image;
    if (blob->path || blob->size < 0)
        return fp_fail(err, FP_CORRUPT, "its manifest gives no digest and size for a piece");
    g_autofree char *url = g_strconcat(from->base, "v2/", image->repository,
                                       blob->is_manifest ? "/manifests/" : "/blobs/",
                                       blob->digest ? blob->digest : image->version, NULL);
    fp_autoclose int file = fp_scratch_file(err);
    download load = { from, blob, doing, file, .err = err };
    for (unsigned attempt = 1; file >= 0; attempt++) {
        g_auto(fp_http_reply) reply = { 0 };
        if (get_logged_in(&load, url, &reply, err) == 0 && judge(&load, &reply, err) == 0)
            return lseek(file, 0, SEEK_SET) < 0 ? fp_fail_errno(err, "read it") : fp_take_fd(&file);
        /* Where nothing answered, trying again would only delay the message. */
        bool has_answered = reply.status || reply.may_have_arrived;
        fp_http_request like = request_for(&load);
        if (err->code != FP_UNAVAILABLE || attempt == ATTEMPTS || !has_answered ||
            fp_http_retry_after(&reply) > LONGEST_WAIT_S || !fp_http_pause(&like, attempt, &reply))
            break;
    }
    return -1;
}

static void close_registry(fp_image_origin *self)
{
    registry *from = (registry *)self;
    fp_http_client_free(from->client);
    g_free(from->base);
    g_free(from->authorization);
    fp_image_credentials_clear(&from->login.credentials);
    g_free(from);
}

/* As in Docker, a registry on this machine may do without TLS. */
static void choose_base(registry *from)
{
    fp_error ignored;
    const char *host = from->login.image->host;
    from->base = g_strconcat(
        "https://", g_str_equal(host, "docker.io") ? "registry-1.docker.io" : host, "/", NULL);
    if (!fp_image_is_loopback(from->base))
        return;
    g_autofree char *probe = g_strconcat("http://", host, "/v2/", NULL);
    g_auto(fp_http_reply) reply = { 0 };
    fp_http_request request = { host, .url = probe, .max_reply = 1 << 20, .timeout_s = STALL_S };
    from->login.is_plain = fp_http_send(from->client, &request, &reply, &ignored) == 0 &&
                           (reply.status == 200 || reply.status == 401);
    if (from->login.is_plain) {
        g_free(from->base);
        from->base = g_strconcat("http://", host, "/", NULL);
    }
}

fp_image_origin *fp_image_registry_open(const fp_image_reference *reference, char **environment,
                                        fp_image_watcher *watcher, fp_error *err)
{
    registry *from = g_new(registry, 1);
    *from = (registry){
        { open_blob, close_registry }, { reference, environment }, watcher, fp_http_client_new()
    };
    g_autoptr(fp_image_origin) origin = &from->origin;
    choose_base(from);
    g_autofree char *digest = NULL;
    bool is_pinned = fp_image_is_digest(reference->version);
    fp_image_blob top = { is_pinned ? reference->version : NULL, NULL, -1, true };
    g_autoptr(json_t) document = fp_image_read_document(origin, &top, &digest, err);
    if (!document)
        return NULL;
    origin->pinned = g_strjoin("@", reference->name, is_pinned ? NULL : digest, NULL);
    return fp_image_choose_manifest(origin, document, err) < 0 ? NULL : g_steal_pointer(&origin);
}
