#include "environments/prose.h"

/* Lists name these as programs to have. The index may have anything under the same name. */
static bool is_program(const char *name)
{
    static const char *const names[] = { "bash", "curl", "docker",  "ffmpeg", "gcc",
                                         "gh",   "git",  "jq",      "linux",  "macos",
                                         "make", "npm",  "npx",     "pandoc", "pip",
                                         "uv",   "wget", "windows", NULL };
    g_autofree char *word = g_ascii_strdown(name, (gssize)strcspn(name, " <>="));
    return g_strv_contains(names, word);
}

/* As GITHUB_TOKEN is, under the heading Environment. */
static bool is_variable(const char *item)
{
    static GRegex *compiled;
    return fp_text_matches(&compiled, "^[A-Z][A-Z0-9]*+_[A-Z0-9_]++$", item, NULL);
}

static int require_runtime(fp_requirements *requirements, const GMatchInfo *match, fp_error *err)
{
    g_autofree char *runtime = g_match_info_fetch(match, 1), *rest = g_match_info_fetch(match, 2);
    bool is_python = g_ascii_tolower(*runtime) == 'p';
    GString *version = is_python ? requirements->python_version : requirements->node_version;
    static GRegex *compiled;
    g_autoptr(GMatchInfo) parts = NULL;
    if (*rest && strchr("<>=~!", *rest)) {
        rest[strspn(rest, "<>=~!0123456789.,* ")] = '\0';
        return fp_require_version(version, rest, err);
    }
    if (!fp_text_matches(&compiled, "^v?(\\d+(?:\\.\\d+){0,2})(?:\\.x)?( *\\+| or | and )?", rest,
                         &parts))
        return is_python ? fp_require_version(version, ">=3", err) : 0;
    g_autofree char *number = g_match_info_fetch(parts, 1);
    bool is_exact = is_python && g_match_info_get_match_count(parts) < 3;
    g_autofree char *clause = g_strconcat(is_exact ? "==" : ">=", number, NULL);
    return fp_require_version(version, clause, err);
}

/* "requests: for HTTP" has a package before its remark, and "Access: an API key" has none. */
static char *without_remark(const char *item)
{
    static GRegex *compiled;
    g_autoptr(GMatchInfo) match = NULL;
    bool has_one = fp_text_matches(&compiled,
                                   "^([a-z0-9@][^ ]*?|[^ ]+ ?[<>=~]=? ?\\d[^ ]*?)"
                                   "(?:: | - | – | — | # | \\([a-z])",
                                   item, &match);
    return has_one ? g_match_info_fetch(match, 1) : g_strdup(item);
}

static bool asks_for_more(const char *item)
{
    static GRegex *compiled;
    return fp_text_matches(&compiled, "^(?:[-./~]|[a-z+]+://|[^ ]+ ?@ ?\\S+[:/]|[^ ]+ --?[a-z])",
                           item, NULL);
}

int fp_require_listed(fp_requirements *requirements, const char *item, fp_error *err)
{
    static GRegex *compiled;
    g_autoptr(GMatchInfo) match = NULL;
    if (fp_text_matches(&compiled,
                        "(?i)^(python|node(?:\\.?js)?+)(?![a-z]|[\\d.]*+[a-wyz_-]):? *(.*)", item,
                        &match))
        return require_runtime(requirements, match, err) < 0 ? -1 : 1;
    if (fp_require_suggested(requirements, item))
        return 1;
    bool is_npm = g_str_has_prefix(item, "npm:");
    const char *start = is_npm ? item + 4 + strspn(item + 4, " ") : item;
    g_autofree char *spec = without_remark(start);
    if (is_npm || *item == '@')
        return fp_require_npm_spec(requirements, spec, err) < 0 ? -1 : 1;
    if (is_program(spec) || is_variable(spec))
        return 0;
    if (fp_require_python(requirements, spec, err) == 0)
        return 1;
    return asks_for_more(item) || err->code == FP_TOO_LARGE ? -1 : 0;
}

static bool changes_nothing_here(const char *option)
{
    static const char *const options[] = {
        "-U", "--upgrade", "-q",     "--quiet", "--user",     "--system", "--break-system-packages",
        "-g", "--global",  "--save", "-D",      "--save-dev", NULL
    };
    return g_strv_contains(options, option);
}

static bool require_words(fp_requirements *requirements, char **words, bool is_npm)
{
    fp_error ignored;
    size_t count = 0;
    for (; *words; words++) {
        if (changes_nothing_here(*words))
            continue;
        if ((is_npm ? fp_require_npm_spec : fp_require_python)(requirements, *words, &ignored) < 0)
            return false;
        count++;
    }
    return count > 0;
}

bool fp_require_suggested(fp_requirements *requirements, const char *line)
{
    static GRegex *compiled;
    g_autoptr(GMatchInfo) match = NULL;
    if (!fp_text_matches(&compiled,
                         "^(?:(?:uv +|python[\\d.]* +-m +)?pip[\\d.]* +install|uv +add|"
                         "(npm +(?:install|i|add)|(?:pnpm|yarn) +add)) +(.*)",
                         line, &match))
        return false;
    g_autofree char *npm = g_match_info_fetch(match, 1), *rest = g_match_info_fetch(match, 2);
    g_auto(GStrv) words = NULL;
    g_autoptr(fp_requirements) trial = fp_requirements_new();
    return g_shell_parse_argv(rest, NULL, &words, NULL) && require_words(trial, words, *npm) &&
           require_words(requirements, words, *npm);
}
