/* Recognises the installation that a folder of programs belongs to. Paths are canonical. */
#pragma once

#include <stdbool.h>

typedef struct {
    char *path;               /* NULL if none was recognised; to g_free */
    const char *const *parts; /* the names to share in it; NULL for all of it */
} fp_toolchain_root;

/* By where it lies: a version manager's folder under `home`, or a package store. */
char *fp_root_by_place(const char *folder, const char *home);

/* By the files around it. Where those may be `planted`, only the narrowest kind of root counts. */
fp_toolchain_root fp_root_by_content(const char *folder, bool planted);
