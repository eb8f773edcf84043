#include "assets/bundle.h"

#include <limits.h>

#include "assets/digest.h"
#include "base/files.h"
#include "base/order.h"
#include "base/units.h"

enum {
    LONGEST_PATH = 1024
};

static void free_entry(void *data)
{
    fp_bundle_entry *entry = data;
    g_free(entry->path);
    g_string_free(entry->data, TRUE);
    g_free(entry);
}

fp_bundle *fp_bundle_new(void)
{
    fp_bundle empty = { g_tree_new_full(fp_order_keys, NULL, NULL, free_entry) };
    return g_memdup2(&empty, sizeof empty);
}

void fp_bundle_free(fp_bundle *bundle)
{
    g_tree_unref(bundle->entries);
    g_free(bundle);
}

fp_bundle_entry *fp_bundle_find(const fp_bundle *bundle, const char *path)
{
    return g_tree_lookup(bundle->entries, path);
}

const GString *fp_bundle_file(const fp_bundle *bundle, const char *path)
{
    const fp_bundle_entry *entry = fp_bundle_find(bundle, path);
    return entry && S_ISREG(entry->mode) ? entry->data : NULL;
}

static bool is_plain_path(const char *path)
{
    if (!*path || strlen(path) > LONGEST_PATH || !g_utf8_validate(path, -1, NULL))
        return false;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        if (!**name || g_str_equal(*name, ".") || g_str_equal(*name, "..") ||
            strlen(*name) > NAME_MAX)
            return false;
    return true;
}

/* After a name, which may be another link, `..` could lead anywhere. So it may only come first. */
static bool stays_inside(const char *path, const GString *target)
{
    if (!target->len || target->len > LONGEST_PATH || strlen(target->str) != target->len ||
        *target->str == '/')
        return false;
    int room = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        room++;
    g_auto(GStrv) names = g_strsplit(target->str, "/", -1);
    for (char **name = names; *name && room >= 0; name++)
        if (g_str_equal(*name, ".."))
            room--;
        else if (**name && !g_str_equal(*name, "."))
            room = 0;
    return room >= 0;
}

int fp_bundle_check_room(const fp_bundle *bundle, int64_t more, fp_error *err)
{
    return more <= FP_BUNDLE_MAX_BYTES - bundle->bytes
               ? 0
               : fp_fail(err, FP_TOO_LARGE, "a bundle may hold %s; leave the largest files out",
                         fp_format_size(FP_BUNDLE_MAX_BYTES).text);
}

/* Takes `*data`. */
static int insert(fp_bundle *bundle, const char *path, mode_t mode, GString **data, fp_error *err)
{
    const fp_bundle_entry *old = fp_bundle_find(bundle, path);
    int64_t growth = (int64_t)(*data)->len - (old ? (int64_t)old->data->len : 0);
    if (old && S_ISDIR(old->mode) != S_ISDIR(mode))
        return fp_fail(err, FP_CONFLICT, "%.300s cannot be both a folder and a file or link", path);
    if (old && S_ISDIR(mode))
        return 0;
    if (!old && g_tree_nnodes(bundle->entries) >= FP_BUNDLE_MAX_ENTRIES)
        return fp_fail(err, FP_TOO_LARGE, "a bundle may hold %d files and folders; leave some out",
                       FP_BUNDLE_MAX_ENTRIES);
    if (fp_bundle_check_room(bundle, growth, err) < 0)
        return -1;
    fp_bundle_entry entry = { g_strdup(path), mode, g_steal_pointer(data) };
    g_tree_replace(bundle->entries, entry.path, g_memdup2(&entry, sizeof entry));
    bundle->bytes += growth;
    return 0;
}

static int make_parents(fp_bundle *bundle, const char *path, fp_error *err)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return 0;
    g_autofree char *parent = g_strndup(path, slash - path);
    g_autoptr(GString) nothing = g_string_new(NULL);
    return !fp_bundle_find(bundle, parent) && make_parents(bundle, parent, err) < 0
               ? -1
               : insert(bundle, parent, S_IFDIR | 0755, &nothing, err);
}

int fp_bundle_put(fp_bundle *bundle, const char *path, mode_t mode, GString *data, fp_error *err)
{
    g_autoptr(GString) owned = data ? data : g_string_new(NULL);
    if (!is_plain_path(path))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.300s' is no path inside a bundle: that is relative UTF-8 of up to %d "
                       "bytes, with no '.', '..' or empty part",
                       path, LONGEST_PATH);
    if (S_ISLNK(mode) && !stays_inside(path, owned))
        return fp_fail(err, FP_DENIED,
                       "the link %.300s may lead out of the bundle, to %.300s; put a copy there",
                       path, owned->str);
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))
        return fp_fail(err, FP_INVALID_ARGS, "%.300s is no file, folder or link; leave it out",
                       path);
    mode_t kept = (mode & S_IFMT) | (S_ISREG(mode) && !(mode & S_IXUSR) ? 0644 : 0755);
    return make_parents(bundle, path, err) < 0 ? -1 : insert(bundle, path, kept, &owned, err);
}

bool fp_bundle_remove(fp_bundle *bundle, const char *path)
{
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();
    fp_bundle_entry *entry;
    fp_bundle_foreach (bundle, entry)
        if (*path != '/' && fp_path_within(entry->path, path))
            g_ptr_array_add(doomed, entry);
    for (guint i = 0; i < doomed->len; i++) {
        entry = doomed->pdata[i];
        bundle->bytes -= (int64_t)entry->data->len;
        g_tree_remove(bundle->entries, entry->path);
    }
    return doomed->len > 0;
}

fp_id fp_bundle_digest(const fp_bundle *bundle)
{
    fp_digest digest = fp_digest_begin();
    const fp_bundle_entry *entry;
    fp_bundle_foreach (bundle, entry) {
        fp_digest_add(&digest, entry->path, strlen(entry->path));
        fp_digest_add(&digest, &entry->mode, sizeof entry->mode);
        fp_digest_add(&digest, entry->data->str, entry->data->len);
    }
    return fp_digest_end(&digest);
}

static int write_entry(const fp_bundle_entry *entry, int dir)
{
    if (S_ISDIR(entry->mode))
        return mkdirat(dir, entry->path, 0755);
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->data->str, dir, entry->path);
    fp_autoclose int file =
        fp_open_beneath(dir, entry->path, O_WRONLY | O_CREAT | O_EXCL, entry->mode & 0777);
    return file < 0 ? -1 : fp_write_all(file, entry->data->str, entry->data->len);
}

int fp_bundle_write(const fp_bundle *bundle, int dir, fp_error *err)
{
    const fp_bundle_entry *entry;
    fp_bundle_foreach (bundle, entry)
        if (write_entry(entry, dir) < 0)
            return fp_fail_errno(err, "write %.300s", entry->path);
    return 0;
}
