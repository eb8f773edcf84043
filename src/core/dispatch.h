/* The one way into a tool: validate, pass the gate, run, record. Safe on any thread. */
#pragma once

#include "core/tool.h"

/* Sets the tools that exist: a NULL-terminated list that outlives the server. */
void fp_registry_set(const fp_tool *const *tools);
const fp_tool *const *fp_registry_tools(void);
const fp_tool *fp_registry_find(const char *name); /* NULL if there is none */

/* Returns the envelope. Its ledger row is already written. `args` is left as it was. */
json_t *fp_dispatch(const fp_caller *caller, const char *tool, json_t *args);

/* The same for arguments that are still JSON text, with a NUL after `size` bytes. */
json_t *fp_dispatch_text(const fp_caller *caller, const char *tool, const char *text, size_t size);
