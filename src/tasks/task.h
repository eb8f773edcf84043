/*
 * A task is a plan that runs in one sandbox, and goes with that sandbox. One thread at a time has
 * claimed it and may change it; everybody else reads what was saved.
 */
#pragma once

#include "core/tool.h"

typedef enum {
    FP_TASK_RUNNING,
    FP_TASK_AWAITING_PERMISSION,
    FP_TASK_AWAITING_INPUT,
    FP_TASK_AWAITING_REVIEW,
    FP_TASK_COMPLETED,
    FP_TASK_FAILED,
    FP_TASK_CANCELLED,
} fp_task_state;

extern const char *const fp_task_states[]; /* ends with NULL */

typedef enum {
    FP_TASK_UNDISTURBED,
    FP_TASK_IS_CANCELLED,
    FP_TASK_IS_OVERDUE,
    FP_TASK_IS_SUSPENDED, /* the next server takes it up */
} fp_task_disturbance;

typedef struct {
    char id[13];
    fp_id sandbox;
    fp_task_state state;
    /* What it was started with: giver, limits, goal, planner and critic. It holds secrets. */
    json_t *brief;
    json_t *progress; /* question, error, wants_plan, and counts against the limits */
    struct {
        int64_t position; /* 0 if none is in hand */
        json_t *spec;     /* see plan.h. It holds secrets */
        json_t *record;   /* what `task_status` shows of it */
    } step;
    int64_t last_event;

    /* These go into the next save. */
    json_t *news;          /* events */
    json_t *plan;          /* steps that replace those that have not ended, or NULL */
    int64_t unsaved_bytes; /* of results, which count against a tenant's disk */

    /* These are never saved. */
    char *password; /* for the step in hand, once sudo has accepted it */
    int line[2];    /* the first hangs up when the task is disturbed */
    gint64 counted_until;

    /* Guarded by claims.c. */
    fp_task_disturbance disturbance;
    gint64 deadline;
    bool is_idle;
} fp_task;

static inline bool fp_task_has_ended(fp_task_state state)
{
    return state >= FP_TASK_COMPLETED;
}

fp_task_state fp_task_state_named(const char *name);

/* A member's value; NULL or 0 if it has none. */
const char *fp_member_text(const json_t *object, const char *key);
int64_t fp_member_count(const json_t *object, const char *key);
bool fp_member_is(const json_t *object, const char *key, const char *text);

/* Adds one, and returns the sum. */
int64_t fp_member_increment(json_t *object, const char *key);

/* These change it in memory, and take over their JSON. */
void fp_task_tell(fp_task *task, const char *type, json_t *data);
void fp_task_ask(fp_task *task, fp_task_state state, json_t *question);
void fp_task_go_on(fp_task *task, json_t *answer);
void fp_task_set_step_state(fp_task *task, const char *state);
void fp_task_end(fp_task *task, fp_task_state state, json_t *error);
void fp_task_fail(fp_task *task, const char *code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Has the step in hand run again, with a permission and a password of its own. */
void fp_task_rearm_step(fp_task *task);

/* Adds the time since this was last called, if it was running, and returns what is left. */
double fp_task_count_time(fp_task *task);
