/* An index over a list of NAME=VALUE, so that no use of it takes longer as the list grows. */
#pragma once

#include <glib.h>

typedef struct {
    GStrv *list;        /* borrowed; from now on changed only through this */
    GHashTable *places; /* by name; of two with one name, the first counts */
    size_t count, bytes;
} fp_variables;

fp_variables fp_variables_over(GStrv *list);
void fp_variables_clear(fp_variables *variables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_variables, fp_variables_clear)

/* NULL if it is not set, as in an index that is all zeros. */
const char *fp_variables_get(const fp_variables *variables, const char *name);
void fp_variables_set(fp_variables *variables, const char *name, const char *value);

/* The last one takes its place. For a list that has each name once. */
void fp_variables_unset(fp_variables *variables, const char *name);
