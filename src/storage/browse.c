#include "storage/browse.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/order.h"

static char *clean(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    return g_strdup(absolute + strspn(absolute, "/"));
}

static json_t *describe(const fp_archive_entry *entry, const char *name, size_t length)
{
    mode_t mode = name[length] ? S_IFDIR : entry->mode; /* a folder that is only on the way */
    return json_pack("{so ss so* so* so*}", "name", json_stringn_nocheck(name, length), "type",
                     S_ISDIR(mode)   ? "folder"
                     : S_ISLNK(mode) ? "link"
                                     : "file",
                     "size", S_ISREG(mode) && !entry->hard_link ? json_integer(entry->size) : NULL,
                     "modified",
                     fp_json_time(CLAMP(entry->modified.tv_sec, 0, G_MAXUINT32) * G_USEC_PER_SEC),
                     "target", S_ISLNK(mode) ? fp_json_bytes(entry->target) : NULL);
}

static gboolean append_to(G_GNUC_UNUSED void *name, void *entry, void *list)
{
    return json_array_append(list, entry) < 0;
}

static void release(void *entry)
{
    json_decref(entry);
}

json_t *fp_browse_list(const fp_service *target, const char *name, const char *folder,
                       fp_error *err)
{
    g_autofree char *version = NULL, *wanted = clean(folder);
    fp_autoclose int archive = fp_storage_of(target)->fetch(target, name, &version, err);
    g_autoptr(fp_unpacker) unpacker =
        archive < 0 ? NULL : fp_unpacker_new(archive, (fp_archive_limits){ 0 }, err);
    g_autoptr(GTree) children = g_tree_new_full(fp_order_keys, NULL, g_free, release);
    fp_archive_entry entry;
    bool exists = !*wanted;
    int found = unpacker ? 1 : -1;
    while (found > 0 && (found = fp_unpacker_next(unpacker, &entry, err)) > 0) {
        if (*wanted && !fp_path_within(entry.path, wanted))
            continue;
        const char *child = entry.path + strlen(wanted);
        child += *child == '/';
        exists |= *child || S_ISDIR(entry.mode);
        size_t length = strcspn(child, "/");
        g_autofree char *key = g_strndup(child, length);
        if (length && (!child[length] || !g_tree_lookup(children, key)))
            g_tree_replace(children, g_steal_pointer(&key), describe(&entry, child, length));
    }
    if (found == 0 && !exists)
        found = fp_fail(err, FP_NOT_FOUND, "the workspace '%s' has no folder %s", name, wanted);
    if (found < 0)
        return NULL;
    json_t *list = json_array();
    g_tree_foreach(children, append_to, list);
    return list;
}

static int copy_range(fp_unpacker *unpacker, int64_t from, int64_t to, FILE *out, fp_error *err)
{
    char piece[1 << 16];
    for (int64_t at = 0, got; at < to; at += got) {
        size_t wanted = (size_t)MIN((int64_t)sizeof piece, (at < from ? from : to) - at);
        if ((got = fp_unpacker_read(unpacker, piece, wanted, err)) <= 0)
            return got < 0 ? -1 : fp_fail(err, FP_CORRUPT, "the archive was cut short");
        if (at >= from && fwrite(piece, (size_t)got, 1, out) != 1)
            return fp_fail_errno(err, "write the file's content");
    }
    return 0;
}

/* Stops at the entry. */
static fp_unpacker *seek(int archive, const char *path, fp_archive_entry *entry, fp_error *err)
{
    lseek(archive, 0, SEEK_SET);
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(archive, (fp_archive_limits){ 0 }, err);
    int found = unpacker ? 1 : -1;
    while (found > 0 && (found = fp_unpacker_next(unpacker, entry, err)) > 0)
        if (g_str_equal(entry->path, path))
            return g_steal_pointer(&unpacker);
    if (found == 0)
        fp_error_set(err, FP_NOT_FOUND, "the workspace has no file %s", path);
    return NULL;
}

int64_t fp_browse_read(const fp_service *target, const char *name, const char *path, int64_t offset,
                       int64_t max_bytes, FILE *out, fp_error *err)
{
    fp_archive_entry entry;
    g_autofree char *version = NULL, *wanted = clean(path);
    fp_autoclose int archive = fp_storage_of(target)->fetch(target, name, &version, err);
    g_autoptr(fp_unpacker) unpacker = archive < 0 ? NULL : seek(archive, wanted, &entry, err);
    if (unpacker && entry.hard_link) {
        g_autofree char *twin = g_strdup(entry.hard_link);
        fp_unpacker_free(unpacker);
        unpacker = seek(archive, twin, &entry, err);
    }
    if (!unpacker)
        return -1;
    if (!S_ISREG(entry.mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is a %s, not a file", wanted,
                       S_ISDIR(entry.mode) ? "folder" : "link");
    offset = MIN(offset, entry.size);
    int64_t count = MIN(max_bytes, entry.size - offset);
    return count && copy_range(unpacker, offset, offset + count, out, err) < 0 ? -1 : entry.size;
}
