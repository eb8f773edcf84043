/* How each language's driver is started, and asked to run some code. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

typedef struct {
    const char *name;
    const char *program;        /* that the sandbox needs */
    const char *const *command; /* for one run */
    const char *const *staying; /* for a context, if that is another */
    char *(*encode)(json_t *request);
} fp_language;

/* The last is Lua that can reach nothing. */
extern const fp_language fp_python, fp_javascript, fp_bash, fp_lua, fp_lua_alone;

/* For run_code's `language`. */
extern const char *const fp_language_names[];

/* NULL if there is none. */
const fp_language *fp_language_named(const char *name);

GStrv fp_language_command(const fp_language *language, bool stays);

/* The request of protocol.h, with its size. */
GString *fp_language_request(const fp_language *language, json_t *request);
