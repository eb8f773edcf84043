/* The code interpreter's endpoints, on the contexts of `run_code`. */
#pragma once

#include "fronts/e2b/visit.h"

fp_e2b_answer fp_e2b_execute, fp_e2b_create_context, fp_e2b_list_contexts, fp_e2b_restart_context,
    fp_e2b_remove_context;
