#include "skills/markdown.h"

#include <cmark.h>
#include <stdbool.h>

enum {
    MOST_INSTALL_LINES = 100,
    LONGEST_INSTALL_LINE = 1000,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cmark_node, cmark_node_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cmark_iter, cmark_iter_free)

static const struct {
    const char *heading, *field;
} sections[] = {
    { "description", "description" },  { "system prompt", "prompt" },
    { "instructions", "prompt" },      { "tools", "tools" },
    { "allowed tools", "tools" },      { "requirements", "requirements" },
    { "environment", "requirements" },
};

typedef struct {
    char **lines;
    int line_count;
    json_t *fields;
    GString *prompt;
} page;

static bool is(cmark_node *node, cmark_node_type type)
{
    return cmark_node_get_type(node) == type;
}

/* Without its markup, and with single spaces. */
static char *plain_text(cmark_node *node)
{
    GString *text = g_string_new(NULL);
    g_autoptr(cmark_iter) walk = cmark_iter_new(node);
    while (cmark_iter_next(walk) != CMARK_EVENT_DONE) {
        cmark_node *part = cmark_iter_get_node(walk);
        const char *literal = is(part, CMARK_NODE_SOFTBREAK) ? " " : cmark_node_get_literal(part);
        for (const char *at = literal; at && *at; at = g_utf8_next_char(at))
            if (!g_unichar_isspace(g_utf8_get_char(at)))
                g_string_append_unichar(text, g_utf8_get_char(at));
            else if (text->len && text->str[text->len - 1] != ' ')
                g_string_append_c(text, ' ');
    }
    return g_strchomp(g_string_free(text, FALSE));
}

/* From line `first` up to `end`, as written. */
static char *source_text(const page *in, int first, int end)
{
    GString *text = g_string_new(NULL);
    for (int line = first; line < MIN(end, in->line_count + 1); line++)
        g_string_append_printf(text, "%s\n", in->lines[line - 1]);
    return g_strstrip(g_string_free(text, FALSE));
}

/* Its first line as written, because the stars of Bash(a *, b *) and a==1.* are no emphasis. */
static char *item_text(const page *in, cmark_node *item)
{
    cmark_node *paragraph = cmark_node_first_child(item);
    if (!is(paragraph, CMARK_NODE_PARAGRAPH))
        return g_strdup("");
    const char *line = in->lines[cmark_node_get_start_line(paragraph) - 1];
    GString *text =
        g_string_new(line + strnlen(line, (size_t)cmark_node_get_start_column(paragraph) - 1));
    if (g_str_has_prefix(text->str, "**")) {
        const char *closing = g_strrstr(text->str, ")**");
        if (closing)
            g_string_erase(text, closing + 1 - text->str, 2);
        g_string_replace(text, "**", "", closing ? 1 : 2);
    }
    char *kept = text->str;
    for (const char *at = text->str; *at; at++)
        if (*at != '`' && !(*at == '\\' && at[1] == '_'))
            *kept++ = *at;
    *kept = '\0';
    return g_strstrip(g_string_free(text, FALSE));
}

static void cut_purpose(char *item)
{
    static const char *const marks[] = { ": ", ":\t", " - ", " \u2013 ", "\u2014" };
    int depth = 0;
    for (char *at = item; *at; at++) {
        for (size_t i = 0; depth == 0 && i < G_N_ELEMENTS(marks); i++)
            if (g_str_equal(at, ":") || strncmp(at, marks[i], strlen(marks[i])) == 0) {
                *at = '\0';
                return;
            }
        depth += (*at == '(') - (*at == ')');
    }
}

static void read_list(const page *in, cmark_node *list, json_t *items, bool names_tools, int depth)
{
    for (cmark_node *item = cmark_node_first_child(list); item; item = cmark_node_next(item)) {
        g_autofree char *text = item_text(in, item);
        cmark_node *inner = cmark_node_last_child(item);
        if (!names_tools && depth == 0 && is(inner, CMARK_NODE_LIST)) {
            read_list(in, inner, items, false, 1);
            if (g_str_has_suffix(text, ":"))
                continue;
        }
        if (names_tools)
            cut_purpose(text);
        if (*g_strchomp(text))
            json_array_append_new(items, json_string(text));
    }
}

