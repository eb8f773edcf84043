/* Which step wrote each line of a file. */
#pragma once

#include "store/stack.h"

typedef struct {
    GString *text;   /* the latest version; NULL if it is gone, binary, too large or unknown */
    GArray *origins; /* an int64_t for each of its lines: 0 if no step wrote it */
} fp_blame;

void fp_blame_clear(fp_blame *blame);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_blame, fp_blame_clear)

/* Takes in what the next step did to the file, as fp_files_compare gives it. */
void fp_blame_advance(fp_blame *blame, const fp_files *files, const fp_change *change,
                      int64_t step);
