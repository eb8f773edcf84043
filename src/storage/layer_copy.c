#include "storage/layer_copy.h"

#include <inttypes.h>

#include "base/state.h"
#include "store/changelog.h"
#include "store/flatten.h"

/* Rows that each end with a NUL: the stack's counts, then a change's numbers and its key. */
#define PORTABLE_RECORD "record"

enum {
    LARGEST_RECORD = 1 << 30,
    KNOWN_FLAGS = FP_SAME | FP_DOUBT | FP_HIDDEN | FP_COVERS | FP_REBASED | FP_MARKED,
};

static bool starts_with_folder(const char *path, const char *folder)
{
    return *path != '/' && fp_path_within(path, folder);
}

static bool is_in_a_tree(const char *path)
{
    return starts_with_folder(path, fp_tree_folder(FP_TREE_PROJECT)) ||
           starts_with_folder(path, fp_tree_folder(FP_TREE_GIT));
}

static bool travels(G_GNUC_UNUSED void *context, const char *path,
                    G_GNUC_UNUSED const struct stat *st)
{
    bool found = is_in_a_tree(path) || starts_with_folder(path, "base");
    for (const char *const *folder = fp_private_folders; *folder && !found; folder++)
        found = starts_with_folder(path, *folder);
    return found;
}

static void append_row(GString *out, const int64_t *numbers, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, "%" PRId64 " ", numbers[i]);
    g_string_append_len(out, key, (gssize)strlen(key) + 1);
}

static GString *write_portable(const fp_id *layer, fp_error *err)
{
    fp_change_count count;
    g_autoptr(fp_changelog) record = fp_changelog_open(layer, err);
    if (!record ||
        fp_stack_count(&(fp_stack){ .layers = layer, .layer_count = 1 }, &count, err) < 0)
        return NULL;
    GString *out = g_string_new(NULL);
    const int64_t counts[] = { count.added,   count.modified, count.deleted, count.in_git,
                               count.folders, count.hidden,   count.special, count.too_deep };
    append_row(out, counts, G_N_ELEMENTS(counts), "");
    for (size_t i = 0; i < fp_changelog_length(record); i++) {
        fp_change c = fp_changelog_at(record, i);
        const int64_t numbers[] = { c.flags,
                                    c.mode,
                                    (int64_t)c.size,
                                    c.kept,
                                    c.base_layer != NULL,
                                    (int64_t)c.base.mode,
                                    (int64_t)c.base.size,
                                    (int64_t)c.base.inode,
                                    c.base.mtime_ns,
                                    c.base.ctime_ns };
        append_row(out, numbers, G_N_ELEMENTS(numbers), c.key);
    }
    return out;
}

int fp_layer_pack(const fp_id *layer, const char *prefix, fp_packer *packer, fp_error *err)
{
    g_autofree char *name = g_build_filename(prefix, PORTABLE_RECORD, NULL);
    g_autoptr(GString) record = write_portable(layer, err);
    if (!record || fp_packer_add_data(packer, name, 0600, record->str, record->len, err) < 0)
        return -1;
    fp_autoclose int folder = fp_open_beneath(fp_state.layers_fd, layer->text, O_PATH, 0);
    return fp_packer_add_tree(packer, folder,
                              &(fp_pack_options){ prefix, travels, .as_layer = true }, err);
}

int fp_layer_unpack(const fp_id *layer, fp_unpacker *unpacker, const fp_archive_entry *entry,
                    fp_error *err)
{
    bool is_record = g_str_equal(entry->path, PORTABLE_RECORD);
    /* A link in place of one of these would be followed by whoever mounts or reads the layer. */
    bool is_sound = is_record ? S_ISREG(entry->mode) && !entry->hard_link
                              : travels(NULL, entry->path, NULL) &&
                                    (strchr(entry->path, '/') || S_ISDIR(entry->mode));
    if (!is_sound)
        return fp_fail(err, FP_CORRUPT, "a layer cannot hold %.300s", entry->path);
    g_autofree char *path = g_build_filename(layer->text, entry->path, NULL);
    fp_archive_entry placed = *entry;
    placed.path = path;
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0 && errno != EEXIST)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    fp_unpacker_give_to_sandbox(unpacker);
    return fp_unpacker_extract(unpacker, &placed, fp_state.layers_fd, err);
}

/* Returns what follows the numbers, or NULL. */
static const char *read_row(const char *row, int64_t *numbers, size_t count)
{
    for (size_t i = 0; row && i < count; i++) {
        char *end;
        numbers[i] = g_ascii_strtoll(row, &end, 10);
        row = end > row && *end == ' ' ? end + 1 : NULL;
    }
    return row;
}

static bool is_key(const char *key)
{
    g_autofree char *absolute = g_strconcat("/", key, NULL);
    g_autofree char *clean = g_canonicalize_filename(absolute, NULL);
    return is_in_a_tree(key) && strlen(key) <= FP_LONGEST_KEY && g_str_equal(absolute, clean);
}

static bool holds(const char *location, mode_t mode, struct stat *st)
{
    fp_autorelock fp_unlocked entry = { .fd = -1 };
    int status = fp_unlock(fp_state.layers_fd, location, 0, &entry);
    *st = entry.st;
    return status == 0 && (st->st_mode & S_IFMT) == (mode & S_IFMT);
}

/* An archive holds no FIFO or socket, but the record does, and the two must agree. */
static bool make_special(const char *location, mode_t mode)
{
    g_autofree char *above = fp_key_parent(location);
    const char *name = fp_key_name(location);
    fp_autorelock fp_unlocked parent = { .fd = -1 };
    return fp_unlock(fp_state.layers_fd, above, S_IRWXU, &parent) == 0 &&
           mknodat(parent.fd, name, mode & (S_IFMT | ACCESSPERMS), 0) == 0 &&
           fp_state_give_to_sandbox(parent.fd, name) == 0;
}

