/* What the Markdown of a skill file says. */
#pragma once

#include "base/json.h"

/*
 * Those of `name`, `description`, `prompt`, `tools` and `requirements` that its title and sections
 * give. The last two are arrays.
 */
json_t *fp_markdown_read(const char *text);

/* The pip, uv and npm commands in it, each once. */
GStrv fp_markdown_install_lines(const char *text);
