/* The arguments that every tool that makes a sandbox takes. */
#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"

#define FP_SANDBOX_ARG                                                     \
    {                                                                      \
        "sandbox", FP_STRING, "The sandbox's name or id", .required = true \
    }

extern const fp_arg fp_sandbox_options[];

/* `folder`, unless NULL, gets the one that `project` named, or else the sandbox's root. */
fp_settings *fp_sandbox_options_read(const fp_call *call, char **folder, fp_error *err);

/* The same where no sandbox will start on them, so that the default provider has no say. */
fp_settings *fp_sandbox_options_peek(const fp_call *call, fp_error *err);

/* The name, labels and time to live of a new sandbox. Borrows from both arguments. */
fp_sandbox_spec fp_sandbox_options_spec(const fp_call *call, fp_settings *settings);

/* For a call that names a sandbox, and so makes none. */
int fp_refuse_creation_options(const fp_call *call, fp_error *err);

/* Adds the call's `env` to an environment. */
int fp_add_variables(const fp_call *call, GStrv *environment, fp_error *err);
