/*
 * The bytes in a tenant's steps and layers, each layer once. Counting them takes time for each
 * step, so a command is judged by the last count and what has been added since.
 */
#pragma once

#include "history/history.h"

/* Counts them; -1 on failure. */
int64_t fp_history_size(const char *tenant, fp_error *err);

/* At least as many as there are; -1 if they must be counted. */
int64_t fp_history_size_bound(const char *tenant);

/* For each step, once it is recorded. */
void fp_history_size_note(const fp_id *sandbox, const fp_step *step, int64_t number);

/* For history that arrived in another way, or a tenant that is gone. */
void fp_history_size_forget(const char *tenant);
