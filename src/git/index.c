/* The format is described in gitformat-index(5). */
#include "git/index.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/files.h"
#include "git/cursor.h"
#include "git/index_entry.h"

enum {
    LARGEST_INDEX = 512 << 20, /* both the file and its paths once expanded */
};

typedef fp_index_entry entry;

typedef struct {
    GArray *entries;
    size_t hash_size;
    fp_cursor link; /* the split-index extension, if there is one */
} parsed_file;

/* Replaces the previous entry's path with this one's. */
static void take_path(fp_cursor *in, uint32_t version, GString *path)
{
    size_t dropped = version == 4 ? fp_take_varint(in) : path->len;
    in->failed |= dropped > path->len;
    fp_cursor added = fp_take(in, in->failed ? 0 : strnlen((const char *)in->at, in->left) + 1);
    if (added.at)
        g_string_append(g_string_truncate(path, path->len - dropped), (const char *)added.at);
    in->failed |= path->len >= PATH_MAX;
}

static entry take_entry(fp_cursor *in, uint32_t version, size_t hash_size, GString *path)
{
    size_t start = in->left;
    entry read = { 0 };
    fp_cursor stat = fp_take(in, sizeof read.stat);
    if (stat.at)
        memcpy(read.stat, stat.at, sizeof read.stat);
    fp_take(&stat, FP_INDEX_MODE_AT);
    read.mode = fp_take_number(&stat, 4);
    fp_cursor object = fp_take(in, hash_size);
    if (object.at)
        memcpy(read.object, object.at, hash_size);
    uint32_t flags = fp_take_number(in, 2);
    read.flags = flags & ~(FP_INDEX_EXTENDED | FP_INDEX_NAME_LENGTH);
    if (flags & FP_INDEX_EXTENDED)
        read.flags |= fp_take_number(in, 2) << 16;
    take_path(in, version, path);
    in->failed |= (flags & FP_INDEX_NAME_LENGTH) != MIN(path->len, FP_INDEX_NAME_LENGTH);
    if (version < 4)
        fp_take(in, (in->left - start) % 8);
    return read;
}

static bool parse_with(const GString *text, GStringChunk *paths, parsed_file *file)
{
    if (text->len < file->hash_size || !g_str_has_prefix(text->str, "DIRC"))
        return false;
    fp_cursor in = { (const uint8_t *)text->str, text->len - file->hash_size };
    fp_take(&in, 4);
    uint32_t version = fp_take_number(&in, 4), count = fp_take_number(&in, 4);
    in.failed |= version < 2 || version > 4;
    g_autoptr(GString) path = g_string_new(NULL);
    for (size_t expanded = 0; count > 0 && !in.failed; count--) {
        entry read = take_entry(&in, version, file->hash_size, path);
        read.path = g_string_chunk_insert_len(paths, path->str, (gssize)path->len);
        g_array_append_val(file->entries, read);
        in.failed |= (expanded += path->len) > LARGEST_INDEX;
    }
    while (in.left > 0 && !in.failed) {
        fp_cursor name = fp_take(&in, 4), content = fp_take(&in, fp_take_number(&in, 4));
        if (!name.at || g_ascii_isupper(*name.at) || memcmp(name.at, "sdir", 4) == 0)
            continue;
        in.failed |= memcmp(name.at, "link", 4) != 0;
        file->link = content;
    }
    return !in.failed;
}

/* The file does not name its hash. Exactly one size has to fit, or git might read it otherwise. */
static bool parse(const GString *text, GStringChunk *paths, parsed_file *file)
{
    static const size_t sizes[] = { FP_SHA1_SIZE, FP_SHA256_SIZE };
    int fits = 0;
    for (size_t i = 0; text && i < G_N_ELEMENTS(sizes); i++) {
        parsed_file tried = { g_array_new(FALSE, FALSE, sizeof(entry)), sizes[i] };
        if (parse_with(text, paths, &tried) && fits++ == 0)
            *file = tried;
        else
            g_array_unref(tried.entries);
    }
    return fits == 1;
}

/* Expands an EWAH bitmap into a byte for each of `count` positions. */
static uint8_t *take_bitmap(fp_cursor *in, size_t count)
{
    uint8_t *bits = g_malloc0(count + 1);
    if (in->left == 0)
        return bits;
    fp_take(in, 4);
    fp_cursor words = fp_take(in, fp_take_number(in, 4) * 8);
    fp_take(in, 4);
    for (size_t at = 0; words.left > 0 && !words.failed;) {
        uint64_t marker = fp_take_number(&words, 8);
        size_t run = MIN((marker >> 1 & UINT32_MAX) * 64, count - at);
        memset(bits + at, (int)(marker & 1), run);
        at += run;
        for (uint64_t literals = marker >> 33; literals > 0 && !words.failed; literals--) {
            uint64_t word = fp_take_number(&words, 8);
            for (int bit = 0; bit < 64 && at < count; bit++)
                bits[at++] = word >> bit & 1;
        }
    }
    in->failed |= words.failed;
    return bits;
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (int)(a->flags >> 12 & 3) - (int)(b->flags >> 12 & 3);
}

