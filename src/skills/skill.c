#include "skills/skill.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/path.h"
#include "skills/front_matter.h"
#include "skills/markdown.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LONGEST_NAME = 256,
    MOST_ENTRIES = 500,
    LINES_BEFORE_STRAY_FRONT_MATTER = 12,
};

void fp_skill_free(fp_skill *skill)
{
    if (!skill)
        return;
    g_free(skill->name);
    g_free(skill->description);
    g_free(skill->prompt);
    g_strfreev(skill->tools);
    g_strfreev(skill->disallowed_tools);
    g_strfreev(skill->requirements);
    g_strfreev(skill->install_lines);
    g_strfreev(skill->warnings);
    g_free(skill->text);
    g_free(skill->path);
    g_free(skill->folder);
    g_free(skill);
}

static char *with_plain_line_ends(const char *text, const char *end, int *lines)
{
    GString *plain = g_string_sized_new((size_t)(end - text));
    for (*lines = 1; text < end; text++) {
        text += *text == '\r' && text + 1 < end && text[1] == '\n';
        *lines += *text == '\r' || *text == '\n';
        g_string_append_c(plain, *text == '\r' ? '\n' : *text);
    }
    return g_string_free(plain, FALSE);
}

static char *decode(const char *text, size_t size, fp_error *err)
{
    bool is_wide = size >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2));
    gsize converted_size;
    g_autofree char *converted =
        is_wide ? g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &converted_size, NULL)
                : NULL;
    if (converted) {
        text = converted;
        size = converted_size;
    }
    size_t mark = size >= 3 && !memcmp(text, BYTE_ORDER_MARK, 3) ? 3 : 0;
    const char *end;
    int lines;
    bool is_text = g_utf8_validate_len(text + mark, size - mark, &end);
    g_autofree char *plain = with_plain_line_ends(text + mark, end, &lines);
    if (is_text)
        return g_steal_pointer(&plain);
    fp_error_set(err, FP_INVALID_ARGS, "line %d: %s", lines,
                 *end ? "this is not UTF-8 text; save the file as UTF-8"
                      : "it holds a NUL byte; save the file as UTF-8 text");
    return NULL;
}

static bool is_blank(const char *line)
{
    return !line[strspn(line, " \t")];
}

static bool is_fence(const char *line)
{
    return strspn(line, "-") >= 3 && is_blank(line + strspn(line, "-"));
}

/* Read as plain Markdown, it would lose its list of tools, and so get them all. */
static int refuse_stray_front_matter(char **lines, size_t start, fp_error *err)
{
    for (size_t i = start; lines[i] && i < start + LINES_BEFORE_STRAY_FRONT_MATTER; i++) {
        const char *line = lines[i] + strspn(lines[i], " \t");
        const char *previous = i == start ? "---" : lines[i - 1] + strspn(lines[i - 1], " \t");
        if (g_str_has_prefix(line, "```"))
            break;
        if (fp_front_matter_starts_key(line) && is_fence(previous))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "line %zu: this looks like front matter; put it at the very top, between "
                "two lines of ---",
                i + 1);
    }
    return 0;
}

/* JSON null if there is none. `*body` gets the rest. */
static json_t *read_front_matter(const char *given, char **body, GStrvBuilder *warnings,
                                 fp_error *err)
{
    /* Text pasted from a web page has no-break spaces, which neither YAML nor Markdown takes. */
    g_auto(GStrv) words = g_strsplit(given, "\u00a0", -1);
    g_autofree char *text = g_strjoinv(" ", words);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    size_t start = 0;
    while (lines[start] && is_blank(lines[start]))
        start++;
    if (!lines[start] || !is_fence(lines[start])) {
        *body = g_strdup(text);
        return refuse_stray_front_matter(lines, start, err) < 0 ? NULL : json_null();
    }
    size_t end = start + 1;
    while (lines[end] && !is_fence(lines[end]) && !g_str_equal(lines[end], "..."))
        end++;
    if (!lines[end]) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "line %zu: the front matter is never closed; end it with a line of ---",
                     start + 1);
        return NULL;
    }
    *body = g_strjoinv("\n", lines + end + 1);
    g_autofree char **inner = g_memdup2(lines + start + 1, (end - start) * sizeof *inner);
    inner[end - start - 1] = NULL;
    return fp_front_matter_read(inner, (int)start + 2, warnings, err);
}

