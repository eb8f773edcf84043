/* An episode's task: beside its sandbox and out of its sight, so that it outlasts a restart. */
#pragma once

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"

int fp_episode_store(const fp_id *sandbox, json_t *task, fp_error *err);

/* `not_found` for a sandbox that is no episode. */
json_t *fp_episode_recall(const fp_id *sandbox, fp_error *err);

/* Writes a Harbor task's tests as an archive. */
int fp_episode_pack_tests(const json_t *task, int archive, fp_error *err);

/* Keeps them beside the sandbox, and changes the task to say so. */
int fp_episode_unpack_tests(const fp_id *sandbox, json_t *task, int archive, fp_error *err);
