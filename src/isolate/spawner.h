#pragma once

#include "isolate/plan.h"

/* Call in the root that was built. Tells the server that it is ready, and makes its sandboxes. */
_Noreturn void fp_spawner_serve(const fp_plan *plan);