/* A split index starts with replacements for entries of the shared one, which lack paths. */
static bool merge_shared(parsed_file *own, const GArray *shared)
{
    g_autofree uint8_t *deleted = take_bitmap(&own->link, shared->len);
    g_autofree uint8_t *replaced = take_bitmap(&own->link, shared->len);
    size_t own_count = own->entries->len, used = 0;
    for (size_t i = 0; i < shared->len; i++) {
        entry kept = g_array_index(shared, entry, i);
        if (replaced[i]) {
            if (used == own_count)
                return false;
            g_array_index(own->entries, entry, used).path = kept.path;
            kept = g_array_index(own->entries, entry, used++);
        }
        if (!deleted[i])
            g_array_append_val(own->entries, kept);
    }
    g_array_remove_range(own->entries, 0, used);
    g_array_sort(own->entries, compare_entries);
    return !own->link.failed;
}

typedef int file_opener(void *context, const char *name);

static GString *read_named(file_opener *open_file, void *context, const char *name)
{
    fp_autoclose int fd = open_file(context, name);
    return fd < 0 ? NULL : fp_read_all(fd, LARGEST_INDEX);
}

static bool add_shared(parsed_file *own, GStringChunk *paths, file_opener *open_file, void *context)
{
    g_autoptr(GString) name = g_string_new("sharedindex.");
    uint64_t any_bits = 0;
    for (size_t i = 0; i < own->hash_size; i++) {
        unsigned byte = fp_take_number(&own->link, 1);
        g_string_append_printf(name, "%02x", byte);
        any_bits |= byte;
    }
    if (!any_bits)
        return !own->link.failed;
    g_autoptr(GString) text = read_named(open_file, context, name->str);
    parsed_file shared = { 0 };
    bool merged = parse(text, paths, &shared) && merge_shared(own, shared.entries);
    g_clear_pointer(&shared.entries, g_array_unref);
    return merged;
}

static bool is_sorted(const GArray *entries)
{
    for (size_t i = 1; i < entries->len; i++)
        if (compare_entries(&g_array_index(entries, entry, i - 1),
                            &g_array_index(entries, entry, i)) > 0)
            return false;
    return true;
}

fp_git_index *fp_git_index_load(file_opener *open_file, void *context)
{
    g_autoptr(fp_git_index) index = g_new0(fp_git_index, 1);
    index->paths = g_string_chunk_new(1 << 16);
    g_autoptr(GString) text = read_named(open_file, context, "index");
    if (!text && errno == ENOENT) {
        index->entries = g_array_new(FALSE, FALSE, sizeof(entry));
        return g_steal_pointer(&index);
    }
    parsed_file file = { 0 };
    bool valid = parse(text, index->paths, &file) &&
                 (!file.link.at || add_shared(&file, index->paths, open_file, context));
    index->entries = file.entries;
    index->hash_size = file.hash_size;
    return valid && is_sorted(index->entries) ? g_steal_pointer(&index) : NULL;
}

static int open_in_folder(void *folder, const char *name)
{
    return fp_open_regular(*(int *)folder, name);
}

fp_git_index *fp_git_index_read(int git_dir)
{
    return fp_git_index_load(open_in_folder, &git_dir);
}

void fp_git_index_free(fp_git_index *index)
{
    if (!index)
        return;
    g_clear_pointer(&index->entries, g_array_unref);
    g_string_chunk_free(index->paths);
    g_free(index);
}

const char *fp_git_index_path(const fp_git_index *index, size_t position)
{
    const GArray *entries = index->entries;
    return position < entries->len ? g_array_index(entries, entry, position).path : NULL;
}

/* The first path that does not sort before `path`, or "". */
static const char *first_from(const fp_git_index *index, const char *path)
{
    size_t low = 0, high = index->entries->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(g_array_index(index->entries, entry, middle).path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const char *found = fp_git_index_path(index, low);
    return found ? found : "";
}

bool fp_git_index_tracks(const fp_git_index *index, const char *path)
{
    return *path && g_str_equal(first_from(index, path), path);
}

bool fp_git_index_tracks_under(const fp_git_index *index, const char *folder)
{
    g_autofree char *prefix = g_strconcat(folder, "/", NULL);
    return g_str_has_prefix(first_from(index, prefix), prefix);
}

bool fp_index_entry_equal(const fp_index_entry *a, const fp_index_entry *b)
{
    return a->mode == b->mode && a->flags == b->flags &&
           memcmp(a->object, b->object, sizeof a->object) == 0 && g_str_equal(a->path, b->path);
}

bool fp_git_index_equal(const fp_git_index *a, const fp_git_index *b)
{
    if (!a || !b || a->entries->len != b->entries->len)
        return false;
    for (size_t i = 0; i < a->entries->len; i++)
        if (!fp_index_entry_equal(&g_array_index(a->entries, entry, i),
                                  &g_array_index(b->entries, entry, i)))
            return false;
    return true;
}
