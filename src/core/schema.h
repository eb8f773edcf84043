/* The part of JSON Schema 2020-12 that a tool's manifest may use. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* A copy with each $ref written out; or NULL if it is unsound, or says what cannot be enforced. */
json_t *fp_schema_prepare(json_t *schema, fp_error *err);

/* Checks a value against a prepared schema. Errors call the value `label`. */
int fp_schema_check(json_t *schema, json_t *value, const char *label, fp_error *err);
