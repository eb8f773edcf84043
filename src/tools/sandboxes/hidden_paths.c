#include "tools/sandboxes/hidden_paths.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/later.h"
#include "base/path.h"
#include "base/text.h"
#include "git/ignore.h"
#include "view/watch.h"

typedef struct {
    const char *root, *folder, *home;
    bool may_look; /* nobody else may learn what the host has */
    GPtrArray *patterns;
} reading;

static bool is_below(const char *path, const char *folder)
{
    return fp_path_within(path, folder) && !g_str_equal(path, folder);
}

static bool starts_at_home(const reading *self, const char *text)
{
    return self->home && g_str_has_prefix(text, "~/");
}

/* Whether it can only be meant as a path, and not as a pattern from the top of the project. */
static bool is_only_a_path(const reading *self, const char *text)
{
    return fp_path_within(text, ".") || fp_path_within(text, "..") || starts_at_home(self, text);
}

/* The wildcards in `text` stay wildcards, and those in the folder's name do not. */
static char *as_absolute_glob(const reading *self, const char *text)
{
    bool from_home = starts_at_home(self, text);
    g_autofree char *start = fp_literal_pattern(from_home ? self->home : self->folder);
    return g_canonicalize_filename(from_home ? text + 2 : text, start);
}

/* What `text` names on the host, with the links on the way followed; NULL if nothing. */
static char *find_entry(const reading *self, const char *text, struct stat *st)
{
    bool from_home = starts_at_home(self, text);
    g_autofree char *path =
        g_canonicalize_filename(from_home ? text + 2 : text, from_home ? self->home : self->folder);
    g_autofree char *above = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *real = self->may_look && lstat(path, st) == 0 ? realpath(above, NULL) : NULL;
    return real ? g_build_filename(real, name, NULL) : NULL;
}

/* For a name that holds wildcards, such as `[id]`, or that was reached through a link. */
static bool add_entry(reading *self, const char *text, guint first_pattern)
{
    struct stat st;
    g_autofree char *entry = find_entry(self, text, &st);
    if (!entry || !is_below(entry, self->root))
        return false;
    const char *inside = entry + strlen(self->root);
    g_autoptr(fp_ignore) added = fp_ignore_new();
    for (guint i = first_pattern; i < self->patterns->len; i++)
        fp_ignore_add(added, self->patterns->pdata[i]);
    if (!fp_ignore_covers(added, inside + 1, S_ISDIR(st.st_mode)))
        g_ptr_array_add(self->patterns, fp_literal_pattern(inside));
    return true;
}

/* With a slash, it may start at the top or at the current folder; hiding both is the safe side. */
static bool add_glob(reading *self, const char *text, const char *glob)
{
    g_autofree char *root = fp_literal_pattern(self->root);
    const char *slash = strchr(text, '/');
    bool is_pattern = !is_only_a_path(self, text);
    if (is_pattern)
        g_ptr_array_add(self->patterns, g_strdup(text));
    if (is_pattern && *text != '/' &&
        (!slash || !slash[1] || g_str_has_prefix(text, "**/") ||
         g_str_equal(self->folder, self->root)))
        return true;
    if (!is_below(glob, root))
        return false;
    g_ptr_array_add(self->patterns,
                    g_strconcat(glob + strlen(root), g_str_has_suffix(text, "/") ? "/" : "", NULL));
    return true;
}

static int add(reading *self, const char *text, fp_error *err)
{
    guint first_pattern = self->patterns->len;
    g_autofree char *glob = as_absolute_glob(self, text);
    bool is_inside = add_glob(self, text, glob);
    if (*text && add_entry(self, text, first_pattern))
        return 0;
    if (fp_ignore_check_typed(text, err) < 0)
        return fp_fail_prefix(err, "--hide");
    if (is_inside || !(is_only_a_path(self, text) || (self->home && is_below(glob, self->home))))
        return 0;
    return fp_fail(err, FP_INVALID_ARGS,
                   "--hide takes a pattern or a path inside the project, which %.200s is not",
                   text);
}

GStrv fp_hidden_paths_read(const fp_call *call, const char *root, const char *folder, fp_error *err)
{
    g_auto(GStrv) given = fp_json_strv(json_object_get(call->args, "hide"));
    if (!root || !*given)
        return g_steal_pointer(&given);
    const char *home = g_environ_getenv(call->caller->environment, "HOME");
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    reading self = { root, folder, home && *home == '/' && home[1] ? home : NULL,
                     fp_caller_is_administrator(call->caller), patterns };
    for (char **text = given; *text; text++)
        if (**text == '!')
            g_ptr_array_add(patterns, g_strdup(*text));
        else if (add(&self, *text, err) < 0)
            return NULL;
    return (GStrv)g_ptr_array_free(g_steal_pointer(&patterns), FALSE);
}

GStrv fp_hidden_paths_list(const fp_settings *settings, size_t most, fp_error *err)
{
    fp_watch_request request = { .root = settings->project.path,
                                 .hide = settings->hide,
                                 .show = settings->show };
    if (!request.root)
        return g_new0(char *, 1);
    fp_watch *watch = fp_watch_open(&request, err);
    if (!watch)
        return NULL;
    fp_later((GDestroyNotify)fp_watch_unref, watch); /* closing inotify takes milliseconds */
    return fp_watch_hidden_paths(watch, most);
}
