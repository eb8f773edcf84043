#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"

#define FP_STORAGE_ARG                                                                 \
    {                                                                                  \
        "storage", FP_STRING, "Where workspaces are kept; by default the default one", \
            .role = FP_OPERATOR, .for_tenants = true                                   \
    }

/* Whether the call names a workspace or a storage for its new sandbox. */
bool fp_call_wants_workspace(const fp_call *call);

/* Gives that workspace to the new sandbox. */
int fp_call_restore_workspace(const fp_call *call, fp_sandbox *held, fp_error *err);
