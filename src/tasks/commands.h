/* What a step's text says about root. Like any reading of a script, it can miss things. */
#pragma once

#include "base/json.h"
#include "policy/shell/script.h"

/* NULL unless the step calls `shell` or `run`. */
fp_script *fp_step_script(const json_t *step);

/* The program's name; NULL for an action that is no command. */
const char *fp_action_program(const fp_action *action);

/* Whether it is sudo, or sudo runs it. */
bool fp_action_has_root(const fp_action *action);

bool fp_script_says_sudo(const fp_script *script);

/* How many commands change packages or services, and have no sudo. */
size_t fp_script_count_rootless(const fp_script *script);

/* Puts sudo before each of those, and before nothing else. */
void fp_step_add_sudo(json_t *step);
