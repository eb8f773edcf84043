/* A plan as a person or a model wrote it, checked as far as it can be before anything runs. */
#pragma once

#include "core/tool.h"

enum {
    FP_LARGEST_PLAN = 1 << 20,
    FP_MOST_RETRIES = 100,
};

/* What can follow a failure. A critic chooses among the first four. Ends with NULL. */
extern const char *const fp_task_actions[];

typedef struct {
    const char *tenant; /* whose custom tools count, or NULL */
    int64_t most_steps;
    const json_t *earlier; /* the records of steps that have ended, or NULL */
} fp_plan_context;

/*
 * `plan` is one step, or {"steps": [...]}. Returns the steps in the order that they run: each with
 * an `id`, and with `ask`, or with `tool` and valid `args`.
 */
json_t *fp_plan_read(json_t *plan, const fp_plan_context *context, fp_error *err);

/* Its id, tool, depends_on and a one-line summary: nothing secret. */
json_t *fp_step_outline(const json_t *step);

/* The schema of a plan, for a model. */
json_t *fp_plan_schema(void);
