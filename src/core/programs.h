/* A policy's list of programs. The sandbox finds the program, so only it can finish the check. */
#pragma once

#include "core/tool.h"

/*
 * For fp_program.places: where the call's `argv` would be looked for from `folder`. NULL if it has
 * no `argv`, or its policies list no programs.
 */
GStrv fp_program_places(const fp_call *call, char **environment, const char *folder);
