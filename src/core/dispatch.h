/* The one way into a tool: validate, pass the gate, run, record. Safe on any thread. */
#pragma once

#include "core/tool.h"

/* Sets the tools that exist: a NULL-terminated list that outlives the server. */
void fp_registry_set(const fp_tool *const *tools);
const fp_tool *const *fp_registry_tools(void);
const fp_tool *fp_registry_find(const char *name); /* NULL if there is none */

/* Where the tools that manifests declare come from. `tenant` is NULL for the administrator. */
typedef struct {
    const fp_tool *(*find)(const char *tenant, const char *name);
    void (*add_all)(const char *tenant, GPtrArray *tools);
} fp_tool_source;
void fp_registry_set_source(const fp_tool_source *source);

/* These two include such tools, which are to be released. The array does that itself. */
const fp_tool *fp_registry_find_for(const char *tenant, const char *name);
GPtrArray *fp_registry_list_for(const char *tenant);

void fp_tool_release(const fp_tool **tool);
#define fp_autotool __attribute__((cleanup(fp_tool_release))) const fp_tool *

/* Returns the envelope. Its ledger row is already written. `args` is left as it was. */
json_t *fp_dispatch(const fp_caller *caller, const char *tool, json_t *args);

/* The same for arguments that are still JSON text, with a NUL after `size` bytes. */
json_t *fp_dispatch_text(const fp_caller *caller, const char *tool, const char *text, size_t size);
