/* What one command uses, and the limits that are its alone: CPU time, and blame for a full table
 * of processes. */
#pragma once

#include "limits/meter.h"

typedef struct fp_account fp_account;

/* Call before the command starts. Borrows both. `is_only`: the sandbox will run nothing else. */
fp_account *fp_account_open(const fp_meter *meter, const fp_limits *limits, bool is_only);
void fp_account_free(fp_account *account);

/* Where the command stands in its sandbox. */
typedef struct {
    unsigned keeper; /* its number */
    bool alone;      /* so what the sandbox holds, it holds */
} fp_standing;

/* Call after each reading of the meter, and by `*due`. Returns the limit that it broke, if any. */
fp_limit fp_account_check(fp_account *account, fp_standing standing, gint64 *due);

/* How the command ended, as its keeper reports it. */
typedef struct {
    int wait_status;
    fp_usage usage;     /* from the rusage of every process */
    int64_t stragglers; /* processes that were still there, and were killed */
    bool lingers;       /* some still are */
} fp_command_end;

/* Fills in the usage, and returns the limit that made the command fail, if any. */
fp_limit fp_account_close(fp_account *account, const fp_command_end *end, fp_usage *usage);

/* The limit whose rlimit sends the signal that a command ended by, if any. */
fp_limit fp_limit_behind_signal(const fp_limits *limits, int wait_status);
