/* How a cluster takes part in each call. A server that is in none has no router. */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

typedef struct {
    /* Gives `*envelope` if another server has answered the call. `args` is not validated. */
    int (*before)(const fp_caller *caller, const fp_tool *tool, json_t *args, json_t **envelope,
                  fp_error *err);
    /* For a call that succeeded here, and is not in the ledger yet. */
    int (*after)(fp_call *call, fp_error *err);
    /* As fp_sandbox_settings, for one that another server has. */
    fp_settings *(*find_elsewhere)(const char *key, fp_id *id, fp_error *err);
} fp_router;

void fp_router_set(const fp_router *router);
const fp_router *fp_router_get(void);
