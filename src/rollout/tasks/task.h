/*
 * A task is a JSON object, whichever format it came in. It has the members of a line of JSON Lines,
 * as `fields` in line.c declares them, and always `id` and `sha256`. One from a Harbor folder has
 * `folder` in place of files and commands, and may have `image`, `workdir`, `build_timeout_s`,
 * `copies_environment`, and for each of "agent", "verifier" and "solution", `PHASE_env` and
 * `PHASE_hosts`. With `has_moved`, its folder is in forkpen's state and holds only the tests.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* Harbor starts a script from bash, which then also reads one whose first line is no `#!`. */
#define FP_HARBOR_START(script)                                                                   \
    "chmod +x " script " && if [ -x /bin/bash ]; then /bin/bash -c " script "; else " script "; " \
    "fi"

enum {
    FP_LARGEST_TASK = 16 << 20
};

json_t *fp_task_from_line(const char *text, size_t size, const char *fallback_id, fp_error *err);
json_t *fp_task_from_harbor(const char *folder, fp_error *err);

/* For those two: checks the members that all tasks share, and tidies `id` and `ports`. */
json_t *fp_task_validate(json_t *given, fp_error *err);

/* A member's string, or NULL; and its number, or `fallback`. */
static inline const char *fp_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static inline double fp_number(const json_t *object, const char *name, double fallback)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : fallback;
}
