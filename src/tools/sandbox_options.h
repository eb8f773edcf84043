/* The arguments that every tool that makes a sandbox takes. */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

extern const fp_arg fp_sandbox_options[];

/* Fills in `settings`, and gives the folder in which commands start. */
int fp_sandbox_options_read(const fp_call *call, fp_settings *settings, char **folder,
                            fp_error *err);

/* For the record, and so for `sandbox_info`: of variables it has only the names. */
json_t *fp_sandbox_options_describe(const fp_call *call, const fp_settings *settings);
