/* A simple command: assignments, words and redirections, up to the next operator. */
#include "policy/shell/reader.h"

typedef enum {
    READS,
    WRITES,
    HERE_STRING,
    HERE_DOCUMENT,
} effect;

typedef struct {
    const char *text;
    effect effect;
} redirector;

/* Each comes before those that it starts with. */
static const redirector redirectors[] = {
    { "<<<", HERE_STRING }, { "<<-", HERE_DOCUMENT }, { "<<", HERE_DOCUMENT }, { "<>", WRITES },
    { "<&", READS },        { "<", READS },           { "&>>", WRITES },       { "&>", WRITES },
    { ">>", WRITES },       { ">|", WRITES },         { ">&", WRITES },        { ">", WRITES },
};

/* Past the 2 of 2>x or the {name} of {name}>x. */
static const char *skip_descriptor(const char *text)
{
    const char *end = text + strspn(text, G_CSET_DIGITS);
    if (*text == '{') {
        end = text + 1 + strspn(text + 1, FP_NAME_CHARACTERS);
        end = *end == '}' && (g_ascii_isalpha(text[1]) || text[1] == '_') ? end + 1 : text;
    }
    return *end == '<' || *end == '>' ? end : text;
}

static bool is_process_substitution(const char *text)
{
    return (*text == '<' || *text == '>') && text[1] == '(';
}

static const redirector *find_redirector(const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(redirectors) && !is_process_substitution(text); i++)
        if (g_str_has_prefix(text, redirectors[i].text))
            return &redirectors[i];
    return NULL;
}

static bool is_descriptor(const char *text)
{
    const char *end = text + strspn(text, G_CSET_DIGITS);
    return end > text && (!*end || g_str_equal(end, "-"));
}

static void add_file(fp_reader *in, const redirector *how, const fp_word *target)
{
    bool is_pipe = target->source && is_process_substitution(target->source) &&
                   g_str_equal(target->value, FP_UNKNOWN);
    if (is_pipe || (how->text[1] == '&' && is_descriptor(target->value)))
        return;
    if (how->text[1] == '&' && strpbrk(target->value, "$`'\"\\(~"))
        fp_doubt_here(in, "bash expands the target of >& twice");
    fp_words words = { fp_script_keep(in->origin.script, g_memdup2(target, sizeof *target)), 1 };
    fp_add_action(&in->origin, how->effect == READS ? FP_ACTION_READ : FP_ACTION_WRITE, words);
}

/* Returns the text that it supplies, if any. */
static fp_input *read_redirection(fp_reader *in, const redirector *how)
{
    in->at += strlen(how->text);
    fp_skip_blanks(in);
    /* To bash this dash is a whole token, so >&-x closes the output and runs x. */
    if (how->text[1] == '&' && *in->at == '-') {
        in->at++;
        return NULL;
    }
    fp_word target;
    bool is_quoted;
    if (*in->at == '#' || !fp_read_word(in, &target, &is_quoted)) {
        fp_doubt_here(in, "a redirection has no target");
        return NULL;
    }
    if (how->effect == READS || how->effect == WRITES) {
        add_file(in, how, &target);
        return NULL;
    }
    fp_input *input = fp_script_keep(in->origin.script, g_new0(fp_input, 1));
    if (how->effect == HERE_STRING) {
        input->text = target.value;
        return input;
    }
    if (!fp_is_known(target.value))
        fp_doubt_here(in, "a here-document's delimiter is not a plain word");
    *input = (fp_input){ .delimiter = target.written,
                         .is_quoted = is_quoted,
                         .strips_tabs = how->text[2] == '-' };
    in->has_document = true;
    g_queue_push_tail(&in->documents, input);
    return input;
}

void fp_read_simple_command(fp_reader *in)
{
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(fp_word));
    size_t assignments = 0;
    fp_input *input = NULL;
    for (bool after_ampersand = false; fp_may_go_on(&in->origin);) {
        fp_skip_blanks(in);
        const char *start = in->at, *symbol = skip_descriptor(start);
        const redirector *how = find_redirector(symbol);
        fp_word word;
        if (how) {
            in->at = symbol;
            fp_input *supplied = read_redirection(in, how);
            if (start == symbol ? *symbol == '<' : strspn(start, "0") == (size_t)(symbol - start))
                input = supplied;
            after_ampersand |= *symbol == '&';
            continue;
        }
        if (*start == '#' || !fp_read_word(in, &word, NULL))
            break;
        if (after_ampersand && in->origin.is_other_shell)
            fp_doubt_here(in, "&> means something else to shells other than bash");
        assignments += assignments == words->len && fp_assignment_length(start);
        g_array_append_val(words, word);
    }
    size_t count = words->len;
    if (count == 0)
        return;
    fp_words all = { fp_script_keep(in->origin.script, g_array_steal(words, NULL)), count };
    fp_add_command(in->origin, (fp_words){ all.at, assignments }, fp_words_from(all, assignments),
                   input);
}

/* Appends a line without its newline. Unless the delimiter is quoted, a backslash joins lines. */
static void append_line(fp_reader *in, const fp_input *document, GString *body)
{
    if (document->strips_tabs)
        in->at += strspn(in->at, "\t");
    while (*in->at && *in->at != '\n') {
        size_t length = !document->is_quoted && *in->at == '\\' && in->at[1] ? 2 : 1;
        if (in->at[length - 1] != '\n')
            g_string_append_len(body, in->at, (gssize)length);
        in->at += length;
    }
    in->at += *in->at == '\n';
}

static char *read_body(fp_reader *in, const fp_input *document)
{
    GString *body = g_string_new(NULL);
    for (bool has_ended = false; !has_ended;) {
        if (!*in->at) {
            fp_doubt_here(in, "a here-document has no end");
            break;
        }
        size_t start = body->len;
        append_line(in, document, body);
        const char *line = body->str + start;
        has_ended = g_str_equal(line, document->delimiter);
        /* Inside $( ), bash also ends the document at a line such as EOF) */
        if (!has_ended && in->origin.in_substitution && strchr(line, ')') &&
            g_str_has_prefix(line, document->delimiter))
            fp_doubt_here(in, "a here-document's end is unclear");
        if (has_ended)
            g_string_truncate(body, start);
        else
            g_string_append_c(body, '\n');
    }
    return g_string_free(body, FALSE);
}

static void read_document(fp_reader *in, const fp_input *document)
{
    g_autofree char *body = read_body(in, document);
    g_autoptr(GString) value = g_string_new(document->is_quoted ? body : NULL);
    if (!document->is_quoted) {
        fp_reader inner = { in->origin, body, body };
        inner.origin.in_document = true;
        fp_read_quoted(&inner, &(fp_spelling){ value }, '\0');
    }
    if (!document->runner.script)
        return;
    if (!fp_is_known(value->str))
        fp_add_doubt(&document->runner, body, "the script is put together as it runs");
    fp_read_script(document->runner, value->str);
}

void fp_read_newline(fp_reader *in)
{
    in->at++;
    for (const fp_input *document; (document = g_queue_pop_head(&in->documents));)
        read_document(in, document);
}
