#include "dockerfile/context.h"

#include <linux/openat2.h>

#include "base/bom.h"
#include "git/glob.h"
#include "images/config.h"
#include "store/content.h"
#include "view/places.h"
#include "view/system/plan.h"

enum {
    LARGEST_RULES = 1 << 20,
    MOST_ENTRIES = 1000000,
};

struct fp_context {
    char *path;
    int fd;
    GPtrArray *rules; /* clean globs, each after a `+` if it brings paths back or else a `-` */
    bool has_exceptions;
};

static void add_rule(fp_context *context, char *line)
{
    if (*line == '#' || !*g_strstrip(line))
        return;
    bool is_exception = *line == '!';
    g_autofree char *clean = fp_image_clean_path(g_strchug(line + is_exception), "/");
    /* Docker's two stars cross folders also where they begin a longer name. */
    bool is_suffix = g_str_has_prefix(clean, "/**") && clean[3] && clean[3] != '/';
    g_ptr_array_add(context->rules, g_strconcat(is_exception ? "+" : "-", is_suffix ? "**/" : "",
                                                clean + 1 + is_suffix, NULL));
    context->has_exceptions |= is_exception;
}

static int read_rules(fp_context *context, const char *dockerfile, fp_error *err)
{
    g_autofree char *own = g_strconcat(dockerfile, ".dockerignore", NULL);
    g_autofree char *common = g_build_filename(context->path, ".dockerignore", NULL);
    const char *path = access(own, F_OK) == 0 ? own : common;
    fp_autoclose int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autoptr(GString) text = fp_read_input(file, LARGEST_RULES, path, err);
    if (!text)
        return err->errnum == ENOENT ? 0 : -1;
    /* Or none of its rules would hold, and what they keep out would be copied. */
    if (strlen(text->str) != text->len)
        return fp_fail(err, FP_INVALID_ARGS, "%s is not text, or is UTF-16; save it as UTF-8",
                       path);
    g_auto(GStrv) lines = g_strsplit(text->str + fp_bom_length(text->str), "\n", 0);
    for (char **line = lines; *line; line++)
        add_rule(context, *line);
    return 0;
}

