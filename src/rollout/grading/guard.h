/* Which paths the verifier gets as they were before the agent began. */
#pragma once

#include "sandbox/settings.h"

#define FP_TESTS_FOLDER "/tests"
#define FP_REWARD_FOLDER "/logs/verifier"

typedef struct fp_guard fp_guard;

/*
 * One that `keeps_installed` leaves out the places where programs and their settings go: honest
 * work may lie there as well as a trick.
 */
fp_guard *fp_guard_new(const json_t *task, const fp_settings *settings, bool keeps_installed);
void fp_guard_free(fp_guard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_guard, fp_guard_free)

typedef enum {
    FP_UNGUARDED,
    FP_GUARDED,
    FP_TRUSTED, /* by the task or the operator, with all that it holds */
} fp_standing;

/* Of an absolute path, given that of its folder. */
fp_standing fp_guard_standing(const fp_guard *guard, const char *path, fp_standing of_folder);
fp_standing fp_guard_standing_from_root(const fp_guard *guard, const char *path);

/* Whether a guarded path lies beneath it, so that it must not become a link or a file. */
bool fp_guard_leads_to_any(const fp_guard *guard, const char *path);

/* Whether it is on the way to one by its own name, and not through a wildcard. */
bool fp_guard_names_folder(const fp_guard *guard, const char *path);

/* Whether one beneath it may have been there at first, so that it must not be made anew either. */
bool fp_guard_leads_to_original(const fp_guard *guard, const char *path);

/* The verifier's PATH, in which the agent's own folders come last. */
char *fp_guard_search_path(const fp_settings *settings);
