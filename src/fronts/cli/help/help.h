/* Help and the reference page, both written from the declarations. */
#pragma once

#include "fronts/cli/command.h"

/* One command's help, or with NULL the list of commands. `columns` is 0 off a terminal. */
void fp_help_print(const fp_command *command, FILE *out, unsigned columns);

/* The same in roff. */
void fp_man_print(const fp_command *command, FILE *out);

/* The content of docs/reference.md. */
void fp_reference_print(FILE *out);

/* "forkpen diff [OPTIONS] [NAME]", "--timeout D", and what that option does. Each is to free. */
char *fp_help_synopsis(const fp_command *command);
char *fp_help_option_name(const fp_option *option);
char *fp_help_option_text(const fp_command *command, const fp_option *option);
