#include "dockerfile/parse.h"

#include <string.h>

#include "base/bom.h"
#include "base/json.h"

#define BLANKS " \t"

typedef struct {
    char **lines;
    unsigned next;
    char escape;
} reader;

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

GStrv fp_dockerfile_split(const char *text, char escape)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (const char *at; *(at = text = skip_blanks(text)); text = at) {
        for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
            if (*at == escape && quote != '\'' && at[1])
                at++;
            else if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
        }
        g_autofree char *word = g_strndup(text, (size_t)(at - text));
        g_strv_builder_add(words, word);
    }
    return g_strv_builder_end(words);
}

/* What follows `<<` or `2<<`, or NULL. */
static const char *after_operator(const char *word)
{
    word += strspn(word, "0123456789");
    return g_str_has_prefix(word, "<<") && !strchr(word + 2, '<') ? word + 2 : NULL;
}

bool fp_dockerfile_begins_document(const char *word)
{
    const char *rest = after_operator(word);
    return rest && rest[*rest == '-'];
}

static int read_document(reader *from, const char *marker, bool strips_tabs, GArray *documents,
                         fp_error *err)
{
    g_autofree char *bare = g_strndup(marker, strcspn(marker, ";&|>)"));
    g_autofree char *name = g_shell_unquote(bare, NULL);
    g_autoptr(GString) body = g_string_new(NULL), written = g_string_new(NULL);
    for (const char *line; name && (line = from->lines[from->next]);) {
        from->next++;
        g_string_append_c(g_string_append(written, line), '\n');
        line += strips_tabs ? strspn(line, "\t") : 0;
        if (g_str_equal(line, name)) {
            fp_here_document document = { g_strdup(name), g_strdup(body->str),
                                          g_strdup(written->str), strpbrk(bare, "'\"\\") != NULL };
            g_array_append_val(documents, document);
            return 0;
        }
        g_string_append_c(g_string_append(body, line), '\n');
    }
    return fp_fail(err, FP_INVALID_ARGS, "the here-document %.100s has no end", marker);
}

/* As in a shell, a blank may follow `<<`; but $((1 << 2)) is a number. */
static int read_documents(reader *from, fp_instruction *instruction, fp_error *err)
{
    g_auto(GStrv) words = fp_dockerfile_split(instruction->text, from->escape);
    bool is_arithmetic = false;
    for (char **word = words; *word; word++) {
        is_arithmetic = (is_arithmetic || strstr(*word, "((")) && !strstr(*word, "))");
        const char *rest = is_arithmetic || strstr(*word, "))") ? NULL : after_operator(*word);
        if (!rest)
            continue;
        bool strips_tabs = *rest == '-';
        const char *marker = rest[strips_tabs] ? rest + strips_tabs : word[1];
        if (marker && read_document(from, marker, strips_tabs, instruction->documents, err) < 0)
            return -1;
    }
    return 0;
}

/* Joins continued lines, passing over comments and empty ones. NULL at the end. */
static char *read_statement(reader *from, unsigned *first_line)
{
    GString *joined = NULL;
    for (char *line; (line = from->lines[from->next]);) {
        from->next++;
        if (!*skip_blanks(line) || *skip_blanks(line) == '#')
            continue;
        if (!joined) {
            joined = g_string_new(NULL);
            *first_line = from->next;
        }
        size_t length = strlen(g_strchomp(line));
        bool goes_on = length > 0 && line[length - 1] == from->escape &&
                       (length == 1 || line[length - 2] != from->escape);
        g_string_append_len(joined, line, (gssize)(length - goes_on));
        if (!goes_on)
            break;
    }
    return joined ? g_strstrip(g_string_free(joined, FALSE)) : NULL;
}

static char *take_word(const char **text)
{
    size_t length = strcspn(*text, BLANKS);
    char *word = g_strndup(*text, length);
    *text = skip_blanks(*text + length);
    return word;
}