static void read_section(const page *in, const char *field, cmark_node *first, cmark_node *end)
{
    if (g_str_equal(field, "tools") || g_str_equal(field, "requirements")) {
        if (!json_object_get(in->fields, field))
            json_object_set_new(in->fields, field, json_array());
        for (cmark_node *node = first; node != end; node = cmark_node_next(node))
            if (is(node, CMARK_NODE_LIST))
                read_list(in, node, json_object_get(in->fields, field), *field == 't', 0);
        return;
    }
    cmark_node *last =
        end ? cmark_node_previous(end) : cmark_node_last_child(cmark_node_parent(first));
    end = is(last, CMARK_NODE_THEMATIC_BREAK) ? last : end;
    g_autofree char *text = first == end
                                ? g_strdup("")
                                : source_text(in, cmark_node_get_start_line(first),
                                              end ? cmark_node_get_start_line(end) : G_MAXINT);
    if (*text && g_str_equal(field, "prompt"))
        g_string_append_printf(in->prompt, "%s%s", in->prompt->len ? "\n\n" : "", text);
    else if (*text && !json_object_get(in->fields, field))
        json_object_set_new(in->fields, field, json_string(text));
}

static const char *field_under(cmark_node *heading)
{
    g_autofree char *text = plain_text(heading);
    g_strchomp(g_strdelimit(text, ":", ' '));
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (g_ascii_strcasecmp(text, sections[i].heading) == 0)
            return sections[i].field;
    return NULL;
}

static int level_of(cmark_node *node)
{
    return is(node, CMARK_NODE_HEADING) ? cmark_node_get_heading_level(node) : G_MAXINT;
}

/* Returns what follows all that the heading governs. */
static cmark_node *read_heading(const page *in, cmark_node *heading)
{
    cmark_node *first = cmark_node_next(heading), *end = first;
    if (level_of(heading) == 1 && !json_object_get(in->fields, "name")) {
        g_autofree char *title = plain_text(heading);
        json_object_set_new(in->fields, "name", json_string(title));
        return first;
    }
    while (end && level_of(end) > MAX(level_of(heading), 2))
        end = cmark_node_next(end);
    const char *field = field_under(heading);
    if (field)
        read_section(in, field, first, end);
    return end;
}

/* ##Tools is no heading to CommonMark, and a skill that lost that section would get every tool. */
static cmark_node *parse(char **lines)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *lines; lines++) {
        bool lacks_space = g_str_has_prefix(*lines, "##") && g_ascii_isalpha((*lines)[2]);
        g_string_append_printf(text, "%s%s\n", lacks_space ? "## " : "",
                               *lines + (lacks_space ? 2 : 0));
    }
    return cmark_parse_document(text->str, text->len, CMARK_OPT_DEFAULT);
}

json_t *fp_markdown_read(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) prompt = g_string_new(NULL);
    page in = { lines, (int)g_strv_length(lines), json_object(), prompt };
    g_autoptr(cmark_node) document = parse(lines);
    cmark_node *opening = NULL;
    for (cmark_node *node = cmark_node_first_child(document); node;) {
        if (!opening && is(node, CMARK_NODE_PARAGRAPH) && json_object_get(in.fields, "name"))
            opening = node;
        node = is(node, CMARK_NODE_HEADING) ? read_heading(&in, node) : cmark_node_next(node);
    }
    if (opening && !json_object_get(in.fields, "description")) {
        g_autofree char *paragraph = source_text(&in, cmark_node_get_start_line(opening),
                                                 cmark_node_get_end_line(opening) + 1);
        json_object_set_new(in.fields, "description", json_string(paragraph));
    }
    if (prompt->len)
        json_object_set_new(in.fields, "prompt", json_string(prompt->str));
    return in.fields;
}

static const GRegex *install_pattern(void)
{
    static GRegex *pattern;
    if (g_once_init_enter(&pattern))
        g_once_init_leave(
            &pattern,
            g_regex_new(
                "(?:^|`)[ \\t]{0,16}(?:[$!%] ?)?((?:(?:uv pip|python3? -m pip|pip3?) install|"
                "uv add|npm (?:install|i)) (?:\\\\\\n|(?! #)[^`\\n])++)",
                G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL));
    return pattern;
}

GStrv fp_markdown_install_lines(const char *text)
{
    g_autoptr(json_t) found = json_array();
    g_autoptr(json_t) seen = json_object();
    g_autoptr(GMatchInfo) match = NULL;
    if (strstr(text, "install ") || strstr(text, "uv add ") || strstr(text, "npm i "))
        g_regex_match(install_pattern(), text, 0, &match);
    for (; match && g_match_info_matches(match) && json_array_size(found) < MOST_INSTALL_LINES;
         g_match_info_next(match, NULL)) {
        g_autofree char *written = g_match_info_fetch(match, 1);
        g_auto(GStrv) parts = g_strsplit(written, "\\\n", -1);
        for (char **part = parts; *part; part++)
            g_strstrip(*part);
        g_autofree char *line = g_strjoinv(" ", parts);
        if (strlen(written) < LONGEST_INSTALL_LINE && !json_object_get(seen, line) &&
            json_object_set_new(seen, line, json_true()) == 0)
            json_array_append_new(found, json_string(line));
    }
    return fp_json_strv(found);
}
