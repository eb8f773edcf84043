/*
 * A shell's folder, variables, functions, aliases and options, as a script that brings them back.
 * It is kept among the sandbox's belongings. It comes from the sandbox, and runs only there.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"

/* In a saved state, for the folder of a provider's place: the next one, or a fork's, is another. */
#define FP_ANY_SITE "/.forkpen-site"

enum {
    FP_LARGEST_SHELL_STATE = 1 << 20
};

/* Empty if none is saved. */
char *fp_shell_state_load(const fp_id *sandbox);

/* Where the shell says that it stands, or NULL. */
char *fp_shell_state_folder(const fp_id *sandbox);

/* These take a held sandbox, which for a copy is the second. */
int fp_shell_state_save(const fp_id *sandbox, const char *state, fp_error *err);
int fp_shell_state_copy(const fp_id *from, const fp_id *to, fp_error *err);
