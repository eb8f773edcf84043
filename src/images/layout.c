/* Images in a folder or an archive: an OCI layout, or what `docker save` writes. */
#include <linux/openat2.h>

#include "base/archive.h"
#include "base/files.h"
#include "base/id.h"
#include "base/later.h"
#include "base/state.h"
#include "images/origin.h"

typedef struct {
    fp_image_origin origin;
    int folder;
    fp_id unpacked; /* in the scratch folder; empty if the folder is the user's */
} layout;

/* `docker save` links a repeated layer to its first copy, so links are followed within it. */
static int open_blob(fp_image_origin *self, const fp_image_blob *blob,
                     G_GNUC_UNUSED const char *doing, fp_error *err)
{
    g_autofree char *path = blob->path
                                ? g_strdup(blob->path)
                                : g_strdelimit(g_strconcat("blobs/", blob->digest, NULL), ":", '/');
    struct stat st;
    fp_autoclose int found = fp_open_through_links(((layout *)self)->folder, path, RESOLVE_BENEATH);
    if (found < 0 ? errno == EXDEV : fstat(found, &st) == 0 && !S_ISREG(st.st_mode))
        return fp_fail(err, FP_CORRUPT, "%.200s is not a file within it", path);
    int file = found < 0 ? -1 : open(fp_name_of_fd(found).text, O_RDONLY | O_CLOEXEC);
    return file < 0 ? fp_fail_errno(err, "read its %.200s", path) : file;
}

static void close_layout(fp_image_origin *self)
{
    layout *from = (layout *)self;
    fp_close(&from->folder);
    if (*from->unpacked.text)
        fp_later_remove(fp_state.scratch_fd, &from->unpacked);
    g_free(from);
}

static int enter(layout *from, const char *path, int64_t most_bytes, fp_error *err)
{
    struct stat st;
    fp_autoclose int given = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (given < 0 || fstat(given, &st) < 0)
        return fp_fail_errno(err, "open it");
    if (S_ISDIR(st.st_mode))
        return from->folder = fp_take_fd(&given);
    if (!S_ISREG(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "it is neither a folder nor a file");
    from->unpacked = fp_id_new();
    if (mkdirat(fp_state.scratch_fd, from->unpacked.text, 0700) < 0 ||
        (from->folder = fp_open_beneath(fp_state.scratch_fd, from->unpacked.text, O_PATH, 0)) < 0)
        return fp_fail_errno(err, "create a folder in %s", fp_state.path);
    return fp_archive_unpack(given, from->folder, (fp_archive_limits){ most_bytes }, err);
}

static bool is_same_name(const json_t *listed, const char *tag)
{
    fp_error ignored;
    const char *text = json_string_value(listed);
    g_auto(fp_image_reference) one = { 0 }, other = { 0 };
    return text &&
           (g_str_equal(text, tag) || (fp_image_reference_parse(text, &one, &ignored) == 0 &&
                                       fp_image_reference_parse(tag, &other, &ignored) == 0 &&
                                       g_str_equal(one.name, other.name)));
}

/* Of an entry in either format's list. */
static json_t *names_of(const json_t *entry)
{
    static const char *const keys[] = { "org.opencontainers.image.ref.name",
                                        "io.containerd.image.name" };
    json_t *names = json_array();
    json_array_extend(names, json_object_get(entry, "RepoTags"));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_array_append(names, json_object_get(json_object_get(entry, "annotations"), keys[i]));
    return names;
}

/* Several are left only if they are one image's platforms. */
static json_t *select_tagged(const json_t *entries, const char *tag, fp_error *err)
{
    size_t i, j, platforms = 0;
    json_t *entry, *name;
    g_autoptr(json_t) chosen = json_array();
    g_autoptr(GString) known = g_string_new(NULL);
    json_array_foreach (entries, i, entry) {
        g_autoptr(json_t) names = names_of(entry);
        bool matches = !tag;
        json_array_foreach (names, j, name) {
            matches = matches || is_same_name(name, tag);
            if (json_is_string(name))
                g_string_append_printf(known, " %s", json_string_value(name));
        }
        if (matches)
            json_array_append(chosen, entry);
        platforms += matches && json_object_get(entry, "platform") && (tag || !known->len);
    }
    size_t count = json_array_size(chosen);
    if (count == 1 || (count > 1 && platforms == count))
        return g_steal_pointer(&chosen);
    fp_error_set(err, count ? FP_INVALID_ARGS : FP_NOT_FOUND, "it holds %s; its tags are:%.500s",
                 count ? "several images, so write PATH:TAG" : "no such image",
                 known->len ? known->str : " none");
    return NULL;
}

/* The configuration's file is named after its digest. The layers' content is checked against it. */
static json_t *manifest_of_saved(const json_t *entry)
{
    size_t index;
    json_t *path, *layers = json_array(), *config = json_object_get(entry, "Config");
    json_array_foreach (json_object_get(entry, "Layers"), index, path)
        json_array_append_new(layers, json_pack("{sO}", "path", path));
    g_autofree char *name =
        g_path_get_basename(json_is_string(config) ? json_string_value(config) : "");
    g_autofree char *digest = g_strdup_printf("sha256:%.64s", name);
    return json_pack("{s{sO* ss*} so}", "config", "path", config, "digest",
                     fp_image_is_digest(digest) ? digest : NULL, "layers", layers);
}

/* Newer archives have both lists, and their index may name platforms that they lack. */
static int find_manifest(layout *from, const char *tag, fp_error *err)
{
    bool is_saved = faccessat(from->folder, "manifest.json", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (!is_saved && faccessat(from->folder, "index.json", F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail(err, FP_INVALID_ARGS,
                       "it is neither an OCI layout nor an archive from `docker save`");
    fp_image_blob top = { .path = is_saved ? "manifest.json" : "index.json", -1, true };
    g_autoptr(json_t) list = fp_image_read_document(&from->origin, &top, NULL, err);
    g_autoptr(json_t) chosen =
        list ? select_tagged(is_saved ? list : json_object_get(list, "manifests"), tag, err) : NULL;
    if (!chosen)
        return -1;
    g_autoptr(json_t) document = is_saved ? manifest_of_saved(json_array_get(chosen, 0))
                                          : json_pack("{sO}", "manifests", chosen);
    return fp_image_choose_manifest(&from->origin, document, err);
}

fp_image_origin *fp_image_layout_open(const char *path, const char *tag, int64_t most_bytes,
                                      fp_error *err)
{
    layout *from = g_new(layout, 1);
    *from = (layout){ { open_blob, close_layout, .pinned = g_strjoin(":", path, tag, NULL) }, -1 };
    if (enter(from, path, most_bytes, err) >= 0 && find_manifest(from, tag, err) == 0)
        return &from->origin;
    fp_image_origin_free(&from->origin);
    return NULL;
}
