/*
 * A sandbox may need a place long after its creator has gone. The variables that the creator lent
 * to its provider are kept for that, in memory alone. Safe on any thread.
 */
#pragma once

#include "services/service.h"

/* Those of the kind's variables that are set; NULL if none is. */
GStrv fp_loan_select(const fp_service_kind *kind, char **environment);

/* Returns a name for them that says nothing of their values, to free. */
char *fp_loan_keep(char **variables);

/* NULL for NULL, and for a name that another server gave. */
GStrv fp_loan_recall(const char *name);
