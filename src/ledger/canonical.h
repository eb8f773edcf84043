/* Canonical JSON (RFC 8785), and the hashes over it. */
#pragma once

#include "base/json.h"

/* Bytes that are not UTF-8 are written as U+FFFD. */
void fp_canonical_append(GString *out, json_t *value);
GString *fp_canonical(json_t *value);

/* Appends JSON text, with all that could steer a terminal turned into \u escapes. */
void fp_append_inert_json(GString *out, const char *text, size_t size);

typedef struct {
    char text[65];
} fp_digest;

fp_digest fp_sha256(const void *data, size_t size);
