/* Requirements as people write them in a skill's text. */
#pragma once

#include "packages/syntax.h"

/*
 * An item of its list, such as "Python 3.11+", "requests: for HTTP" or "npm:left-pad". Returns 1,
 * or 0 if it names no package, as "an API key" does; or -1.
 */
int fp_require_listed(fp_requirements *requirements, const char *item, fp_error *err);

/* A line such as "pip install rich". Returns false, having added nothing, if it asks for more. */
bool fp_require_suggested(fp_requirements *requirements, const char *line);
