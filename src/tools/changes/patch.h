/* Changes as a tool's result, or on the caller's stream: as a patch, a list or counts. */
#pragma once

#include "core/tool.h"
#include "store/stack.h"
#include "tools/page.h"

extern const char *const fp_patch_formats[];

#define FP_PATCH_ARGS                                                                    \
    { "format", FP_STRING, "By default `patch`; the others only list the files",         \
      .choices = fp_patch_formats },                                                     \
        { "no_binary", FP_BOOLEAN, "Say only that binary files differ" }, FP_OFFSET_ARG, \
    {                                                                                    \
        "limit", FP_INTEGER, "How many files: 1,000 by default and at most"              \
    }

/* `shown` holds fp_change. The result must have `notes`. */
int fp_report_patch(fp_call *call, const fp_files *files, const GPtrArray *shown, fp_error *err);
