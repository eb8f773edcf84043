#include "inside/globs.h"

#include <string.h>

#include "base/path.h"
#include "git/glob.h"

enum {
    MOST_ALTERNATIVES = 256,
    LONGEST_GLOB = 4096,
};

/* The first of `stops` that is neither quoted nor inside further braces, or the end. */
static const char *find_unnested(const char *at, const char *stops)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(stops, *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else
            depth += (*at == '{') - (*at == '}' && depth > 0);
    }
    return at;
}

static bool expand(GPtrArray *globs, const char *glob)
{
    const char *open = find_unnested(glob, "{");
    const char *close = *open ? find_unnested(open + 1, "}") : open;
    if (!*close) {
        glob += g_str_has_prefix(glob, "./");
        g_ptr_array_add(globs, g_strndup(glob, strlen(glob) - g_str_has_suffix(glob, "/")));
        return globs->len <= MOST_ALTERNATIVES;
    }
    for (const char *start = open + 1, *stop; start <= close; start = stop + 1) {
        stop = find_unnested(start, ",}");
        g_autofree char *choice = g_strdup_printf("%.*s%.*s%s", (int)(open - glob), glob,
                                                  (int)(stop - start), start, close + 1);
        if (!expand(globs, choice))
            return false;
    }
    return true;
}

int fp_globs_add(GPtrArray *globs, const char *glob, const char *project, fp_error *err)
{
    if (fp_path_within(glob, project))
        glob += strlen(project);
    if (*glob && (strlen(glob) > LONGEST_GLOB || !expand(globs, glob)))
        return fp_fail(err, FP_TOO_LARGE, "a glob may have %d bytes and %d alternatives at most",
                       LONGEST_GLOB, MOST_ALTERNATIVES);
    return 0;
}

bool fp_globs_match(const GPtrArray *globs, const char *path)
{
    const char *slash = strrchr(path, '/');
    for (guint i = 0; i < globs->len; i++) {
        const char *glob = globs->pdata[i];
        if (fp_glob_match(glob + (*glob == '/' && *path != '/'),
                          slash && !strchr(glob, '/') ? slash + 1 : path))
            return true;
    }
    return false;
}