fp_context *fp_context_open(const char *path, const char *dockerfile, fp_error *err)
{
    g_autoptr(fp_context) context = g_new(fp_context, 1);
    *context = (fp_context){ g_strdup(path), .rules = g_ptr_array_new_with_free_func(g_free) };
    if ((context->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        fp_error_set_errno(err, "open %s", path);
    else if (fp_place_overlaps_state(path))
        fp_error_set(err, FP_DENIED,
                     "%s would expose forkpen's state; build from a folder beside it", path);
    else if (read_rules(context, dockerfile, err) == 0)
        return g_steal_pointer(&context);
    return NULL;
}

void fp_context_free(fp_context *context)
{
    g_free(context->path);
    fp_close(&context->fd);
    g_ptr_array_unref(context->rules);
    g_free(context);
}

static bool covers(const char *glob, const char *path)
{
    g_autofree char *part = g_strdup(path);
    for (char *slash; !fp_glob_match(glob, part); *slash = '\0')
        if (!(slash = strrchr(part, '/')))
            return false;
    return true;
}

/* The last rule that covers the path, or a folder above it, decides. */
static bool is_ignored(const fp_context *context, const char *path)
{
    for (guint i = context->rules->len; *path && i-- > 0;) {
        const char *rule = context->rules->pdata[i];
        if (covers(rule + 1, path))
            return *rule == '-';
    }
    return false;
}

static void clear_entry(void *element)
{
    fp_context_entry *entry = element;
    g_free(entry->path);
    g_free(entry->name);
}

GArray *fp_context_entries_new(void)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(fp_context_entry));
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

/* A folder that is ignored stays only for what an exception brings back. */
static int add_tree(const fp_context *context, fp_context_entry entry, GArray *entries,
                    fp_error *err)
{
    bool ignored = is_ignored(context, entry.path);
    if (ignored && !context->has_exceptions)
        return 0;
    fp_autoclose int found = fp_open_beneath(context->fd, entry.path, O_PATH, 0);
    if (found < 0 || fstat(found, &entry.st) < 0 ||
        (S_ISDIR(entry.st.st_mode) && !ignored && faccessat(found, ".", R_OK, 0) < 0))
        return fp_fail_errno(err, "read %s", entry.path);
    if (!S_ISDIR(entry.st.st_mode) && (ignored || !fp_has_content(entry.st.st_mode)))
        return 0;
    guint position = entries->len;
    if (position >= MOST_ENTRIES)
        return fp_fail(err, FP_TOO_LARGE, "it copies more than %d files", MOST_ENTRIES);
    fp_context_entry own = { g_strdup(entry.path), g_strdup(entry.name), entry.is_source,
                             entry.st };
    g_array_append_val(entries, own);
    g_auto(GStrv) names = S_ISDIR(own.st.st_mode) ? fp_plan_list(fp_name_of_fd(found).text) : NULL;
    for (char **name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(entry.path, *name, NULL);
        g_autofree char *relative = g_build_filename(entry.name, *name, NULL);
        if (add_tree(context, (fp_context_entry){ path, relative }, entries, err) < 0)
            return -1;
    }
    if (ignored && entries->len == position + 1)
        g_array_set_size(entries, position);
    return 0;
}

/* Follows links as if the context were the root. NULL if nothing is there. */
static char *resolve(const fp_context *context, const char *path, bool *is_folder)
{
    fp_autoclose int found = fp_open_through_links(context->fd, path, RESOLVE_IN_ROOT);
    g_autofree char *real = found < 0 ? NULL : g_file_read_link(fp_name_of_fd(found).text, NULL);
    if (!real || !fp_path_within(real, context->path))
        return NULL;
    *is_folder = g_file_test(fp_name_of_fd(found).text, G_FILE_TEST_IS_DIR);
    const char *relative = real + strlen(context->path);
    return g_strdup(relative + (*relative == '/'));
}

static int add_matches(const fp_context *context, const char *path, char **rest, GArray *entries,
                       fp_error *err)
{
    bool is_folder = false;
    g_autofree char *real = resolve(context, path, &is_folder);
    guint before = entries->len;
    if (!real || (!is_folder && (*rest || is_ignored(context, path))))
        return 0;
    if (!*rest) {
        g_autofree char *name = is_folder ? g_strdup("") : g_path_get_basename(path);
        return add_tree(context, (fp_context_entry){ real, name, true }, entries, err) < 0
                   ? -1
                   : entries->len > before;
    }
    g_autofree char *folder = g_build_filename(context->path, real, NULL);
    bool is_glob = strpbrk(*rest, "*?[");
    g_auto(GStrv) names = is_glob ? fp_plan_list(folder) : g_strdupv((char *[]){ *rest, NULL });
    int count = 0;
    for (char **name = names; count >= 0 && *name; name++) {
        g_autofree char *next = g_build_filename(real, *name, NULL);
        int more = is_glob && !fp_glob_match(*rest, *name)
                       ? 0
                       : add_matches(context, next, rest + 1, entries, err);
        count = more < 0 ? -1 : count + more;
    }
    return count;
}

int fp_context_collect(const fp_context *context, const char *pattern, GArray *entries,
                       fp_error *err)
{
    g_autofree char *clean = fp_image_clean_path(pattern, "/");
    g_auto(GStrv) parts = g_strsplit(clean + 1, "/", 0);
    int count = add_matches(context, "", parts, entries, err);
    if (count == 0 && !strpbrk(pattern, "*?["))
        return fp_fail(err, FP_NOT_FOUND, "%.300s is not in the context, or .dockerignore has it",
                       pattern);
    return count;
}

int fp_context_open_entry(const fp_context *context, const fp_context_entry *entry, fp_error *err)
{
    struct stat st;
    fp_autoclose int content = S_ISLNK(entry->st.st_mode)
                                   ? fp_open_beneath(context->fd, entry->path, O_PATH, 0)
                                   : fp_open_regular(context->fd, entry->path);
    if (content < 0 || fstat(content, &st) < 0)
        return fp_fail_errno(err, "read %s", entry->path);
    fp_version then = fp_version_of(&entry->st), now = fp_version_of(&st);
    if (!fp_version_equal(&then, &now))
        return fp_fail(err, FP_CONFLICT, "%s changed during the build; try again", entry->path);
    return fp_take_fd(&content);
}
