#include "view/watch/tracked.h"

#include <string.h>

#include "base/files.h"
#include "git/index.h"
#include "view/repository.h"
#include "view/stamp.h"

static void free_index(void *index)
{
    if (index)
        fp_git_index_free(index);
}

void fp_tracker_init(fp_tracker *tracker)
{
    tracker->indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_index);
    tracker->witnesses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void fp_tracker_clear(fp_tracker *tracker)
{
    g_hash_table_unref(tracker->indexes);
    g_hash_table_unref(tracker->witnesses);
}

static void add_witness(fp_tracker *tracker, const char *git_dir)
{
    g_autofree char *path = g_build_filename(git_dir, "index", NULL);
    fp_stamp stamp = fp_stamp_at(path);
    if (fp_stamp_is_fresh(stamp))
        stamp.changed = -1; /* equal to none, so that it is read once more */
    if (!g_hash_table_contains(tracker->witnesses, path))
        g_hash_table_insert(tracker->witnesses, g_steal_pointer(&path),
                            g_memdup2(&stamp, sizeof stamp));
}

static fp_git_index *read_index(fp_tracker *tracker, const char *work_tree)
{
    g_autofree char *git_dir = fp_repository_named(work_tree);
    if (!git_dir)
        return NULL;
    add_witness(tracker, git_dir);
    fp_autoclose int dir = open(git_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 ? NULL : fp_git_index_read(dir);
}

static bool has_dot_git(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, ".git", NULL);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

bool fp_tracker_tracks(fp_tracker *tracker, const char *root, const char *path)
{
    g_autofree char *full = g_strconcat(root, "/", path, NULL);
    g_autofree char *folder = g_strdup(full);
    do
        *strrchr(folder, '/') = '\0';
    while (!g_str_equal(folder, root) && !has_dot_git(folder));
    void *index;
    if (!g_hash_table_lookup_extended(tracker->indexes, folder, NULL, &index)) {
        index = read_index(tracker, folder);
        g_hash_table_insert(tracker->indexes, g_strdup(folder), index);
    }
    return index && fp_git_index_tracks(index, full + strlen(folder) + 1);
}

void fp_tracker_release(fp_tracker *tracker)
{
    g_hash_table_remove_all(tracker->indexes);
}

static gboolean has_changed(void *path, void *stamp, G_GNUC_UNUSED void *context)
{
    return !fp_stamp_equal(fp_stamp_at(path), *(fp_stamp *)stamp);
}

bool fp_tracker_is_current(const fp_tracker *tracker)
{
    return !g_hash_table_find(tracker->witnesses, has_changed, NULL);
}

void fp_tracker_forget(fp_tracker *tracker)
{
    fp_tracker_release(tracker);
    g_hash_table_remove_all(tracker->witnesses);
}
