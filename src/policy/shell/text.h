/* The text of a command's words, as the parser gives it and rules match it. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Stands for text that is known only when the command runs: an expansion or a wildcard. */
#define FP_UNKNOWN "\1"

/* Where words are joined by spaces, stands for a space inside one. */
#define FP_INNER_SPACE "\2"

static inline bool fp_is_known(const char *text)
{
    return !strchr(text, *FP_UNKNOWN);
}

static inline const char *fp_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* "ls" for "/usr/bin/ls" and the like; any other path is left as it is. */
const char *fp_system_name(const char *program);

/* Whether `word` is in a list with single spaces between its words. */
bool fp_is_one_of(const char *word, const char *list);
