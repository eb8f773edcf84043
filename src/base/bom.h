#pragma once

#include <string.h>

/* The length of the UTF-8 byte order mark that a C string begins with: 3, or 0 if it has none. */
static inline size_t fp_bom_length(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}
