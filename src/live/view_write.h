/* Changes a mounted sandbox's files from outside, as one of its own processes would. */
#pragma once

#include "store/content.h"

/*
 * Makes `path` under `view` absent unless it has entries, or a folder, or with one rename a file or
 * link of that version with `bytes`. It follows no link. Returns -1 with errno set.
 */
int fp_view_write(int view, const char *path, const fp_version *version, const GString *bytes);
