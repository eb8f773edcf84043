/* The names that `tools.deny` and `tools.ask` take. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Before the name of a registered tool, which may come and go while a policy stays valid. */
#define FP_CUSTOM_TOOL_LEAD "custom:"

enum {
    FP_LONGEST_TOOL_NAME = 64 /* as model providers have it */
};

/* Whether a registered tool could be called so. */
bool fp_is_custom_tool_name(const char *name);

/* Takes the names of the server's tools, before any policy is read. */
void fp_tool_names_register(char **names);

int fp_tool_name_check(const char *name, fp_error *err);

/* Whether `names` has the tool or its family. `tool` may itself be a family. */
bool fp_tool_is_among(const char *tool, char *const *names);
