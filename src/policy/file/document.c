#include "policy/file/document.h"

#include <string.h>

#include "base/text.h"

enum {
    MAX_DEPTH = 8,
    MAX_ALIASES = 64 /* anchors count too: libyaml searches them one by one */
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

typedef struct {
    int documents, depth, aliases;
} counts;

int fp_node_line(const yaml_node_t *node)
{
    return (int)node->start_mark.line + 1;
}

const char *fp_node_text(const yaml_node_t *node)
{
    static const char *const nulls[] = { "~", "null", "Null", "NULL", NULL };
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    bool is_null =
        node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && g_strv_contains(nulls, text);
    return is_null || !text[strspn(text, " ")] ? NULL : text;
}

static void start(yaml_parser_t *parser, const char *text)
{
    if (!yaml_parser_initialize(parser))
        g_error("out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
}

static int fail_syntax(const yaml_parser_t *parser, const char *text, fp_error *err)
{
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
            line += text[i] == '\n';
        return fp_fail(err, FP_INVALID_ARGS, "line %zu: %s; save the file as UTF-8 text", line,
                       parser->problem);
    }
    const char *fix = "check the indentation, and put each rule in quotes";
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        fix = "indent with spaces, not tabs";
    return fp_fail(err, FP_INVALID_ARGS, "line %zu: %s; %s", line,
                   parser->problem ? parser->problem : "not YAML", fix);
}

/* A rule with one of these, as a word processor writes them, would load and never match. */
static bool has_lookalike(const char *text)
{
    static const char *const lookalikes[] = { "\u2018", "\u2019", "\u201c", "\u201d", "\u201e",
                                              "\u2013", "\u2014", "\u00a0", "\u202f", "\u3000" };
    for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++)
        if (strstr(text, lookalikes[i]))
            return true;
    return false;
}

static const char *fault_of_scalar(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    if (event->start_mark.line != event->end_mark.line)
        return "a value runs on into the next line; check the indentation and the commas";
    g_autofree char *printable = fp_printable(text);
    if (strlen(printable) != event->data.scalar.length || !g_str_equal(printable, text))
        return "a value holds a control or invisible character; remove it";
    if (has_lookalike(text))
        return "a value holds a typographic quote, dash or space; type the plain one";
    return NULL;
}

static const char *fault_of(const yaml_event_t *event, counts *seen)
{
    const yaml_char_t *anchor = NULL, *tag = NULL;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        return ++seen->documents > 1 ? "a second document starts; remove the ---" : NULL;
    case YAML_ALIAS_EVENT:
        anchor = event->data.alias.anchor;
        break;
    case YAML_SCALAR_EVENT:
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
        seen->depth++;
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
        seen->depth++;
        break;
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        seen->depth--;
        break;
    default:
        break;
    }
    if (tag)
        return "a value that starts with ! is a YAML tag; put it in quotes";
    if (seen->depth > MAX_DEPTH)
        return "lists and mappings are nested too deeply; no setting needs more than 3 levels";
    if (anchor && ++seen->aliases > MAX_ALIASES)
        return "there are more than 64 anchors and aliases; write the values out";
    return event->type == YAML_SCALAR_EVENT ? fault_of_scalar(event) : NULL;
}

static int check_events(const char *text, fp_error *err)
{
    g_auto(yaml_parser_t) parser = { 0 };
    start(&parser, text);
    for (counts seen = { 0 };;) {
        g_auto(yaml_event_t) event = { 0 };
        if (!yaml_parser_parse(&parser, &event))
            return fail_syntax(&parser, text, err);
        const char *fault = fault_of(&event, &seen);
        if (fault)
            return fp_fail(err, FP_INVALID_ARGS, "line %zu: %s", event.start_mark.line + 1, fault);
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
    }
}

int fp_document_parse(const char *text, yaml_document_t *document, fp_error *err)
{
    if (check_events(text, err) < 0)
        return -1;
    g_auto(yaml_parser_t) parser = { 0 };
    start(&parser, text);
    return yaml_parser_load(&parser, document) ? 0 : fail_syntax(&parser, text, err);
}
