#include "providers/native/protected.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    MOST_MOUNTS = 256
};

static char *named_outright(const char *pattern)
{
    if (g_str_has_prefix(pattern, "**/")) /* At any depth, and so at the top. */
        pattern += strlen("**/");
    g_autofree char *path = g_strconcat("/", pattern, NULL);
    if (g_str_has_suffix(path, "/*"))
        *strrchr(path, '/') = '\0';
    if (g_str_has_suffix(path, "/**"))
        *strrchr(path, '/') = '\0';
    if (!*pattern || strpbrk(path, "*?[\\\n") || strstr(path, "/.."))
        return NULL;
    g_autofree char *plain = g_canonicalize_filename(path + strspn(path, "/"), "/");
    return g_strdup(plain[1] ? plain + 1 : ".");
}

GStrv fp_protected_paths(char *const *patterns)
{
    GPtrArray *paths = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (; patterns && *patterns; patterns++) {
        char *path =
            **patterns == '!' || paths->len == MOST_MOUNTS ? NULL : named_outright(*patterns);
        if (**patterns == '!') /* It may open up a part of any earlier one. */
            g_ptr_array_set_size(paths, 0);
        if (path)
            g_ptr_array_add(paths, path);
    }
    return (GStrv)g_ptr_array_free(paths, FALSE);
}

static void stamp_each_level(GString *stamp, const char *root, const char *path)
{
    g_autofree char *whole = g_build_filename(root, path, NULL);
    for (size_t least = strlen(root); strlen(whole) > least; *strrchr(whole, '/') = '\0') {
        struct statx st = { 0 };
        statx(AT_FDCWD, whole, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st);
        g_string_append_printf(stamp, "%llx.%llx.%x ", st.stx_ino, st.stx_btime.tv_sec,
                               st.stx_btime.tv_nsec);
    }
}

char *fp_protected_stamp(char *const *paths, const char *root, fp_watch *watch)
{
    fp_error ignored;
    GString *stamp = g_string_new(NULL);
    fp_watch_period *period = watch && *paths ? fp_watch_begin(watch, &ignored) : NULL;
    for (; period && *paths; paths++) {
        stamp_each_level(stamp, root, *paths);
        stamp_each_level(stamp, fp_watch_shim_path(watch), *paths);
    }
    g_clear_pointer(&period, fp_watch_end);
    return g_string_free(stamp, FALSE);
}
