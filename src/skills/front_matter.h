/* The YAML at the top of a skill file, also as people mistype it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * The keys that forkpen uses, under these names: `name` and `description` as strings, and `tools`,
 * `allowedtools`, `disallowedtools` and `requirements` as arrays. `lines` ends with NULL, and the
 * first is line `first_line` of the file.
 */
json_t *fp_front_matter_read(char **lines, int first_line, GStrvBuilder *warnings, fp_error *err);

/* Whether the line starts with one of those keys and a colon. */
gboolean fp_front_matter_starts_key(const char *line);
