#include "dockerfile/variables.h"

#include <string.h>

static char *name_of(const char *variable)
{
    return g_strndup(variable, strcspn(variable, "="));
}

static void note_place(fp_variables *variables, size_t place)
{
    g_hash_table_insert(variables->places, name_of((*variables->list)[place]),
                        GSIZE_TO_POINTER(place));
}

fp_variables fp_variables_over(GStrv *list)
{
    fp_variables variables = { list, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               *list ? g_strv_length(*list) : 0 };
    for (size_t place = variables.count; place-- > 0;) {
        variables.bytes += strlen((*list)[place]);
        if (strchr((*list)[place], '='))
            note_place(&variables, place);
    }
    return variables;
}

void fp_variables_clear(fp_variables *variables)
{
    g_clear_pointer(&variables->places, g_hash_table_unref);
}

static char **find(const fp_variables *variables, const char *name)
{
    void *place;
    return variables->places && g_hash_table_lookup_extended(variables->places, name, NULL, &place)
               ? *variables->list + GPOINTER_TO_SIZE(place)
               : NULL;
}

const char *fp_variables_get(const fp_variables *variables, const char *name)
{
    char **found = find(variables, name);
    return found ? *found + strlen(name) + 1 : NULL;
}

void fp_variables_set(fp_variables *variables, const char *name, const char *value)
{
    char *variable = g_strconcat(name, "=", value, NULL), **found = find(variables, name);
    variables->bytes += strlen(variable);
    if (found) {
        variables->bytes -= strlen(*found);
        g_free(*found);
        *found = variable;
        return;
    }
    GStrv list = *variables->list = g_renew(char *, *variables->list, variables->count + 2);
    list[variables->count] = variable;
    list[variables->count + 1] = NULL;
    note_place(variables, variables->count++);
}

void fp_variables_unset(fp_variables *variables, const char *name)
{
    char **found = find(variables, name);
    if (!found)
        return;
    g_autofree char *removed = g_steal_pointer(found);
    variables->bytes -= strlen(removed);
    g_hash_table_remove(variables->places, name);
    char **last = *variables->list + --variables->count;
    if (found == last)
        return;
    *found = g_steal_pointer(last);
    note_place(variables, (size_t)(found - *variables->list));
}
