#include "git/index_merge.h"

#include <string.h>
#include <sys/stat.h>

#include "git/cursor.h"
#include "git/index_entry.h"

/* The entries of one path, one for each merge stage. */
typedef struct {
    const fp_git_index *index;
    size_t first, end;
} stages;

static const fp_index_entry *entry_at(const fp_git_index *index, size_t position)
{
    return &g_array_index(index->entries, fp_index_entry, position);
}

static void advance(stages *at, const char *path)
{
    const char *next;
    while ((next = fp_git_index_path(at->index, at->end)) && strcmp(next, path) < 0)
        at->end++;
    at->first = at->end;
    while (g_strcmp0(fp_git_index_path(at->index, at->end), path) == 0)
        at->end++;
}

static bool stages_equal(const stages *a, const stages *b)
{
    bool equal = a->end - a->first == b->end - b->first;
    for (size_t i = 0; equal && a->first + i < a->end; i++)
        equal = fp_index_entry_equal(entry_at(a->index, a->first + i),
                                     entry_at(b->index, b->first + i));
    return equal;
}

/*
 * Git skips a file whose cached times match, unless they are as new as the index. This one is newer
 * than theirs, so times that could not be trusted there are cleared.
 */
static void take(GArray *merged, const stages *from, int64_t trusted_before_s)
{
    for (size_t i = from->first; i < from->end; i++) {
        fp_index_entry entry = *entry_at(from->index, i);
        uint32_t modified_s;
        memcpy(&modified_s, entry.stat + 8, sizeof modified_s);
        if (GUINT32_FROM_BE(modified_s) >= trusted_before_s) {
            memset(entry.stat, 0, FP_INDEX_MODE_AT);
            memset(entry.stat + FP_INDEX_MODE_AT + 4, 0, FP_INDEX_STAT_SIZE - FP_INDEX_MODE_AT - 4);
        }
        g_array_append_val(merged, entry);
    }
}

/* Returns whether anything came from ours. */
static bool merge_entries(const fp_index_sides *sides, GArray *merged)
{
    stages base = { sides->base }, ours = { sides->ours }, theirs = { sides->theirs };
    for (bool any = false;;) {
        const char *a = fp_git_index_path(ours.index, ours.end);
        const char *b = fp_git_index_path(theirs.index, theirs.end);
        const char *path = a && (!b || strcmp(a, b) < 0) ? a : b;
        if (!path)
            return any;
        advance(&base, path);
        advance(&ours, path);
        advance(&theirs, path);
        bool taken = !stages_equal(&ours, &base) && stages_equal(&theirs, &base) &&
                     (!sides->may_take || sides->may_take(sides->context, path));
        take(merged, taken ? &ours : &theirs, taken ? 0 : sides->theirs_written_s);
        any |= taken;
    }
}

/* A sparse index lists a whole folder as "name/". */
static bool has_clash(const fp_git_index *index)
{
    const char *path;
    for (size_t i = 0; (path = fp_git_index_path(index, i)); i++) {
        const char *next = fp_git_index_path(index, i + 1);
        if (g_str_has_suffix(path, "/") ? next && g_str_has_prefix(next, path)
                                        : fp_git_index_tracks_under(index, path))
            return true;
    }
    return false;
}

static void append_entry(GString *out, const fp_index_entry *entry, size_t hash_size)
{
    size_t start = out->len, length = strlen(entry->path);
    uint32_t extended = entry->flags >> 16;
    g_string_append_len(out, (const char *)entry->stat, sizeof entry->stat);
    g_string_append_len(out, (const char *)entry->object, (gssize)hash_size);
    fp_append_number(
        out, entry->flags | (extended ? FP_INDEX_EXTENDED : 0) | MIN(length, FP_INDEX_NAME_LENGTH),
        2);
    fp_append_number(out, extended, extended ? 2 : 0);
    g_string_append(out, entry->path);
    do
        g_string_append_c(out, '\0');
    while ((out->len - start) % 8);
}

/* Without the extensions that are only caches: git rebuilds those. */
static GString *write_index(const fp_git_index *index)
{
    bool extended = false, sparse = false;
    for (size_t i = 0; i < index->entries->len; i++) {
        extended |= entry_at(index, i)->flags >> 16 != 0;
        sparse |= S_ISDIR(entry_at(index, i)->mode);
    }
    GString *out = g_string_new("DIRC");
    fp_append_number(out, extended ? 3 : 2, 4);
    fp_append_number(out, index->entries->len, 4);
    for (size_t i = 0; i < index->entries->len; i++)
        append_entry(out, entry_at(index, i), index->hash_size);
    if (sparse)
        fp_append_number(g_string_append(out, "sdir"), 0, 4);
    guint8 digest[FP_SHA256_SIZE];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) sum =
        g_checksum_new(index->hash_size == FP_SHA1_SIZE ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    g_checksum_update(sum, (const guchar *)out->str, (gssize)out->len);
    g_checksum_get_digest(sum, digest, &size);
    return g_string_append_len(out, (const char *)digest, (gssize)size);
}

GString *fp_git_index_merge(const fp_index_sides *sides)
{
    size_t ours = sides->ours->hash_size, theirs = sides->theirs->hash_size;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(fp_index_entry));
    fp_git_index merged = { .entries = entries, .hash_size = MAX(ours, theirs) };
    if ((ours && theirs && ours != theirs) || !merge_entries(sides, entries) || has_clash(&merged))
        return NULL;
    return write_index(&merged);
}
