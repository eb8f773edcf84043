/* From what a verifier or an agent wrote to a reward. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

/*
 * Reads a number, or an object of them, into `grade`. An object becomes `rewards`, and its only
 * member, or the one named "reward", is the reward.
 */
int fp_reward_read(const char *text, json_t *grade, fp_error *err);

/* Whether the answer, or its last line, is the expected one, but for CRs and surrounding space. */
bool fp_answer_matches(const char *answer, const char *expected);

/* Whether its last line is that number, however it is written. `number` may be NULL. */
bool fp_answer_is_number(const char *answer, const json_t *number);

/* Without the space around it. */
char *fp_last_line(const char *text);
