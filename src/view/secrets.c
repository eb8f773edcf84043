#include "view/secrets.h"

#include <string.h>

#include "base/files.h"
#include "git/ignore.h"

struct fp_secret_rules {
    fp_ignore *hide; /* NULL if there are none */
    GStrv show;
    bool is_git_dir;
};

static const char *const sample_words[] = { "example", "examples", "sample", "template", "tmpl",
                                            "tpl",     "dist",     "schema", NULL };

/* The files at the top of a virtualenv. */
static const char *const venv_files[] = { "pyvenv.cfg", "lib64",        ".gitignore",
                                          ".lock",      "CACHEDIR.TAG", NULL };

/* What other programs keep passwords and tokens in. */
static const char *const login_files[] = { ".envrc", ".dev.vars", ".git-credentials", ".netrc",
                                           ".npmrc", ".pgpass",   ".pypirc",          NULL };

static const char name_separators[] = "._-~# ";

/* Whether `name` is `stem`, or `stem` followed by a separator and anything. */
static bool is_variant_of(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return g_ascii_strncasecmp(name, stem, length) == 0 && strchr(name_separators, name[length]);
}

static bool is_sample(const char *name)
{
    const char *word = name + strlen(name);
    while (word > name && !strchr(name_separators, word[-1]))
        word--;
    return g_strv_contains(sample_words, word);
}

/* Emacs saves to `#.env#`; vim and nano put a dot in front of the name. */
static bool is_dot_file(const char *name, const char *stem)
{
    const char *bare = name + strspn(name, "#.");
    return bare > name && is_variant_of(bare - 1, stem) && !is_sample(name);
}

bool fp_is_dotenv_name(const char *name)
{
    return is_dot_file(name, ".env");
}

/* As in `prod.env` or an editor's copy of that, but not `example.env`. */
static bool has_dotenv_suffix(const char *name)
{
    static const char *const endings[] = { "",      "~",    "#",     ".swp", ".swo",
                                           ".save", ".bak", ".orig", NULL };
    const char *suffix = g_strrstr(name, ".env");
    if (!suffix || !g_strv_contains(endings, suffix + strlen(".env")))
        return false;
    g_autofree char *stem = g_strndup(name, (size_t)(suffix - name));
    return !is_sample(stem);
}

static bool is_login_file(const char *name)
{
    for (const char *const *known = login_files; strchr("#.", *name) && *known; known++)
        if (is_dot_file(name, *known))
            return true;
    return false;
}

fp_secret_rules *fp_secret_rules_new(char **hide, char **show, bool is_git_dir)
{
    fp_secret_rules *rules = g_new0(fp_secret_rules, 1);
    rules->is_git_dir = is_git_dir;
    rules->hide = hide && *hide ? fp_ignore_new() : NULL;
    for (; hide && *hide; hide++) {
        /* On a command line, `./x` is x at the top and `#x` is no comment. */
        g_autofree char *pattern =
            g_strconcat(**hide == '#' ? "\\" : "", *hide + g_str_has_prefix(*hide, "./"), NULL);
        fp_ignore_add(rules->hide, pattern);
    }
    rules->show = g_new0(char *, (show ? g_strv_length(show) : 0) + 1);
    for (size_t i = 0; show && show[i]; i++) {
        g_autofree char *rooted = g_canonicalize_filename(show[i], "/");
        rules->show[i] = g_strdup(rooted + 1);
    }
    return rules;
}

void fp_secret_rules_free(fp_secret_rules *rules)
{
    g_clear_pointer(&rules->hide, fp_ignore_free);
    g_strfreev(rules->show);
    g_free(rules);
}

/* A folder on the way to a shown path stays, so that the path can be reached. */
static bool is_shown(const fp_secret_rules *rules, const char *path, bool is_folder)
{
    for (char **shown = rules->show; *shown; shown++)
        if (!**shown || fp_path_within(path, *shown) || (is_folder && fp_path_within(*shown, path)))
            return true;
    return false;
}

static bool is_excluded(const fp_secret_rules *rules, const char *path, bool is_folder)
{
    if (!rules->hide)
        return false;
    return *rules->show ? fp_ignore_covers(rules->hide, path, is_folder)
                        : fp_ignore_judge(rules->hide, path, is_folder) == FP_IGNORE_EXCLUDED;
}

/* Where a branch named `fix/prod.env` is a file. */
static bool is_among_refs(const fp_secret_rules *rules, const char *path)
{
    return strstr(path, "refs/") &&
           (rules->is_git_dir || strstr(path, ".git/") || strstr(path, ".bare/"));
}

/* Whether `path` lies among a repository's own files, where no name is a user's branch or hook. */
static bool is_repository_file(const fp_secret_rules *rules, const char *path)
{
    g_autofree char *rooted = g_strconcat(rules->is_git_dir ? "/.git/" : "/", path, NULL);
    const char *git = strstr(rooted, ".git/");
    const char *inside = git ? git : strstr(rooted, "/.bare/");
    if (!inside)
        return false;
    /* A submodule's folder can have any name, so there only the content can tell. */
    return strstr(inside, "/modules/") || !(strstr(inside, "/refs/") || strstr(inside, "/hooks/"));
}

static bool is_in_dotenv_folder(const char *path, const char *name)
{
    size_t length = (size_t)(name - path), folder = strlen(".env/");
    return length >= folder && strncmp(name - folder, ".env/", folder) == 0 &&
           (length == folder || path[length - folder - 1] == '/') &&
           !g_strv_contains(venv_files, name) && !is_sample(name);
}

fp_secrecy fp_secret_judge(const fp_secret_rules *rules, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (is_shown(rules, path, is_folder))
        return FP_SECRET_NO;
    if (is_excluded(rules, path, is_folder))
        return FP_SECRET_YES;
    if (is_folder)
        return FP_SECRET_NO;
    if (fp_is_dotenv_name(name) || is_in_dotenv_folder(path, name) || is_login_file(name) ||
        (has_dotenv_suffix(name) && !is_among_refs(rules, path)))
        return FP_SECRET_UNLESS_TRACKED;
    if ((is_variant_of(name, "config") || g_str_has_suffix(name, "config")) &&
        is_repository_file(rules, path))
        return FP_SECRET_IN_PART;
    if (g_str_has_suffix(name, "credentials") && !strstr(path, "refs/") &&
        is_repository_file(rules, path))
        return FP_SECRET_YES;
    return FP_SECRET_NO;
}
