#include "packages/syntax.h"

enum {
    LONGEST_LINE = 64 << 10, /* a release may have hundreds of files, each with its hash */
    LONGEST_SPEC = 512,
    MOST_CLAUSES_BYTES = 1024,
};

#define NAME "[A-Za-z0-9][A-Za-z0-9._-]*+"
#define CLAUSE " *+(?:===?|[~!<>]=|[<>]) *+[0-9v][A-Za-z0-9.*+!_-]*+ *+"
#define CLAUSES CLAUSE "(?:," CLAUSE ")*+,?"
/* To pip a word that starts with a dash is an option, even between quotes. */
#define MARKER "(?!.*[ ;]-);[A-Za-z0-9_.,'\"<>=!~()* -]++"
#define NOT_A_FILE \
    "(?!(?i:[^ ;\\[]*\\.(?:whl|zip|tar|t[gbxl]z|gz|bz2|xz|lz|lzma|zst))(?:[ ;\\[]|$))"
#define NPM_NAME "(?:@" NAME "/)?" NAME

bool fp_text_matches(GRegex **compiled, const char *pattern, const char *text, GMatchInfo **match)
{
    if (g_once_init_enter(compiled))
        g_once_init_leave(compiled,
                          g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL));
    return g_regex_match(*compiled, text, 0, match);
}

static int check_count(size_t count, fp_error *err)
{
    return count <= FP_MOST_PACKAGES
               ? 0
               : fp_fail(err, FP_TOO_LARGE, "a skill may need %d packages at most",
                         FP_MOST_PACKAGES);
}

static bool is_python_spec(const char *spec)
{
    static GRegex *compiled;
    return strlen(spec) <= LONGEST_SPEC &&
           fp_text_matches(&compiled,
                           "^" NOT_A_FILE NAME " *+(?:\\[ *+" NAME "(?: *+, *+" NAME ")*+ *+\\])?"
                           " *+(?:" CLAUSES "|\\(" CLAUSES "\\))? *+(?:" MARKER ")?$",
                           spec, NULL);
}

static bool is_hash(const char *word)
{
    return g_str_has_prefix(word, "sha256:") && strlen(word) == 71 &&
           strspn(word + 7, "0123456789abcdef") == 64;
}

int fp_require_python(fp_requirements *requirements, const char *line, fp_error *err)
{
    g_autofree char *spaced = g_strdelimit(g_strdup(line), "\t", ' ');
    g_auto(GStrv) parts = g_strsplit(spaced, " --hash=", -1);
    bool is_fine = *parts && strlen(line) <= LONGEST_LINE && is_python_spec(g_strstrip(*parts));
    for (char **hash = parts + 1; is_fine && *hash; hash++)
        is_fine = is_hash(g_strstrip(*hash));
    if (!is_fine)
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.200s' is not a package of the index; give a name and versions, with no "
                       "option, URL or path",
                       line);
    g_autofree char *clean = g_strjoinv(" --hash=", parts);
    json_array_append_new(requirements->python, json_string(clean));
    return check_count(json_array_size(requirements->python), err);
}

static bool is_npm_name(const char *name)
{
    static GRegex *compiled;
    return strlen(name) <= LONGEST_SPEC && fp_text_matches(&compiled, "^" NPM_NAME "$", name, NULL);
}

static bool is_npm_range(const char *range)
{
    static GRegex *compiled;
    return range && strlen(range) <= LONGEST_SPEC &&
           fp_text_matches(&compiled, "^(?! *[.-])" NOT_A_FILE "[A-Za-z0-9 .*^~<>=|+-]*$", range,
                           NULL);
}

static bool is_any(const char *range)
{
    return !range || !*range || g_str_equal(range, "*") || g_str_equal(range, "latest");
}

int fp_require_npm(fp_requirements *requirements, const char *name, const char *range,
                   fp_error *err)
{
    const char *before = json_string_value(json_object_get(requirements->npm, name));
    g_autofree char *both = is_any(before) || !range || g_str_equal(before, range) ? g_strdup(range)
                            : is_any(range) ? g_strdup(before)
                                            : g_strconcat(before, " ", range, NULL);
    if (!is_npm_name(name) || !is_npm_range(range) || !is_npm_range(both))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.100s@%.100s' is not a package of the registry; give a name and a range, "
                       "with no alias, URL or path",
                       name, range ? range : "");
    json_object_set_new(requirements->npm, name, json_string(*both ? both : "*"));
    return check_count(json_object_size(requirements->npm), err);
}

