#pragma once

#include "model/model.h"

/* Has the model draft `count` tasks for a skill, given as its text. Returns them as JSON Lines. */
GString *fp_generate_tasks(const fp_model *model, const char *skill, int64_t count,
                           const fp_caller *caller, fp_error *err);
