/* A picture that `read_file` read, as content that a model can see. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

/* If the model asked for just a path that is a picture's, has `args` read all of its bytes. */
bool fp_mcp_ask_for_image(const char *tool, const json_t *given, json_t *args);

/* The call's result, from that of the tool; NULL if the tool failed. */
json_t *fp_mcp_image_result(const json_t *read);

/* Moves the pictures among a run_code result's `results` into an array of content blocks. */
json_t *fp_mcp_take_figures(json_t *result);
