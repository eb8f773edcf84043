/* A task as a person reads it, and its questions at their terminal. */
#pragma once

#include "fronts/cli/command.h"

enum {
    FP_EXIT_TASK_WAITS = 3
};

/*
 * Prints the events after this one until the task ends, or asks what cannot be answered here.
 * Returns the exit status.
 */
int fp_cli_follow_task(fp_invocation *cli, const char *id, json_int_t after);

/* Says why it failed, or what it waits for and how to answer. Returns the exit status. */
int fp_cli_conclude_task(const fp_invocation *cli, const json_t *task);

/* One line without its time, not yet escaped. */
char *fp_describe_task_event(const json_t *event);
