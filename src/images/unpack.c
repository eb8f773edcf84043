#include "images/unpack.h"

#include "base/archive.h"
#include "base/overlay.h"
#include "images/layers.h"

#define WHITEOUT ".wh."
#define RESERVED WHITEOUT WHITEOUT
#define OPAQUE RESERVED ".opq"

static int make_opaque(fp_unpacker *unpacker, int root, const char *path, fp_error *err)
{
    fp_autoclose int folder = fp_open_beneath(root, path, O_PATH | O_DIRECTORY, 0);
    if (folder >= 0)
        return fp_make_opaque(folder) < 0 ? fp_fail_errno(err, "unpack %s", path) : 0;
    if (errno != ENOENT) /* A file or a link hides what lies below it as it is. */
        return 0;
    fp_archive_entry unlisted = { path, S_IFDIR | 0755, .is_opaque = true };
    return fp_unpacker_extract(unpacker, &unlisted, root, err);
}

/* A marker acts on the layers below alone, wherever it stands among the entries of its own. */
static int apply_marker(fp_unpacker *unpacker, int root, const char *marker, fp_error *err)
{
    const char *slash = strrchr(marker, '/'), *name = slash ? slash + 1 : marker;
    g_autofree char *folder = g_strndup(marker, slash ? (size_t)(slash - marker) : 0);
    if (g_str_equal(name, OPAQUE))
        return make_opaque(unpacker, root, folder, err);
    name += strlen(WHITEOUT);
    if (g_strv_contains((const char *const[]){ "", ".", "..", NULL }, name))
        return fp_fail(err, FP_CORRUPT, "a layer has a whiteout of no file: %.300s", marker);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    fp_autoclose int own = fp_open_beneath(root, path, O_PATH, 0);
    if (own >= 0 || errno != ENOENT)
        return make_opaque(unpacker, root, path, err);
    fp_archive_entry whiteout = { path, S_IFCHR, .is_whiteout = true };
    return fp_unpacker_extract(unpacker, &whiteout, root, err);
}

static int take(fp_unpacker *unpacker, fp_archive_entry *entry, int root, GPtrArray *markers,
                fp_error *err)
{
    const char *slash = strrchr(entry->path, '/'), *name = slash ? slash + 1 : entry->path;
    entry->is_whiteout = entry->is_opaque = false; /* Only markers mean that here. */
    if (!g_str_has_prefix(name, WHITEOUT))
        return fp_unpacker_extract(unpacker, entry, root, err);
    if (!g_str_has_prefix(name, RESERVED) || g_str_equal(name, OPAQUE))
        g_ptr_array_add(markers, g_strdup(entry->path));
    return 0;
}

static int extract_all(fp_unpacker *unpacker, int root, const char *doing,
                       fp_image_watcher *watcher, fp_error *err)
{
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func(g_free);
    fp_archive_entry entry;
    int found;
    for (int64_t done = 0; (found = fp_unpacker_next(unpacker, &entry, err)) > 0;) {
        if (take(unpacker, &entry, root, markers, err) < 0)
            return -1;
        if (!fp_image_progress(watcher, doing, done += entry.size, -1))
            return fp_fail(err, FP_INTERRUPTED, "it was given up");
    }
    for (guint i = 0; found == 0 && i < markers->len; i++)
        found = apply_marker(unpacker, root, markers->pdata[i], err);
    return found < 0 ? -1 : fp_unpacker_finish(unpacker, root, err);
}

int fp_image_unpack(int tar, int folder, int64_t most_bytes, const char *doing,
                    fp_image_watcher *watcher, fp_error *err)
{
    struct stat st;
    fp_autoclose int root = fp_image_layer_begin(folder);
    if (root < 0 || fstat(tar, &st) < 0)
        return fp_fail_errno(err, "create a layer");
    if (st.st_size > 0) {
        fp_archive_limits limits = { most_bytes, .is_rooted = true, .may_lack_end = true };
        g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(tar, limits, err);
        if (!unpacker || extract_all(unpacker, root, doing, watcher, err) < 0)
            return -1;
    }
    return fp_image_layer_give_to_sandbox(root) < 0 ? fp_fail_errno(err, "unpack a layer") : 0;
}
