/* Reads a command line against the commands' declarations. It touches nothing outside. */
#pragma once

#include "fronts/cli/command.h"

/* Fills `cli`, whose caller is set. Its command is NULL if none is named, and set on failure too.
 */
int fp_cli_parse(int argc, char **argv, fp_invocation *cli, fp_error *err);

void fp_invocation_clear(fp_invocation *cli);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_invocation, fp_invocation_clear)

/* The command with the longest name that the words begin with, and that name's length in words. */
const fp_command *fp_command_find(char *const *given, int count, int *used, fp_error *err);

/* A command's options, with those that it gets unasked; NULL past the last. */
const fp_option *fp_command_option_at(const fp_command *command, size_t index);

/* The declaration of the tool argument that an option sets, or NULL. */
const fp_arg *fp_option_arg(const fp_command *command, const fp_option *option);
