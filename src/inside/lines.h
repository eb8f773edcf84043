/* Text in memory, which may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline int64_t fp_count_newlines(const char *start, const char *end)
{
    int64_t count = 0;
    for (; start < end && (start = memchr(start, '\n', end - start)); start++)
        count++;
    return count;
}

/* By its byte order mark. */
static inline bool fp_is_utf16(const char *text, size_t size)
{
    return size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}

/* The start of the line that holds `at`, no earlier than `first`. */
static inline const char *fp_line_start(const char *first, const char *at)
{
    const char *newline = memrchr(first, '\n', at - first);
    return newline ? newline + 1 : first;
}

/* The newline that ends it, or `end`. */
static inline const char *fp_line_end(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', end - at);
    return newline ? newline : end;
}
