/* The lines of trajectories.jsonl. docs/rollouts.md describes them. */
#pragma once

#include "core/tool.h"
#include "rollout/lines.h"
#include "rollout/tasks/task.h"

#define FP_TRAJECTORIES "trajectories.jsonl"

enum {
    FP_RECORD_FORMAT = 1
};

/* `path` is that file, or the folder that holds it. */
int fp_records_open(fp_lines *lines, const char *path, fp_error *err);

/*
 * The current line's record; unless `whole`, only what comes before `messages`. A last line that is
 * still being written, or never will be whole, gives 0.
 */
int fp_record_parse(const fp_lines *lines, bool whole, json_t **record, fp_error *err);

/* Releases `*record`, and gives 1 with the next one or 0 at the end. */
int fp_records_next(fp_lines *lines, bool whole, json_t **record, fp_error *err);

/* A reference is a run's folder or file, alone or with /ID after it. */
typedef struct {
    char *path;   /* for fp_records_open */
    char *folder; /* of the run */
    char *id;     /* or NULL */
} fp_reference;

int fp_reference_read(fp_reference *reference, const fp_caller *caller, const char *text,
                      fp_error *err);
void fp_reference_clear(fp_reference *reference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_reference, fp_reference_clear)

/* The whole record that it names. Without an id, the run must have just one. */
json_t *fp_reference_find(const fp_reference *reference, fp_error *err);

/* Where the agent's message of a step, counted from 0, is among the messages; else their count. */
size_t fp_step_position(const json_t *messages, size_t step);

/* {path, reward} if the reward would be higher with what the agent installed; else NULL. */
static inline json_t *fp_record_doubt(const json_t *record)
{
    return json_object_get(json_object_get(record, "verifier"), "doubt");
}

static inline bool fp_record_has_failed(const json_t *record)
{
    return json_is_object(json_object_get(record, "error"));
}
