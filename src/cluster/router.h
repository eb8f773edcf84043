/* Sends each call to the member that has what it is about, and shares what it changed. */
#pragma once

#include "core/router.h"

extern const fp_router fp_cluster_router;

/* The body of the message `call`. The caller's role goes too: it may be less than its token's. */
json_t *fp_router_describe_call(const fp_caller *caller, const char *tool, json_t *args);

/* For one that another member sent: it goes no further, and a list is only this member's part. */
json_t *fp_router_answer_here(const fp_caller *caller, const char *tool, json_t *args);
