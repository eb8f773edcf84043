/* Holds one command to its own limits and to its sandbox's. Timeouts are the caller's. */
#pragma once

#include "live/command/process.h"

typedef struct fp_budget fp_budget;

/* Call before the command starts, or before the shell is given it. Borrows `live`. */
fp_budget *fp_budget_begin(fp_live *live, const fp_limits *limits);
void fp_budget_free(fp_budget *budget);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_budget, fp_budget_free)

/*
 * Call by the time in `*due`, with the process that runs the command. If this returns a limit, kill
 * that process. Where the limit is the sandbox's, fp_budget_end kills the rest.
 */
fp_limit fp_budget_check(fp_budget *budget, const fp_process *process, gint64 *due);

/* Fills in the usage, and returns the limit that ended the command or that it broke, if any. */
fp_limit fp_budget_end(fp_budget *budget, const fp_exit_report *report, fp_usage *usage);

/* Adds to a command's message, which may be NULL, what there is to say of the sandbox's limits. */
void fp_budget_comment(fp_budget *budget, fp_limit limit, char **message);
