#include "inside/open.h"

#include <string.h>

#include "base/files.h"
#include "base/text.h"

enum {
    MOST_LINKS = 40, /* as the kernel follows */
    MOST_NAMES_COMPARED = 10000,
};

static char *resolve_from(const char *folder, const char *path, int *links)
{
    char *reached = g_strdup(g_path_is_absolute(path) ? "/" : folder);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *from = reached, *next = g_canonicalize_filename(*name, from);
        g_autofree char *target = *links < MOST_LINKS ? g_file_read_link(next, NULL) : NULL;
        *links += target != NULL;
        reached = target ? resolve_from(from, target, links) : g_steal_pointer(&next);
    }
    return reached;
}

char *fp_resolve(const char *path)
{
    g_autofree char *project = g_get_current_dir();
    return resolve_from(project, path, &(int){ 0 });
}

static char *nearest_sibling(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(DIR) listing = opendir(folder);
    for (const struct dirent *entry;
         listing && names->len < MOST_NAMES_COMPARED && (entry = fp_next_entry(listing));)
        g_ptr_array_add(names, g_strdup(entry->d_name));
    const char *nearest = fp_nearest(name, (const char *const *)names->pdata);
    if (!nearest)
        return NULL;
    return strchr(path, '/') ? g_build_filename(folder, nearest, NULL) : g_strdup(nearest);
}

int fp_fail_at(const char *verb, const char *path, fp_error *err)
{
    if (errno == EROFS)
        return fp_fail(err, FP_DENIED,
                       "cannot %s %s: it is read-only; write in the project, ~ or /tmp", verb,
                       path);
    if (errno == EFBIG)
        return fp_fail(err, FP_TOO_LARGE, "%s would exceed the sandbox's disk limit", path);
    if (errno != ENOENT)
        return fp_fail_errno(err, "%s %s", verb, path);
    g_autofree char *target = g_file_read_link(path, NULL);
    if (target)
        return fp_fail(err, FP_NOT_FOUND, "%s is a link to %s, which is not in the sandbox", path,
                       target);
    g_autofree char *nearest = nearest_sibling(path);
    if (nearest)
        return fp_fail(err, FP_NOT_FOUND, "there is no %s; did you mean %s?", path, nearest);
    return fp_fail(err, FP_NOT_FOUND,
                   "there is no %s in the sandbox; relative paths start at the project", path);
}

int fp_require_regular(const char *path, mode_t mode, fp_error *err)
{
    if (S_ISREG(mode))
        return 0;
    if (S_ISDIR(mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is a folder; list_files shows what it holds",
                       path);
    const char *kind = S_ISFIFO(mode) ? "FIFO" : S_ISSOCK(mode) ? "socket" : "device";
    return fp_fail(err, FP_INVALID_ARGS, "%s is a %s, not a file; use a command on it", path, kind);
}

int fp_open_named(const char *path, struct stat *st, fp_error *err)
{
    /* Opening a FIFO would wake its writer. The second look is in case of a swap in between. */
    if (stat(path, st) < 0)
        return fp_fail_at("read", path, err);
    if (fp_require_regular(path, st->st_mode, err) < 0)
        return -1;
    fp_autoclose int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, st) < 0)
        return fp_fail_at("read", path, err);
    return fp_require_regular(path, st->st_mode, err) < 0 ? -1 : fp_take_fd(&file);
}