/* NULL if it is absent or blank. */
static char *text_of(const json_t *fields, const char *key)
{
    const char *given = json_string_value(json_object_get(fields, key));
    g_autofree char *text = given ? g_strstrip(g_strdup(given)) : NULL;
    return text && *text ? g_steal_pointer(&text) : NULL;
}

static const json_t *choose_tools(const json_t *fields, GStrvBuilder *warnings)
{
    const json_t *tools = json_object_get(fields, "tools");
    const json_t *allowed = json_object_get(fields, "allowedtools");
    if (tools && allowed)
        g_strv_builder_add(warnings, "it has both tools and allowed-tools; only tools counts");
    tools = tools ? tools : allowed;
    if (tools && json_array_size(tools) == 0)
        g_strv_builder_add(warnings, "its list of tools is empty, so it gets none");
    return tools;
}

/* "None" is no package's name. */
static GStrv without_none(const json_t *list)
{
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        if (g_ascii_strncasecmp(item, "none", 4) != 0 || !strchr(" .", item[4]))
            g_strv_builder_add(kept, item);
    }
    return g_strv_builder_end(kept);
}

static void fill(fp_skill *skill, const json_t *front, char *body, GStrvBuilder *warnings)
{
    g_autoptr(json_t) sections = fp_markdown_read(body);
    const json_t *fields = json_is_object(front) ? front : sections;
    const json_t *tools = choose_tools(fields, warnings);
    const json_t *requirements = json_object_get(fields, "requirements");
    skill->name = text_of(fields, "name");
    skill->description = text_of(fields, "description");
    skill->prompt = text_of(fields, "prompt");
    skill->tools = tools ? fp_json_strv(tools) : NULL;
    skill->disallowed_tools = fp_json_strv(json_object_get(fields, "disallowedtools"));
    skill->requirements =
        without_none(requirements ? requirements : json_object_get(sections, "requirements"));
    skill->install_lines = fp_markdown_install_lines(body);
    if (!skill->name)
        skill->name = text_of(sections, "name");
    if (!skill->prompt)
        skill->prompt = g_strdup(g_strstrip(body));
}

static int check(const fp_skill *skill, fp_error *err)
{
    if (!skill->text[strspn(skill->text, " \t\n")])
        return fp_fail(err, FP_INVALID_ARGS, "line 1: the file is empty; start it with `# NAME`");
    if (!skill->name)
        return fp_fail(
            err, FP_INVALID_ARGS,
            "line 1: the skill has no name; start with `# NAME`, or give `name:` in front "
            "matter");
    if (strlen(skill->name) > LONGEST_NAME)
        return fp_fail(err, FP_TOO_LARGE, "the name is over %d bytes; shorten it", LONGEST_NAME);
    if ((skill->tools && g_strv_length(skill->tools) > MOST_ENTRIES) ||
        MAX(g_strv_length(skill->disallowed_tools), g_strv_length(skill->requirements)) >
            MOST_ENTRIES)
        return fp_fail(err, FP_TOO_LARGE, "it lists over %d tools or requirements; list fewer",
                       MOST_ENTRIES);
    return 0;
}

