#pragma once

#include "base/error.h"
#include "base/json.h"

#define FP_LARGEST_TOML (1 << 20)

/*
 * A TOML document as an object. Dates and times become their text, as do inf and nan. The error
 * for a broken one starts with "line N: ", for the caller to put the file's name before.
 */
json_t *fp_toml_parse(const char *text, size_t size, fp_error *err);
