#include "view/watch/journal.h"

#include <errno.h>
#include <string.h>

#include "view/stamp.h"

enum {
    MOST_BYTES = 2 << 20,
    BYTES_PER_ENTRY = 48, /* in the table and the allocator */
};

void fp_path_record_give_up(fp_path_record *record)
{
    g_clear_pointer(&record->paths, g_hash_table_unref);
    record->overflowed = true;
}

void fp_journal_clear(fp_journal *journal)
{
    fp_path_record_give_up(&journal->changed);
    fp_path_record_give_up(&journal->revealed);
}

void fp_path_record_add(fp_path_record *record, const char *path, bool whole)
{
    if (record->overflowed)
        return;
    if (!record->paths)
        record->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_lookup(record->paths, path))
        return;
    if (g_hash_table_insert(record->paths, g_strdup(path), GINT_TO_POINTER(whole)))
        record->bytes += strlen(path) + BYTES_PER_ENTRY;
    if (record->bytes > MOST_BYTES)
        fp_path_record_give_up(record);
}

bool fp_path_record_covers(const fp_path_record *record, const char *path)
{
    if (!record->paths)
        return false;
    g_autofree char *folder = g_strdup(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (g_hash_table_lookup(record->paths, folder))
            return true;
    }
    return g_hash_table_contains(record->paths, path);
}

/*
 * Going down from the root: a name can have come or gone only if its folder changed, and what was
 * moved there has changed too.
 */
bool fp_times_raise_doubt(const char *root, const char *path, int64_t since)
{
    g_autoptr(GString) reached = g_string_new(root);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    struct stat st;
    if (lstat(root, &st) < 0)
        return true;
    bool changed = fp_nanoseconds(st.st_ctim) >= since;
    for (char **name = names; *name; name++) {
        bool folder_changed = changed;
        if (!S_ISDIR(st.st_mode))
            return changed;
        g_string_append_printf(reached, "/%s", *name);
        if (lstat(reached->str, &st) < 0)
            return errno != ENOENT || folder_changed;
        changed = fp_nanoseconds(st.st_ctim) >= since;
        if (changed && folder_changed)
            return true;
    }
    return changed;
}

/* A write through a mapping, or through a hard link elsewhere, raises no event for this name. */
static bool written_silently(const char *root, const char *path, int64_t began)
{
    g_autofree char *full = g_build_filename(root, path, NULL);
    struct stat st;
    return lstat(full, &st) == 0 && S_ISREG(st.st_mode) && fp_nanoseconds(st.st_ctim) > began &&
           fp_nanoseconds(st.st_ctim) <= fp_clock_now(CLOCK_REALTIME);
}

bool fp_journal_touched(const fp_journal *journal, const char *root, const char *path)
{
    if (journal->root_replaced)
        return true;
    if (journal->changed.overflowed)
        return fp_times_raise_doubt(root, path, journal->doubt_from);
    return fp_path_record_covers(&journal->changed, path) ||
           written_silently(root, path, journal->began);
}
