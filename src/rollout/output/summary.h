/* What a run's records add up to. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* {attempts, tasks, graded, passed, errors, first_error?, restored, doubts, first_doubt?,
 * mean_reward, pass_at, usage} */
json_t *fp_summarize(const char *run, fp_error *err);

/* The chance that k of a task's `graded` attempts, drawn at random, include one that passed. */
double fp_pass_at(int64_t k, int64_t graded, int64_t passed);
