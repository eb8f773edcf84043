#include "images/pull.h"

#include "base/files.h"
#include "base/units.h"
#include "images/origin.h"
#include "images/unpack.h"
#include "view/project.h"
#include "view/stamp.h"

#define DEFAULT_CACHE (INT64_C(20) << 30)

int64_t fp_image_cache_size(const fp_image_puller *puller, fp_error *err)
{
    int64_t bytes = DEFAULT_CACHE;
    const char *given = g_environ_getenv(puller->environment, "FORKPEN_IMAGE_CACHE");
    return given && fp_parse_size(given, &bytes, err) < 0
               ? fp_fail_prefix(err, "FORKPEN_IMAGE_CACHE")
               : bytes;
}

char *fp_image_choose_workdir(const fp_image_config *config, const fp_image_layers *layers)
{
    mode_t mode = 0;
    if (!g_str_equal(config->workdir, "/"))
        return g_strdup(config->workdir);
    /* An empty workspace would cover the image's own. */
    g_free(fp_image_layers_resolve(layers, FP_EMPTY_WORKSPACE, &mode));
    return mode ? g_strdup(FP_EMPTY_WORKSPACE) : NULL;
}

typedef struct {
    fp_image_origin *origin;
    fp_image_watcher *watcher;
    int64_t cache_size, room;
    /* The layer at hand. */
    fp_image_blob blob;
    const char *content_digest;
    char place[32];
} transfer;

static int fetch_tar(transfer *job, fp_error *err)
{
    g_autofree char *fetching = g_strconcat("fetching ", job->place, NULL);
    g_autofree char *checking = g_strconcat("checking ", job->place, NULL);
    if (job->blob.size > job->room)
        return fp_image_fail_too_large(err);
    fp_autoclose int blob = job->origin->open(job->origin, &job->blob, fetching, err);
    if (blob < 0)
        return -1;
    if (job->blob.digest) {
        g_autofree char *found = fp_image_digest_file(blob, err);
        if (!found || fp_image_check_digest(job->place, found, job->blob.digest, err) < 0)
            return -1;
    }
    fp_image_expansion wanted = { job->content_digest, &job->room, checking, job->watcher };
    return fp_image_expand(blob, &wanted, err);
}

static int make_layer(void *context, int folder, fp_error *err)
{
    transfer *job = context;
    g_autofree char *unpacking = g_strconcat("unpacking ", job->place, NULL);
    fp_autoclose int tar = fetch_tar(job, err);
    return tar < 0 ? -1
                   : fp_image_unpack(tar, folder, job->cache_size, unpacking, job->watcher, err);
}

/* A layer is shared by the digest of its content, so no image can put other files in another's. */
static fp_image_layers *obtain_layers(transfer *job, const json_t *digests, fp_error *err)
{
    const json_t *described = json_object_get(job->origin->manifest, "layers");
    size_t count = json_array_size(described);
    g_autoptr(fp_image_layers) layers = fp_image_layers_new();
    for (size_t i = 0; i < MAX(count, json_array_size(digests)); i++) {
        job->content_digest = json_string_value(json_array_get(digests, i));
        if (i >= count || !fp_image_is_digest(job->content_digest)) {
            fp_error_set(err, FP_CORRUPT, "its manifest and its configuration list other layers");
            return NULL;
        }
        snprintf(job->place, sizeof job->place, "layer %u of %u", (unsigned)i + 1, (unsigned)count);
        fp_image_layer_order order = { job->content_digest, false, make_layer, job, job->watcher };
        if (fp_image_blob_described(json_array_get(described, i), &job->blob, err) < 0 ||
            fp_image_layers_obtain(layers, &order, err) < 0)
            return NULL;
    }
    return g_steal_pointer(&layers);
}

static json_t *read_configuration(fp_image_origin *origin, char **digest, fp_error *err)
{
    fp_image_blob blob;
    if (fp_image_blob_described(json_object_get(origin->manifest, "config"), &blob, err) < 0)
        return NULL;
    g_autoptr(json_t) document = fp_image_read_document(origin, &blob, digest, err);
    if (document && !json_is_object(json_object_get(document, "rootfs")))
        fp_error_set(err, FP_UNSUPPORTED, "it is some other artifact than an image");
    else if (document && !fp_image_runs_here(document))
        fp_error_set(err, FP_UNSUPPORTED, "it is not for linux/" FP_IMAGE_ARCHITECTURE);
    else
        return g_steal_pointer(&document);
    return NULL;
}

