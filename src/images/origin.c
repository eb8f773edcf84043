#include "images/origin.h"

#include "base/files.h"

enum {
    DEEPEST_INDEX = 4
};

void fp_image_origin_free(fp_image_origin *origin)
{
    json_decref(origin->manifest);
    g_free(origin->pinned);
    origin->close(origin);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int fp_image_blob_described(const json_t *descriptor, fp_image_blob *blob, fp_error *err)
{
    const json_t *size = json_object_get(descriptor, "size");
    *blob = (fp_image_blob){ text_of(descriptor, "digest"), text_of(descriptor, "path"),
                             json_is_integer(size) ? MAX(json_integer_value(size), 0) : -1 };
    if (blob->digest ? fp_image_is_digest(blob->digest) : blob->path != NULL)
        return 0;
    return fp_fail(err, FP_UNSUPPORTED, "its manifest names a piece by no sha256 digest");
}

json_t *fp_image_read_document(fp_image_origin *origin, const fp_image_blob *blob, char **digest,
                               fp_error *err)
{
    const char *what = blob->is_manifest ? "its manifest" : "its configuration";
    fp_image_blob bounded = *blob;
    if (blob->size < 0 || blob->size > FP_IMAGE_LARGEST_DOCUMENT)
        bounded.size = FP_IMAGE_LARGEST_DOCUMENT;
    fp_autoclose int file = origin->open(origin, &bounded, NULL, err);
    if (file < 0)
        return NULL;
    g_autoptr(GString) text = fp_read_input(file, FP_IMAGE_LARGEST_DOCUMENT, what, err);
    if (!text)
        return NULL;
    g_autofree char *found = fp_image_digest_text(text->str, text->len);
    if (blob->digest && fp_image_check_digest(what, found, blob->digest, err) < 0)
        return NULL;
    json_t *document = json_loadb(text->str, text->len, 0, NULL);
    if (!document)
        fp_error_set(err, FP_CORRUPT, "%s is not JSON", what);
    else if (digest)
        *digest = g_steal_pointer(&found);
    return document;
}

static bool is_unsaid_or(const json_t *object, const char *key, const char *wanted)
{
    const char *text = text_of(object, key);
    return !text || !*text || g_str_equal(text, wanted);
}

bool fp_image_runs_here(const json_t *platform)
{
    return is_unsaid_or(platform, "os", "linux") &&
           is_unsaid_or(platform, "architecture", FP_IMAGE_ARCHITECTURE);
}

/* A variant such as amd64's v3 asks more of the processor, so it is the last resort. */
static const json_t *choose_platform(const json_t *manifests)
{
    size_t index;
    const json_t *descriptor, *chosen = NULL;
    json_array_foreach (manifests, index, descriptor) {
        const json_t *platform = json_object_get(descriptor, "platform");
        if (fp_image_runs_here(platform) &&
            (is_unsaid_or(platform, "variant", "v1") || is_unsaid_or(platform, "variant", "v8")))
            return descriptor;
        if (fp_image_runs_here(platform) && !chosen)
            chosen = descriptor;
    }
    return chosen;
}

static json_t *follow_index(fp_image_origin *origin, const json_t *index, fp_error *err)
{
    fp_image_blob blob;
    const json_t *descriptor = choose_platform(json_object_get(index, "manifests"));
    if (!descriptor)
        fp_error_set(err, FP_UNSUPPORTED, "it has no image for linux/" FP_IMAGE_ARCHITECTURE);
    if (!descriptor || fp_image_blob_described(descriptor, &blob, err) < 0)
        return NULL;
    blob.is_manifest = true;
    return fp_image_read_document(origin, &blob, NULL, err);
}

int fp_image_choose_manifest(fp_image_origin *origin, json_t *document, fp_error *err)
{
    origin->manifest = json_incref(document);
    for (int depth = 0; depth < DEEPEST_INDEX && json_object_get(origin->manifest, "manifests");
         depth++) {
        g_autoptr(json_t) index = origin->manifest;
        if (!(origin->manifest = follow_index(origin, index, err)))
            return -1;
    }
    if (!json_is_object(json_object_get(origin->manifest, "config")))
        return fp_fail(err, FP_UNSUPPORTED,
                       "its manifest is neither OCI's nor Docker's of schema 2");
    return 0;
}
