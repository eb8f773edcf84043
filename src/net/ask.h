/* Destinations that no rule lists, under a policy that leaves them to the operator. */
#pragma once

#include "net/egress.h"

/* Returns 0 if this connection may go on. It may wait for the answer. */
int fp_ask_about(fp_passage *passage, const fp_settings *settings, const fp_destination *to,
                 fp_error *err);
