/* tree-sitter's bash grammar, made fit for hostile text. */
#include "policy/shell/reader.h"

enum {
    IDLE_PARSERS = 4,
    SMALL_SCRIPT = 16 << 10, /* a parser keeps the memory that its largest script took */
    CHUNK = 4096,
    MAX_PIECES = 30000,
    SCANNER_STATE_BYTES = 1024 /* what tree-sitter gives a scanner */
};

const TSLanguage *tree_sitter_bash(void);

/*
 * The grammar's own function, renamed by the build, miscounts and can write a few bytes past its
 * buffer when a here-document's delimiter is long. Like it, this one drops a state that is too big.
 */
unsigned fp_bash_scanner_serialize(void *scanner, char *buffer);
unsigned tree_sitter_bash_external_scanner_serialize(void *scanner, char *buffer);
unsigned tree_sitter_bash_external_scanner_serialize(void *scanner, char *buffer)
{
    char roomy[2 * SCANNER_STATE_BYTES];
    unsigned size = fp_bash_scanner_serialize(scanner, roomy);
    if (size > SCANNER_STATE_BYTES)
        return 0;
    memcpy(buffer, roomy, size);
    return size;
}

static GMutex idle_lock;
static TSParser *idle[IDLE_PARSERS];
static size_t idle_count;

static TSParser *take_parser(void)
{
    g_mutex_lock(&idle_lock);
    TSParser *parser = idle_count ? idle[--idle_count] : NULL;
    g_mutex_unlock(&idle_lock);
    return parser ? parser : ts_parser_new();
}

static bool keep_parser(TSParser *parser)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&idle_lock);
    if (idle_count == IDLE_PARSERS)
        return false;
    idle[idle_count++] = parser;
    return true;
}

typedef struct {
    const char *text;
    size_t size;
    gint64 deadline;
    char chunk[CHUNK];
} source;

/*
 * The parser looks at its timeout only between tokens, so late text is cut off here too. The
 * scanner passes code points to isdigit and the like, which take bytes, so it is given only ASCII.
 */
static const char *read_chunk(void *data, uint32_t offset, TSPoint point G_GNUC_UNUSED,
                              uint32_t *size)
{
    source *from = data;
    bool is_over = offset >= from->size || g_get_monotonic_time() > from->deadline;
    *size = is_over ? 0 : MIN(from->size - offset, CHUNK);
    for (size_t i = 0; i < *size; i++)
        from->chunk[i] = from->text[offset + i] & 0x80 ? '_' : from->text[offset + i];
    return from->chunk;
}

/*
 * Before 0.20.8, tree-sitter corrupts its heap when a node has 65,536 children, and a syntax error
 * gathers all the tokens before it into one node. A word or a symbol makes at most two tokens.
 */
const char *fp_grammar_refusal(const char *text)
{
    if (strnlen(text, FP_SCRIPT_MAX_BYTES + 1) > FP_SCRIPT_MAX_BYTES)
        return FP_SCRIPT_TOO_LONG;
    size_t pieces = 0;
    bool in_word = false;
    for (const char *at = text; *at; at++) {
        bool is_letter = g_ascii_isalnum(*at) || *at == '_' || *at & 0x80;
        pieces += is_letter ? !in_word : *at != ' ';
        in_word = is_letter;
    }
    return pieces > MAX_PIECES ? "it has over 30,000 words and symbols" : NULL;
}

/* tree-sitter 0.25 brought a callback in place of the timeout, and 0.26 has only that. */
#if TREE_SITTER_LANGUAGE_VERSION >= 15
static bool is_late(TSParseState *state)
{
    return g_get_monotonic_time() > ((source *)state->payload)->deadline;
}

static TSTree *parse_in_time(TSParser *parser, TSInput input)
{
    return ts_parser_parse_with_options(parser, NULL, input,
                                        (TSParseOptions){ input.payload, is_late });
}
#else
static TSTree *parse_in_time(TSParser *parser, TSInput input)
{
    gint64 left = ((source *)input.payload)->deadline - g_get_monotonic_time();
    ts_parser_set_timeout_micros(parser, MAX(left, 1));
    return ts_parser_parse(parser, NULL, input);
}
#endif

TSTree *fp_grammar_parse(const char *text, gint64 deadline)
{
    source from = { text, strlen(text), deadline };
    TSParser *parser = take_parser();
    /* This also replaces the scanner, which would carry here-documents over from the last text. */
    ts_parser_set_language(parser, tree_sitter_bash());
    TSTree *tree = parse_in_time(parser, (TSInput){ &from, read_chunk, TSInputEncodingUTF8 });
    if (!tree || from.size > SMALL_SCRIPT || !keep_parser(parser))
        ts_parser_delete(parser);
    return tree;
}
