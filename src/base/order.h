/* Strings in the order of their bytes, whatever the locale. */
#pragma once

#include <string.h>

/* For qsort and g_ptr_array_sort, which pass pointers to the elements. */
static inline int fp_order_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* For a GTree. */
static inline int fp_order_keys(const void *a, const void *b, __attribute__((unused)) void *unused)
{
    return strcmp(a, b);
}