static void clear_document(void *element)
{
    fp_here_document *document = element;
    g_free(document->name);
    g_free(document->body);
    g_free(document->as_written);
}

static fp_instruction take_apart(const char *statement, unsigned line)
{
    g_autofree char *keyword = take_word(&statement);
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    while (g_str_has_prefix(statement, "--")) {
        g_autofree char *flag = take_word(&statement);
        g_strv_builder_add(flags, flag);
    }
    fp_instruction instruction = { line, g_ascii_strup(keyword, -1), g_strv_builder_end(flags),
                                   g_strdup(statement),
                                   g_array_new(FALSE, FALSE, sizeof(fp_here_document)) };
    g_array_set_clear_func(instruction.documents, clear_document);
    return instruction;
}

static void clear_instruction(void *element)
{
    fp_instruction *instruction = element;
    g_free(instruction->keyword);
    g_strfreev(instruction->flags);
    g_free(instruction->text);
    g_array_unref(instruction->documents);
}

GStrv fp_instruction_list(const fp_instruction *instruction)
{
    g_autoptr(json_t) list = json_loads(instruction->text, 0, NULL);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return NULL;
    return json_is_array(list) ? fp_json_strv(list) : NULL;
}

/* They are the comments of the form NAME=VALUE that stand before all else. */
static int read_directives(reader *from, fp_error *err)
{
    for (char **line = from->lines; *line && *skip_blanks(*line) == '#' && strchr(*line, '=');
         line++) {
        g_auto(GStrv) parts = g_strsplit(skip_blanks(*line) + 1, "=", 2);
        g_autofree char *name = g_ascii_strdown(g_strstrip(parts[0]), -1);
        const char *value = g_strstrip(parts[1]);
        if (g_str_equal(name, "escape") && (strlen(value) != 1 || !strchr("\\`", *value)))
            return fp_fail(err, FP_INVALID_ARGS, "the escape directive takes \\ or `");
        if (g_str_equal(name, "syntax") && !strstr(value, "docker/dockerfile"))
            return fp_fail(err, FP_UNSUPPORTED, "the syntax %.100s is not supported", value);
        if (g_str_equal(name, "escape"))
            from->escape = *value;
        else if (!g_str_equal(name, "syntax") && !g_str_equal(name, "check"))
            break;
    }
    return 0;
}

static int read_instructions(reader *from, GArray *instructions, fp_error *err)
{
    static const char *const with_documents[] = { "RUN", "COPY", "ADD", NULL };
    for (unsigned line = 0;;) {
        g_autofree char *statement = read_statement(from, &line);
        if (!statement)
            return 0;
        fp_instruction instruction = take_apart(statement, line);
        g_array_append_val(instructions, instruction);
        if (g_strv_contains(with_documents, instruction.keyword) &&
            read_documents(from, &instruction, err) < 0)
            return fp_fail_prefix(err, "line %u", line);
    }
}

int fp_dockerfile_parse(const char *text, size_t size, fp_dockerfile *file, fp_error *err)
{
    if (!g_utf8_validate_len(text, size, NULL))
        return fp_fail(err, FP_INVALID_ARGS, "it is not UTF-8 text");
    g_auto(GStrv) lines = g_strsplit(text + fp_bom_length(text), "\n", 0);
    for (char **line = lines; *line; line++)
        if (g_str_has_suffix(*line, "\r"))
            (*line)[strlen(*line) - 1] = '\0';
    reader from = { lines, .escape = '\\' };
    if (read_directives(&from, err) < 0)
        return -1;
    *file = (fp_dockerfile){ g_array_new(FALSE, FALSE, sizeof(fp_instruction)), from.escape };
    g_array_set_clear_func(file->instructions, clear_instruction);
    return read_instructions(&from, file->instructions, err);
}

void fp_dockerfile_clear(fp_dockerfile *file)
{
    g_clear_pointer(&file->instructions, g_array_unref);
}
