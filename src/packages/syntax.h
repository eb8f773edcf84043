/*
 * Adds what an untrusted file asks for, if it is a package of an index and nothing else. An option,
 * a URL or a path could choose where code comes from, or run some, and is refused.
 */
#pragma once

#include "base/error.h"
#include "packages/requirements.h"

enum {
    FP_MOST_PACKAGES = 5000
};

/* "requests[socks]>=2; python_version < '3.12'", perhaps with --hash=sha256:... after it. */
int fp_require_python(fp_requirements *requirements, const char *line, fp_error *err);

/* A second range for one name narrows the first. */
int fp_require_npm(fp_requirements *requirements, const char *name, const char *range,
                   fp_error *err);

/* "left-pad", or "@scope/name@^1". */
int fp_require_npm_spec(fp_requirements *requirements, const char *spec, fp_error *err);

/* The `packages` of a package-lock.json, each of which must come from the registry, with a hash. */
int fp_require_npm_lock(fp_requirements *requirements, json_t *packages, fp_error *err);

/* Appends clauses such as ">=3.9, <4" to a version. */
int fp_require_version(GString *version, const char *clauses, fp_error *err);

/* Whole lines of a requirements.txt, without comments. The error starts with "line N: ". */
int fp_require_python_file(fp_requirements *requirements, const char *text, fp_error *err);

/* Whether a regular expression of PCRE matches; it is compiled once, into `*compiled`. */
bool fp_text_matches(GRegex **compiled, const char *pattern, const char *text, GMatchInfo **match);
