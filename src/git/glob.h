/* Git's wildcards, matched in time proportional to the pattern's length times the path's. */
#pragma once

#include <stdbool.h>

/*
 * Whether `pattern` matches all of `path`. `*`, `?` and `[...]` never match a slash; two stars
 * that make up a whole component match any number of components; a backslash quotes.
 */
bool fp_glob_match(const char *pattern, const char *path);
