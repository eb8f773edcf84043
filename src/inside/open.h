/* Reaching what an agent names, with errors that say what to do instead. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* The absolute path with every link followed, also where it leads to nothing yet. */
char *fp_resolve(const char *path);

/* Fails from errno. For a path that is absent, it names the nearest one. */
int fp_fail_at(const char *verb, const char *path, fp_error *err);

int fp_require_regular(const char *path, mode_t mode, fp_error *err);

/* For reading, through links. Never blocks, and opens nothing but a regular file. */
int fp_open_named(const char *path, struct stat *st, fp_error *err);
