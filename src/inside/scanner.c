#include "inside/scanner.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <sys/mman.h>

#include "base/files.h"
#include "inside/lines.h"

enum {
    BUFFER_SIZE = 512 << 10, /* a larger file is mapped */
    BINARY_PROBE = 8000,     /* as in git */
    MOST_STEPS = 10000000,
    LARGEST_STACK = 8 << 20,
};

struct fp_pattern {
    pcre2_code *code;
    bool is_compiled; /* to machine code */
    bool by_line;
};

struct fp_scanner {
    const fp_pattern *pattern;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    char *buffer, *converted;
    void *mapping;
    size_t mapped;
    fp_span rest;
    bool by_line;
};

/*
 * One pass over a whole file is much faster than one for each line, and finds every line that
 * matches, unless the pattern can look at a newline without giving it back.
 */
static bool needs_single_lines(const char *text)
{
    static const char *const signs[] = { "(?!", "(?<!", "(?>", "(?(", "(*", "(?-", "(?^", "\\A",
                                         "\\z", "\\Z",  "\\G", "\\K", "++", "*+",  "?+",  "}+" };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

static uint32_t options_for(const char *text, const fp_find_request *request)
{
    bool is_utf8 = g_utf8_validate(text, -1, NULL);
    return (request->literal ? PCRE2_LITERAL : PCRE2_MULTILINE | (is_utf8 ? PCRE2_UCP : 0)) |
           (is_utf8 ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0) |
           (request->ignore_case ? PCRE2_CASELESS : 0);
}

fp_pattern *fp_pattern_new(const char *text, const fp_find_request *request, fp_error *err)
{
    int fault;
    size_t position;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                     options_for(text, request), &fault, &position, context);
    pcre2_compile_context_free(context);
    if (!code) {
        char reason[256];
        pcre2_get_error_message(fault, (PCRE2_UCHAR *)reason, sizeof reason);
        fp_error_set(err, FP_INVALID_ARGS,
                     "pattern is not a regular expression: %s at byte %zu; to find it as plain "
                     "text, pass literal: true",
                     reason, position);
        return NULL;
    }
    fp_pattern pattern = { code, pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0,
                           !request->literal && needs_single_lines(text) };
    return g_memdup2(&pattern, sizeof pattern);
}

void fp_pattern_free(fp_pattern *pattern)
{
    pcre2_code_free(pattern->code);
    g_free(pattern);
}

fp_scanner *fp_scanner_new(const fp_pattern *pattern)
{
    fp_scanner scanner = { pattern, pcre2_match_data_create(1, NULL),
                           pcre2_match_context_create(NULL),
                           pcre2_jit_stack_create(32 << 10, LARGEST_STACK, NULL),
                           g_malloc(BUFFER_SIZE) };
    pcre2_set_match_limit(scanner.limits, MOST_STEPS);
    pcre2_set_heap_limit(scanner.limits, LARGEST_STACK >> 10);
    pcre2_jit_stack_assign(scanner.limits, NULL, scanner.stack);
    return g_memdup2(&scanner, sizeof scanner);
}

static void release_file(fp_scanner *scanner)
{
    if (scanner->mapped)
        munmap(scanner->mapping, scanner->mapped);
    scanner->mapped = 0;
    g_clear_pointer(&scanner->converted, g_free);
}

void fp_scanner_free(fp_scanner *scanner)
{
    release_file(scanner);
    pcre2_match_data_free(scanner->match);
    pcre2_match_context_free(scanner->limits);
    pcre2_jit_stack_free(scanner->stack);
    g_free(scanner->buffer);
    g_free(scanner);
}

static int load(fp_scanner *scanner, const char *path, fp_span *bytes)
{
    struct stat st;
    size_t size = 0;
    fp_autoclose int file = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    for (ssize_t got = 1; got > 0 && size < BUFFER_SIZE; size += got)
        if (file < 0 || (got = read(file, scanner->buffer + size, BUFFER_SIZE - size)) < 0)
            return -1;
    *bytes = (fp_span){ scanner->buffer, scanner->buffer + size };
    if (size < BUFFER_SIZE)
        return 0;
    if (fstat(file, &st) < 0 ||
        (scanner->mapping = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, file, 0)) == MAP_FAILED)
        return -1;
    scanner->mapped = st.st_size;
    *bytes = (fp_span){ scanner->mapping, (char *)scanner->mapping + st.st_size };
    return 0;
}

/* Not by iconv, whose tables a static program cannot load. */
static char *from_utf16(fp_span bytes)
{
    size_t count = (bytes.end - bytes.start) / 2;
    g_autofree gunichar2 *units = g_memdup2(bytes.start, count * 2);
    for (size_t i = 0; *bytes.start == '\xfe' && i < count; i++)
        units[i] = GUINT16_FROM_BE(units[i]);
    return g_utf16_to_utf8(units, (glong)count, NULL, NULL, NULL);
}

int fp_scanner_open(fp_scanner *scanner, const char *path, fp_span *text)
{
    release_file(scanner);
    if (load(scanner, path, text) < 0)
        return -1;
    if (fp_is_utf16(text->start, text->end - text->start) &&
        (scanner->converted = from_utf16(*text)))
        *text = (fp_span){ scanner->converted, strchr(scanner->converted, '\0') };
    size_t size = text->end - text->start;
    if (memchr(text->start, '\0', MIN(size, BINARY_PROBE)))
        text->end = text->start;
    else if (size >= 3 && memcmp(text->start, "\xef\xbb\xbf", 3) == 0)
        text->start += 3;
    scanner->rest = *text;
    scanner->by_line = scanner->pattern->by_line;
    return 0;
}

/* Returns as fp_scanner_next does. */
static int match(const fp_scanner *scanner, fp_span subject, fp_span *found)
{
    const fp_pattern *pattern = scanner->pattern;
    int status = (pattern->is_compiled ? pcre2_jit_match : pcre2_match)(
        pattern->code, (PCRE2_SPTR)subject.start, subject.end - subject.start, 0, 0, scanner->match,
        scanner->limits);
    if (status < 0)
        return status == PCRE2_ERROR_NOMATCH ? 0 : -1;
    const size_t *offsets = pcre2_get_ovector_pointer(scanner->match);
    *found = (fp_span){ subject.start + offsets[0], subject.start + offsets[1] };
    return 1;
}

static int match_line(fp_scanner *scanner, fp_hit *hit)
{
    fp_span *rest = &scanner->rest, line = { rest->start, fp_line_end(rest->start, rest->end) };
    fp_span found = { 0 };
    rest->start = line.end + (line.end < rest->end);
    line.end -= line.end > line.start && line.end[-1] == '\r';
    int status = match(scanner, line, &found);
    *hit = (fp_hit){ line.start, found.start };
    return status;
}

int fp_scanner_next(fp_scanner *scanner, fp_hit *hit)
{
    for (fp_span *rest = &scanner->rest, found; rest->start < rest->end;) {
        int status = scanner->by_line ? -1 : match(scanner, *rest, &found);
        if (status == 0)
            break;
        if (status > 0 && (rest->start = fp_line_start(rest->start, found.start)) == rest->end)
            break;
        /* A pattern that runs across lines could do so from each of them. */
        scanner->by_line = status < 0 || found.end > fp_line_end(found.start, rest->end);
        if ((status = match_line(scanner, hit)) != 0)
            return status;
    }
    return 0;
}
