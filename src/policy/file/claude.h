/* An entry of the `commands` lists: a bare pattern, or a rule in Claude Code's syntax. */
#pragma once

#include "policy/file/entries.h"

int fp_draft_add_rule(fp_draft *draft, fp_verdict verdict, const char *text, int line,
                      fp_error *err);
