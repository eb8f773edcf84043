#pragma once

#include "fronts/cli/command.h"

/* Calls a paged tool and prints its list, with each row's `bytes` as a size. */
int fp_cli_list_sized(fp_invocation *cli, const char *list, const fp_column *columns);
