#include "store/key.h"

#include <string.h>

#include "base/files.h"
#include "git/glob.h"

fp_tree fp_key_tree(const char *key)
{
    return fp_path_within(key, fp_tree_folder(FP_TREE_GIT)) ? FP_TREE_GIT : FP_TREE_PROJECT;
}

const char *fp_key_path(const char *key)
{
    const char *slash = strchr(key, '/');
    return slash ? slash + 1 : "";
}

const char *fp_key_name(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

char *fp_key_join(const char *folder, const char *name)
{
    return g_strconcat(folder, *name ? "/" : "", name, NULL);
}

char *fp_key_parent(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? g_strndup(key, (size_t)(slash - key)) : NULL;
}

char *fp_key_shown(const char *key)
{
    const char *path = fp_key_path(key);
    return fp_key_tree(key) == FP_TREE_GIT ? fp_key_join(".git", path) : g_strdup(path);
}

char *fp_key_of(const fp_stack *stack, const char *host_path)
{
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        const char *root = stack->roots[tree];
        if (root && fp_path_within(host_path, root))
            return g_strconcat(fp_tree_folder(tree), host_path + strlen(root), NULL);
    }
    return NULL;
}

char *fp_key_host_path(const fp_stack *stack, const char *key)
{
    return fp_key_join(stack->roots[fp_key_tree(key)], fp_key_path(key));
}

/* Windows file systems drop dots and spaces from the end of a name. */
static void end_name(GString *folded)
{
    size_t length = folded->len;
    while (length > 0 && strchr(". ", folded->str[length - 1]))
        length--;
    g_string_truncate(folded, length);
}

char *fp_fold_path(const char *path)
{
    g_autofree char *valid = g_str_is_ascii(path) ? NULL : g_utf8_make_valid(path, -1);
    g_autofree char *lower = valid ? g_utf8_casefold(valid, -1) : g_ascii_strdown(path, -1);
    GString *folded = g_string_sized_new(strlen(lower));
    for (const char *at = lower; *at; at = g_utf8_next_char(at)) {
        if (*at == '/')
            end_name(folded);
        if (g_ascii_isprint(*at))
            g_string_append_c(folded, *at);
        else if (g_unichar_type(g_utf8_get_char(at)) != G_UNICODE_FORMAT)
            g_string_append_unichar(folded, g_utf8_get_char(at));
    }
    end_name(folded);
    return g_string_free(folded, FALSE);
}

bool fp_key_in_git(const char *key)
{
    if (fp_key_tree(key) == FP_TREE_GIT)
        return true;
    if (g_str_is_ascii(key) && !strcasestr(key, "git"))
        return false;
    g_autofree char *folded = fp_fold_path(key);
    g_autofree char *closed = g_strconcat(folded, "/", NULL);
    return strstr(closed, "/.git/") || strstr(closed, "/git~1/");
}

bool fp_key_is_git_object(const char *key)
{
    const char *name = fp_key_name(key);
    bool packed = g_str_has_prefix(name, "pack-");
    if (!packed && strspn(name, "0123456789abcdef") < 38)
        return false;
    return fp_glob_match(packed ? "**/objects/pack/*" : "**/objects/?\?/*", key) &&
           fp_key_in_git(key);
}

bool fp_key_is_git_index(const char *key)
{
    return g_str_equal(fp_key_name(key), "index") && fp_key_in_git(key);
}
