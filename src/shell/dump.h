#pragma once

#include <glib.h>

/*
 * The script that brings a shell back, from what `declare -p; umask -p; alias -p; declare -f`
 * printed in one that was started with `environment`. NULL if it is something else.
 */
char *fp_shell_state_from_dump(const char *dump, char **environment);
