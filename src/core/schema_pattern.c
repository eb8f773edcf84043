#include "core/schema_pattern.h"

#include <glib.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_code, pcre2_code_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_compile_context, pcre2_compile_context_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_data, pcre2_match_data_free)

/*
 * From the start, so that the limit on steps is for the whole search and not for each place. A step
 * can keep a copy of every group's place, so memory has its own limit, in KiB.
 */
#define BOUNDED_SEARCH "(*LIMIT_MATCH=200000)(*LIMIT_HEAP=32768)\\A(?s:.*?)(?:%s)"

enum {
    LONGEST_MATCHED = 16 << 10
};

/* Not GRegex, in which \d and \w take every script's digits and letters, and \u is an error. */
static pcre2_code *compile(const char *pattern)
{
    int fault;
    size_t position;
    g_autoptr(pcre2_compile_context) context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    pcre2_set_compile_extra_options(context,
                                    PCRE2_EXTRA_ALT_BSUX | PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                         PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                             PCRE2_MATCH_UNSET_BACKREF,
                         &fault, &position, context);
}

bool fp_schema_pattern_is_valid(const char *pattern)
{
    g_autoptr(pcre2_code) code = compile(pattern);
    return code != NULL;
}

int fp_schema_pattern_search(const char *pattern, const char *text, size_t size)
{
    g_autofree char *search = g_strdup_printf(BOUNDED_SEARCH, pattern);
    g_autoptr(pcre2_code) code = size > LONGEST_MATCHED ? NULL : compile(search);
    if (!code)
        return -1;
    g_autoptr(pcre2_match_data) match = pcre2_match_data_create(1, NULL);
    int status = pcre2_match(code, (PCRE2_SPTR)text, size, 0, 0, match, NULL);
    return status >= 0 ? 1 : status == PCRE2_ERROR_NOMATCH ? 0 : -1;
}
