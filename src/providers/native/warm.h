/* An interpreter for a spawner to become; see isolate/warm.h. */
#pragma once

#include <glib.h>

typedef struct {
    GStrv command; /* runs with privileges: only the host's own, with forkpen's own arguments */
    char *key;     /* sandboxes share an interpreter only if this is equal */
} fp_warm;
