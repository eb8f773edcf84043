/* Finds the chosen changes by which the host would run something, or lose a secret or history. */
#pragma once

#include "store/review/finding.h"
#include "store/review/selection.h"

/* An array of fp_finding. */
GArray *fp_guard_check(const fp_selection *selection);
