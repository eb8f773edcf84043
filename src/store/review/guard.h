/* Finds the chosen changes that would make the host run something, or reveal a secret, unasked. */
#pragma once

#include "store/review/finding.h"
#include "store/review/selection.h"

/* An array of fp_finding. */
GArray *fp_guard_check(const fp_selection *selection);
