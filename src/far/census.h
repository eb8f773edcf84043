/* What the processes of a place use, added up from /proc. */
#pragma once

#include <sys/types.h>

#include "tunnel/protocol.h"

fp_far_sample fp_census_take(pid_t init, const fp_far_question *question);
