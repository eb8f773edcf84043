/* A folder's names, in the order of their bytes. */
#pragma once

#include "base/files.h"
#include "base/order.h"

/* Closes the listing. NULL gives NULL, with errno as it was. */
static inline GPtrArray *fp_sorted_names(DIR *listing)
{
    if (!listing)
        return NULL;
    GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (const struct dirent *entry; (entry = fp_next_entry(listing));)
        g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(listing);
    g_ptr_array_sort(names, fp_order_strings);
    return names;
}
