#pragma once

#include <stdbool.h>
#include <string.h>

/* Whether `path` is `folder` or lies under it. Both are canonical. */
static inline bool fp_path_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}
