/* A glob as people and models write it: git's wildcards, and `{a,b}`. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Adds one pattern for each choice of alternatives; none for "". It may start with `project`. */
int fp_globs_add(GPtrArray *globs, const char *glob, const char *project, fp_error *err);

/* A pattern with no slash is tried on the last name of `path`, and any other on all of it. */
bool fp_globs_match(const GPtrArray *globs, const char *path);
