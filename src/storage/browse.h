/* Reads a workspace where it is kept, with no sandbox. No link in it is followed. */
#pragma once

#include <stdio.h>

#include "storage/target.h"

/* What a folder holds, sorted by name, as {name, type, size, modified, target}. "" is the top. */
json_t *fp_browse_list(const fp_service *target, const char *name, const char *folder,
                       fp_error *err);

/* Writes up to `max_bytes` of a file from `offset` on, and returns its whole size, or -1. */
int64_t fp_browse_read(const fp_service *target, const char *name, const char *path, int64_t offset,
                       int64_t max_bytes, FILE *out, fp_error *err);
