/* What paged tools share. */
#pragma once

#include "core/tool.h"

/* The call's `limit`: 100, up to 1,000. */
int64_t fp_page_size(const fp_call *call);

/* clang-format off */
#define FP_OFFSET_ARG \
    { "offset", FP_INTEGER, "Where to start: the previous page's next_offset", .for_tenants = true }
#define FP_PAGE_ARGS \
    FP_OFFSET_ARG, \
    { "limit", FP_INTEGER, "How many to return: 100, up to 1,000", .for_tenants = true }
/* clang-format on */
