#include "cluster/documents.h"

#include "cluster/connections.h"
#include "cluster/self.h"
#include "database/cipher.h"
#include "storage/s3.h"
#include "storage/s3_request.h"

enum {
    TIMEOUT_S = 5,
    LARGEST_DOCUMENT = 64 << 20, /* far above what shared.c admits, which members do at once */
};

void fp_document_clear(fp_document *document)
{
    g_clear_pointer(&document->value, json_decref);
    g_clear_pointer(&document->etag, g_free);
}

static int send_request(const char *method, const char *key, const char *condition, GBytes *body,
                        fp_http_reply *reply, fp_error *err)
{
    g_autoptr(fp_lent_client) client = fp_client_borrow();
    fp_http_request http = { .method = method,
                             .headers = (const char *[]){ condition, NULL },
                             .body = body ? g_bytes_get_data(body, NULL) : NULL,
                             .body_size = body ? (int64_t)g_bytes_get_size(body) : 0,
                             .max_reply = LARGEST_DOCUMENT,
                             .timeout_s = TIMEOUT_S };
    return fp_s3_send(fp_self.bucket, client, (fp_s3_request){ key, NULL, http }, reply, err);
}

/* The number is the format of all that is in the bucket. */
static char *binding_of(const char *key)
{
    return g_strconcat("cluster:2:", key, NULL);
}

static void remember(fp_document *document, json_t *value, const fp_http_reply *reply)
{
    fp_document_clear(document);
    *document = (fp_document){ value, g_strdup(g_hash_table_lookup(reply->headers, "etag")) };
}

int fp_document_read(const char *key, fp_document *document, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *binding = binding_of(key);
    g_autofree char *condition =
        document->etag ? g_strconcat("If-None-Match: ", document->etag, NULL) : NULL;
    if (send_request("GET", key, condition, NULL, &reply, err) < 0) {
        if (err->code != FP_NOT_FOUND)
            return -1;
        bool was_there = document->value;
        fp_document_clear(document);
        return was_there;
    }
    if (reply.status == 304)
        return 0;
    char *text = fp_cipher_open(reply.body->str, reply.body->len, binding, key, err);
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;
    fp_secret_free(text);
    if (!value)
        return fp_fail(err, FP_CORRUPT,
                       "%s in %s was altered, or sealed with another key or version of forkpen",
                       key, fp_self.bucket->name);
    remember(document, value, &reply);
    return 1;
}

/* If an answer was lost, the next attempt conflicts with the write that it repeats. */
static bool is_there(const char *key, GBytes *sealed, fp_http_reply *reply)
{
    fp_error ignored;
    return send_request("GET", key, NULL, NULL, reply, &ignored) == 0 &&
           reply->body->len == g_bytes_get_size(sealed) &&
           memcmp(reply->body->str, g_bytes_get_data(sealed, NULL), reply->body->len) == 0;
}

int fp_document_write(const char *key, fp_document *document, json_t *value, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *binding = binding_of(key);
    char *text = fp_json_text(value, JSON_COMPACT);
    g_autoptr(GBytes) sealed = fp_cipher_seal(text, binding, err);
    fp_secret_free(text);
    if (!sealed)
        return -1;
    if (g_bytes_get_size(sealed) > LARGEST_DOCUMENT)
        return fp_fail(err, FP_TOO_LARGE, "%s in %s would be larger than 64 MiB", key,
                       fp_self.bucket->name);
    g_autofree char *condition = document->etag ? g_strconcat("If-Match: ", document->etag, NULL)
                                                : g_strdup("If-None-Match: *");
    if (send_request("PUT", key, condition, sealed, &reply, err) < 0) {
        err->code = err->code == FP_NOT_FOUND ? FP_CONFLICT : err->code;
        if (err->code != FP_CONFLICT || !is_there(key, sealed, &reply))
            return -1;
    }
    remember(document, json_incref(value), &reply);
    return 0;
}

int fp_document_delete(const char *key, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    return send_request("DELETE", key, NULL, NULL, &reply, err) < 0 && err->code != FP_NOT_FOUND
               ? -1
               : 0;
}

GStrv fp_document_names(const char *folder, fp_error *err)
{
    g_autoptr(json_t) found = json_array();
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (fp_s3_list(fp_self.bucket, folder, "", found, err) < 0)
        return NULL;
    for (size_t i = 0; i < json_array_size(found); i++) {
        const char *key = fp_text_in(json_array_get(found, i), "key");
        if (key && g_str_has_prefix(key, folder) && key[strlen(folder)])
            g_strv_builder_add(names, key + strlen(folder));
    }
    return g_strv_builder_end(names);
}

int fp_documents_empty(const char *folder, int (*remove)(const char *key, fp_error *err),
                       fp_error *err)
{
    for (;;) {
        g_auto(GStrv) names = fp_document_names(folder, err);
        if (!names || !*names)
            return names ? 0 : -1;
        for (char **name = names; *name; name++) {
            g_autofree char *key = g_strconcat(folder, *name, NULL);
            if (remove(key, err) < 0)
                return -1;
        }
    }
}