static fp_image *bring_in(transfer *job, fp_error *err)
{
    g_autofree char *digest = NULL;
    g_autoptr(json_t) document = read_configuration(job->origin, &digest, err);
    const json_t *digests = json_object_get(json_object_get(document, "rootfs"), "diff_ids");
    g_autoptr(fp_image_layers) layers = document ? obtain_layers(job, digests, err) : NULL;
    if (!layers)
        return NULL;
    g_auto(fp_image_config) config = fp_image_config_read(json_object_get(document, "config"));
    g_autofree char *workdir = fp_image_choose_workdir(&config, layers);
    return fp_image_add(&(fp_image){ digest, job->origin->pinned, config, workdir }, layers, err);
}

/* A reference, with a path made absolute and told apart from its tag. */
typedef struct {
    fp_image_reference reference;
    char *path, *tag;
    char stamp[96];
} located;

static void clear_located(located *place)
{
    fp_image_reference_clear(&place->reference);
    g_free(place->path);
    g_free(place->tag);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(located, clear_located)

/* Whatever changes a layout's images replaces its list. A stamp that cannot tell never matches. */
static void take_stamp(located *place)
{
    g_autofree char *index = g_build_filename(place->path, "index.json", NULL);
    fp_stamp stamp =
        fp_stamp_at(g_file_test(place->path, G_FILE_TEST_IS_DIR) ? index : place->path);
    if (!stamp.inode || fp_stamp_is_fresh(stamp))
        g_strlcpy(place->stamp, fp_id_new().text, sizeof place->stamp);
    else
        snprintf(place->stamp, sizeof place->stamp, "%jx.%jx.%jx", (uintmax_t)stamp.device,
                 (uintmax_t)stamp.inode, (uintmax_t)stamp.changed);
}

/* Both a path and a tag may hold colons, so the longest path that exists is meant. */
static void split_tag(located *place)
{
    const char *whole = place->reference.name;
    place->path = g_strdup(whole);
    for (char *colon; access(place->path, F_OK) < 0 && (colon = strrchr(place->path, ':'));)
        *colon = '\0';
    size_t length = strlen(place->path);
    place->tag = whole[length] ? g_strdup(whole + length + 1) : NULL;
}

static int locate(const fp_image_puller *puller, const char *text, located *place, fp_error *err)
{
    if (fp_image_reference_parse(text, &place->reference, err) < 0)
        return -1;
    if (place->reference.kind != FP_IMAGE_AT_PATH)
        return 0;
    if (*place->reference.name != '/' && !puller->folder)
        return fp_fail(err, FP_INVALID_ARGS, "give the image's absolute path");
    g_autofree char *written = place->reference.name;
    place->reference.name = g_canonicalize_filename(written, puller->folder);
    split_tag(place);
    take_stamp(place);
    return 0;
}

fp_image *fp_image_find(const fp_image_puller *puller, const char *reference, char **name,
                        fp_error *err)
{
    g_auto(located) place = { 0 };
    if (locate(puller, reference, &place, err) < 0)
        return NULL;
    if (name)
        *name = place.reference.kind == FP_IMAGE_BY_DIGEST ? NULL : g_strdup(place.reference.name);
    return fp_image_hold_named(place.reference.name, NULL, err);
}

static fp_image *fetch(fp_image_puller *puller, const located *place, int64_t cache_size,
                       fp_error *err)
{
    g_autoptr(fp_image_origin) origin =
        place->path
            ? fp_image_layout_open(place->path, place->tag, cache_size, err)
            : fp_image_registry_open(&place->reference, puller->environment, &puller->watcher, err);
    transfer job = { origin, &puller->watcher, cache_size, cache_size };
    g_autoptr(fp_image) image = origin ? bring_in(&job, err) : NULL;
    puller->watcher.tell(puller->watcher.context, "", true);
    if (!image ||
        fp_image_set_name(image, &(fp_image_name){ place->reference.name, place->stamp }, err) < 0)
        return NULL;
    return g_steal_pointer(&image);
}

fp_image *fp_image_pull(fp_image_puller *puller, const char *reference, bool anew, fp_error *err)
{
    fp_error ignored;
    g_auto(located) place = { 0 };
    if (locate(puller, reference, &place, err) < 0)
        return NULL;
    bool is_digest = place.reference.kind == FP_IMAGE_BY_DIGEST;
    if (!anew || is_digest) {
        fp_image *stored = fp_image_hold_named(place.reference.name, place.stamp, err);
        if (stored || is_digest || err->code != FP_NOT_FOUND)
            return stored;
    }
    int64_t cache_size = fp_image_cache_size(puller, err);
    if (cache_size < 0)
        return NULL;
    fp_image *image = fetch(puller, &place, cache_size, err);
    if (!image)
        fp_error_prefix(err, "cannot pull %s", fp_image_short_name(place.reference.name));
    fp_images_evict(cache_size, &ignored);
    return image;
}
