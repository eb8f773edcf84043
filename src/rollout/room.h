/* The machine's processors and memory, shared out among all of this server's attempts. */
#pragma once

#include "core/tool.h"

typedef struct {
    int64_t millicpus, memory;
} fp_share;

/* What an attempt at a task holds from start to end. */
fp_share fp_share_of_attempt(const json_t *task);

/* And besides, while something runs: a processor, if the task does not say how many it needs. */
fp_share fp_share_of_command(const json_t *task);

/* For grading an episode, which holds nothing otherwise. */
fp_share fp_share_of_verifier(const json_t *task);

typedef struct {
    fp_share share; /* zero unless it is held */
} fp_room;

/* Waits until it fits. Fails if it never can, or once the caller has gone. */
int fp_room_take(fp_room *room, fp_share share, const fp_caller *caller, fp_error *err);
void fp_room_leave(fp_room *room);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_room, fp_room_leave)
