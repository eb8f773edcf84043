/* Which files a sandbox could be changing without a trace in their times. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether anything has the file open or mapped for writing. Doubt is true. */
bool fp_has_writer(int file);

/* The last parts of the paths that processes under `proc` have mapped shared, as a set. */
GHashTable *fp_mapped_names(int proc);
