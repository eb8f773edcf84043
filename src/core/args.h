/* Checks a call's arguments against its tool's declaration. */
#pragma once

#include "core/tool.h"

enum {
    FP_ARGS_MAX_BYTES = 16 << 20,
    FP_ARGS_MAX_DEPTH = 32,
};

/* A tool's arguments from both of its lists; NULL past the last, or if none has the name. */
const fp_arg *fp_tool_arg_at(const fp_tool *tool, size_t index);
const fp_arg *fp_tool_arg(const fp_tool *tool, const char *name);

/* The first with this meaning, and its value in a call; or NULL. */
const fp_arg *fp_tool_arg_meaning(const fp_tool *tool, fp_meaning meaning);
json_t *fp_arg_meaning(const fp_call *call, fp_meaning meaning);

/* Whether the ledger may hold what a caller passed under this name. */
bool fp_tool_shows_arg(const fp_tool *tool, const char *name);

int fp_args_check_size(json_t *args, fp_error *err);

/* One value as its tool sees it, or NULL. Errors call it `label`. */
json_t *fp_arg_convert(const fp_arg *arg, const char *label, json_t *value, fp_error *err);

/* All the arguments as the tool sees them, or NULL. */
json_t *fp_args_validate(const fp_tool *tool, fp_role role, json_t *args, fp_error *err);

/* The JSON Schema of the arguments that `role` may pass. */
json_t *fp_args_schema(const fp_tool *tool, fp_role role);

const char *fp_arg_type_name(fp_arg_type type);
