/* A schema's `pattern`, which is in JavaScript's dialect. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool fp_schema_pattern_is_valid(const char *pattern);

/* 1 if it is found in the UTF-8 text, 0 if not, and -1 if that takes too long to tell. */
int fp_schema_pattern_search(const char *pattern, const char *text, size_t size);