/* The entries themselves have the last word on their modes and sizes. */
static bool agrees_with_files(fp_change *change)
{
    struct stat st;
    g_autofree char *location = fp_change_location(change);
    if ((S_ISFIFO(change->mode) || S_ISSOCK(change->mode)) && !(change->flags & FP_REBASED) &&
        !make_special(location, change->mode))
        return false;
    if (fp_has_content(change->mode) && !(change->flags & FP_REBASED)) {
        if (!holds(location, change->mode, &st))
            return false;
        change->mode = st.st_mode;
        change->size = (uint64_t)st.st_size;
    }
    g_autofree char *base =
        change->kept && change->base_layer ? fp_change_base_location(change) : NULL;
    return !base || holds(base, (mode_t)change->base.mode, &st);
}

static bool read_change(const char *row, const fp_id *layer, fp_change *change)
{
    int64_t n[10];
    const char *key = read_row(row, n, G_N_ELEMENTS(n));
    if (!key || !is_key(key) || n[0] & ~KNOWN_FLAGS || (n[1] | n[5]) & ~0177777 || n[2] < 0 ||
        n[6] < 0)
        return false;
    *change = (fp_change){ key,
                           (uint32_t)n[0],
                           (uint32_t)n[1],
                           (uint64_t)n[2],
                           { (uint64_t)n[5], (uint64_t)n[6], (uint64_t)n[7], n[8], n[9] },
                           (uint32_t)n[3],
                           layer,
                           n[4] ? layer : NULL };
    return (strchr(key, '/') || !change->mode || S_ISDIR(change->mode)) &&
           agrees_with_files(change);
}

static bool read_counts(const char *row, fp_change_count *count)
{
    int64_t n[8];
    if (!read_row(row, n, G_N_ELEMENTS(n)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(n); i++)
        if (n[i] < -G_MAXINT32 || n[i] > G_MAXINT32)
            return false;
    *count = (fp_change_count){ n[0], n[1], n[2],
                                n[3], n[4], n[5],
                                n[6], n[7], n[0] || n[1] || n[2] || n[3] || n[4] };
    return true;
}

int fp_layer_adopt(const fp_id *layer, bool is_import, bool *uses_git_tree, fp_error *err)
{
    fp_change_count count;
    g_autofree char *path = g_build_filename(layer->text, PORTABLE_RECORD, NULL);
    fp_autoclose int file = fp_open_regular(fp_state.layers_fd, path);
    g_autoptr(GString) record = file < 0 ? NULL : fp_read_all(file, LARGEST_RECORD);
    if (!record || !read_counts(record->str, &count))
        return fp_fail(err, FP_CORRUPT, "a layer has no record");
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    const char *previous = "", *end = record->str + record->len;
    for (const char *row = record->str; (row += strlen(row) + 1) < end;) {
        fp_change change;
        if (!read_change(row, layer, &change) || strcmp(previous, change.key) >= 0)
            return fp_fail(err, FP_CORRUPT, "a layer's record is wrong at: %.300s", row);
        previous = change.key;
        *uses_git_tree |= fp_key_tree(change.key) == FP_TREE_GIT;
        g_array_append_val(changes, change);
    }
    unlinkat(fp_state.layers_fd, path, 0);
    return is_import ? fp_changelog_write_import(layer, changes, err)
                     : fp_changelog_write(layer, changes, &count, err);
}

static bool never(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *path)
{
    return false;
}

/* A seal over nothing finds every entry, each of which then becomes its own base. */
static int seal_as_import(const fp_id *layer, fp_error *err)
{
    static const fp_host_knowledge no_host[FP_TREE_COUNT] = { { never, never }, { never, never } };
    g_autoptr(GArray) changed = NULL;
    if (fp_layer_seal(layer, &(fp_stack){ 0 }, no_host, &changed, err) < 0)
        return -1;
    g_autoptr(fp_changelog) record = fp_changelog_open(layer, err);
    g_autoptr(GStringChunk) keys = g_string_chunk_new(1 << 16);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    for (size_t i = 0; record && i < fp_changelog_length(record); i++) {
        fp_change found = fp_changelog_at(record, i);
        fp_change own = { g_string_chunk_insert(keys, found.key),
                          FP_SAME,
                          found.mode,
                          found.size,
                          { found.mode, found.size },
                          fp_has_content(found.mode) ? FP_KEPT_IN_PLACE : 0,
                          .base_layer = layer };
        g_array_append_val(changes, own);
    }
    return record ? fp_changelog_write_import(layer, changes, err) : -1;
}

int fp_layer_from_archive(int archive, int64_t max_bytes, const fp_id *layer, fp_error *err)
{
    g_autofree char *path = g_build_filename(layer->text, fp_tree_folder(FP_TREE_PROJECT), NULL);
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0 ||
        mkdirat(fp_state.layers_fd, path, 0755) < 0 ||
        fp_state_give_to_sandbox(fp_state.layers_fd, path) < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    fp_autoclose int tree = fp_open_beneath(fp_state.layers_fd, path, O_PATH, 0);
    g_autoptr(fp_unpacker) unpacker =
        fp_unpacker_new(archive, (fp_archive_limits){ max_bytes }, err);
    if (!unpacker)
        return -1;
    fp_unpacker_give_to_sandbox(unpacker);
    return fp_unpacker_extract_rest(unpacker, tree, err) < 0 ? -1 : seal_as_import(layer, err);
}
