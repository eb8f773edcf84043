/* A Dockerfile's variables and quotes, as the builder reads them. Pure. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "dockerfile/variables.h"

typedef struct {
    fp_variables variables; /* borrowed, as are the fallbacks */
    char escape;
    bool keeps_quotes;      /* as in a here-document */
    fp_variables fallbacks; /* more variables, which count after those */
    size_t used;            /* by the instruction's earlier words, as all of them share one limit */
} fp_expansion;

/* Takes $NAME and ${NAME}, with `-`, `+` or `?` after an optional colon. */
char *fp_dockerfile_expand(const fp_expansion *rules, const char *text, fp_error *err);
