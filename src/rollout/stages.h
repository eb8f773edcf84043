/* Sandboxes that are prepared once, and forked by whoever asks for the same. Safe on any thread. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct fp_stages fp_stages;

/* With a `fresh_s`, one that is older is prepared anew, and so is one that failed. */
fp_stages *fp_stages_new(double fresh_s);

double fp_stages_fresh_s(const fp_stages *stages);

/* Removes the sandboxes. None may be in use. */
void fp_stages_free(fp_stages *stages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_stages, fp_stages_free)

typedef struct fp_stage fp_stage;

/*
 * Sets `*sandbox` as soon as there is one, also if it goes on to fail; and `*settings` to a
 * reference to those that its forks are to have.
 */
typedef int fp_stage_maker(void *context, fp_id *sandbox, fp_settings **settings, fp_error *err);

/* Waits while another thread prepares it. */
fp_stage *fp_stage_take(fp_stages *stages, const char *key, fp_stage_maker *make, void *context,
                        fp_error *err);
fp_settings *fp_stage_settings(const fp_stage *stage);

/* With the files that it had once it was prepared, whatever was done to its sandbox since. */
int fp_stage_fork(const fp_stage *stage, const fp_sandbox_spec *spec, fp_id *child, fp_error *err);

/* The few that were used last stay. Call with no sandbox held. */
void fp_stage_release(fp_stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_stage, fp_stage_release)
