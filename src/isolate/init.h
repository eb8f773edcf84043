#pragma once

#include "base/wire.h"
#include "isolate/plan.h"

/* The life of a sandbox's PID 1. `create` holds its socket and the way into its cgroup. */
_Noreturn void fp_init_main(const fp_plan *plan, const fp_create_request *request,
                            fp_message *create);