int fp_require_npm_spec(fp_requirements *requirements, const char *spec, fp_error *err)
{
    const char *at = strchrnul(spec + (*spec == '@'), '@');
    g_autofree char *name = g_strndup(spec, at - spec);
    return fp_require_npm(requirements, name, *at ? at + 1 : "*", err);
}

static bool is_pinned(const char *path, const json_t *package)
{
    static GRegex *place, *exact, *hashed;
    const char *version = json_string_value(json_object_get(package, "version"));
    const char *integrity = json_string_value(json_object_get(package, "integrity"));
    bool is_bundled = json_is_true(json_object_get(package, "inBundle")) &&
                      strstr(path, "/node_modules/"); /* so its parent's hash covers it */
    return strlen(path) <= LONGEST_SPEC &&
           fp_text_matches(&place, "^node_modules/" NPM_NAME "(?:/node_modules/" NPM_NAME ")*+$",
                           path, NULL) &&
           is_npm_range(version) && fp_text_matches(&exact, "^\\d+\\.\\d+\\.\\d", version, NULL) &&
           !json_object_get(package, "resolved") && !json_object_get(package, "link") &&
           (is_bundled ||
            (integrity && fp_text_matches(&hashed, "^sha\\d+-[A-Za-z0-9+/]{27}", integrity, NULL)));
}

int fp_require_npm_lock(fp_requirements *requirements, json_t *packages, fp_error *err)
{
    const char *path;
    json_t *package;
    g_autoptr(json_t) kept = json_object();
    json_object_foreach (packages, path, package) {
        if (*path && !is_pinned(path, package))
            return fp_fail(err, FP_INVALID_ARGS,
                           "%.200s is not a release of the registry with a hash, so it cannot be "
                           "locked",
                           path);
        if (*path)
            json_object_set(kept, path, package);
    }
    json_decref(requirements->npm_lock);
    requirements->npm_lock = json_incref(kept);
    return check_count(json_object_size(kept), err);
}

int fp_require_version(GString *version, const char *clauses, fp_error *err)
{
    static GRegex *compiled;
    g_auto(GStrv) each = g_strsplit(clauses, ",", -1);
    for (char **clause = each; *clause; clause++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!fp_text_matches(&compiled,
                             "^ *+([=~!<>]=|[<>]) *+(\\d{1,4}(?:\\.\\d{1,4}){0,2})(?:\\.\\*)? *$",
                             *clause, &match))
            return fp_fail(err, FP_INVALID_ARGS, "'%.80s' is no version; write one like >=3.10",
                           clauses);
        g_autofree char *plain = g_match_info_expand_references(match, ",\\1\\2,", NULL);
        g_autofree char *so_far = g_strconcat(",", version->str, ",", NULL);
        if (!strstr(so_far, plain))
            g_string_append_printf(version, "%s%.*s", version->len ? "," : "",
                                   (int)strlen(plain) - 2, plain + 1);
        if (version->len > MOST_CLAUSES_BYTES)
            return fp_fail(err, FP_TOO_LARGE, "too many versions are named; name one range");
    }
    return 0;
}

static void cut_comment(char *line)
{
    char *mark = strchr(line, '#');
    while (mark && mark > line && !g_ascii_isspace(mark[-1]))
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
}

int fp_require_python_file(fp_requirements *requirements, const char *text, fp_error *err)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) whole = g_string_new(NULL);
    for (size_t i = 0; lines[i]; i++) {
        cut_comment(lines[i]);
        g_string_append(whole, g_strstrip(lines[i]));
        bool goes_on = whole->len && whole->str[whole->len - 1] == '\\';
        if (goes_on)
            whole->str[whole->len - 1] = ' ';
        if (goes_on && lines[i + 1])
            continue;
        if (whole->len && fp_require_python(requirements, whole->str, err) < 0)
            return fp_fail_prefix(err, "line %zu", i + 1);
        g_string_truncate(whole, 0);
    }
    return 0;
}
