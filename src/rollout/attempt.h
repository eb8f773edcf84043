/* One attempt at a task, from its sandbox to its record. */
#pragma once

#include "model/model.h"
#include "rollout/arena.h"

#define FP_AGENT_MODEL "model"
#define FP_AGENT_ORACLE "oracle"
#define FP_AGENT_IDLE "idle"

/* What a run's attempts have in common. */
typedef struct {
    const fp_arena *arena;
    const char *agent; /* NULL in a replay, which ends with its script or at a difference */
    const fp_model *model;
    int64_t max_turns, token_budget; /* the second is 0 for none */
    bool keep;
    json_t *script;      /* a record whose first steps are taken again, or NULL */
    size_t script_steps; /* how many */
} fp_attempt_plan;

/* The id that an attempt has wherever and whenever it is made. `number` counts from 1. */
char *fp_attempt_id(const fp_attempt_plan *plan, const char *task_id, int64_t number);

/* Its record, which says so if it failed; or NULL if the caller has gone. Changes `task`. */
json_t *fp_attempt_make(const fp_attempt_plan *plan, json_t *task, int64_t number,
                        fp_http_client *client);