fp_skill *fp_skill_parse(const char *text, size_t size, const char *fallback_name, fp_error *err)
{
    if (size > FP_SKILL_MAX_BYTES) {
        fp_error_set(err, FP_TOO_LARGE, "the skill is over 1MiB; move some of it to other files");
        return NULL;
    }
    g_autoptr(fp_skill) skill = g_new0(fp_skill, 1);
    g_autoptr(GStrvBuilder) warnings = g_strv_builder_new();
    g_autofree char *body = NULL;
    skill->text = decode(text, size, err);
    g_autoptr(json_t) front =
        skill->text ? read_front_matter(skill->text, &body, warnings, err) : NULL;
    if (!front)
        return NULL;
    fill(skill, front, body, warnings);
    if (!skill->name && fallback_name) {
        skill->name = g_utf8_make_valid(fallback_name, -1);
        g_strv_builder_add(warnings, "it has no name, so it is named after its file");
    }
    skill->warnings = g_strv_builder_end(warnings);
    return check(skill, err) < 0 ? NULL : g_steal_pointer(&skill);
}

static GString *read_file(const char *path, fp_error *err)
{
    struct stat st;
    /* Without O_NONBLOCK, a FIFO would hold this thread for ever. */
    fp_autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &st) == 0 && !S_ISREG(st.st_mode)) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "%s is not a regular file; name a skill's file or folder", path);
        return NULL;
    }
    GString *bytes = fd < 0 ? NULL : fp_read_all(fd, FP_SKILL_MAX_BYTES);
    if (!bytes && errno == EFBIG)
        fp_error_set(err, FP_TOO_LARGE, "%s is over 1MiB; move some of it to other files", path);
    else if (!bytes)
        fp_error_set_errno(err, "read the skill %s", path);
    return bytes;
}

/* Whoever wrote the skill may have made it a link to a secret, which would become its prompt. */
static bool leads_astray(const char *file, const char *real)
{
    g_autofree char *name = g_path_get_basename(file), *folder = g_path_get_dirname(file);
    g_autofree char *real_folder = realpath(folder, NULL);
    bool is_beside = real_folder && fp_path_within(real, real_folder);
    return !g_str_has_suffix(real, name) && !(is_beside && g_str_has_suffix(real, ".md"));
}

fp_skill *fp_skill_load(const char *path, fp_error *err)
{
    g_autofree char *file =
        g_build_filename(path, g_file_test(path, G_FILE_TEST_IS_DIR) ? FP_SKILL_FILE : NULL, NULL);
    g_autofree char *real = realpath(file, NULL);
    if (real && leads_astray(file, real)) {
        fp_error_set(err, FP_DENIED, "%.400s is a link to %.400s; if that is the skill, name it",
                     file, real);
        return NULL;
    }
    g_autoptr(GString) bytes = read_file(real ? real : file, err);
    if (!bytes)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(real ? real : file);
    g_autofree char *name = g_path_get_basename(real ? real : file);
    bool owns_folder = g_ascii_strcasecmp(name, FP_SKILL_FILE) == 0;
    g_autofree char *fallback =
        owns_folder ? g_path_get_basename(folder) : g_strndup(name, strcspn(name + 1, ".") + 1);
    fp_skill *skill = fp_skill_parse(bytes->str, bytes->len, fallback, err);
    if (!skill) {
        fp_error_prefix(err, "%s", file);
        return NULL;
    }
    skill->path = g_strdup(real ? real : file);
    skill->folder = owns_folder ? g_steal_pointer(&folder) : NULL;
    return skill;
}

json_t *fp_skill_describe(const fp_skill *skill)
{
    return json_pack("{ss ss? ss so so so so so so}", "name", skill->name, "description",
                     skill->description, "system_prompt", skill->prompt, "tools",
                     skill->tools ? fp_json_strings(skill->tools) : json_null(), "disallowed_tools",
                     fp_json_strings(skill->disallowed_tools), "requirements",
                     fp_json_strings(skill->requirements), "install_lines",
                     fp_json_strings(skill->install_lines), "folder", fp_json_bytes(skill->folder),
                     "warnings", fp_json_strings(skill->warnings));
}
