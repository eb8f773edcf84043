/* What `--hide` means. People type paths there, which as bare patterns would often match nothing.
 */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

/* As patterns from the top of the project `root`, which may be NULL. Commands start in `folder`. */
GStrv fp_hidden_paths_read(const fp_call *call, const char *root, const char *folder,
                           fp_error *err);

/* What a sandbox is not shown of its project today, in order and from the project's top. */
GStrv fp_hidden_paths_list(const fp_settings *settings, size_t most, fp_error *err);
