/* Starting a program under a policy that lists the ones allowed. Runs between vfork and exec. */
#pragma once

#include "isolate/protocol.h"

/*
 * Runs the first of the places that holds a program, if it is marked as listed and nothing in the
 * sandbox could have put it there. Otherwise returns why not, with errno set.
 */
fp_start_stage fp_exec_listed(char *const *places, char *const *arguments);
