/* Sandboxes that are prepared once, and forked by whoever asks for the same. Safe on any thread. */
#pragma once

#include "base/error.h"
#include "base/id.h"

typedef struct fp_stages fp_stages;

/* With a `fresh_s`, one that is older is prepared anew, and so is one that failed. */
fp_stages *fp_stages_new(double fresh_s);

double fp_stages_fresh_s(const fp_stages *stages);

/* Removes the sandboxes. None may be in use. */
void fp_stages_free(fp_stages *stages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_stages, fp_stages_free)

typedef struct fp_stage fp_stage;

/* Sets `*sandbox` as soon as there is one, also if it goes on to fail. */
typedef int fp_stage_maker(void *context, fp_id *sandbox, fp_error *err);

/* Waits while another thread prepares it. */
fp_stage *fp_stage_take(fp_stages *stages, const char *key, fp_stage_maker *make, void *context,
                        fp_error *err);
const fp_id *fp_stage_sandbox(const fp_stage *stage);

/* The few that were used last stay. Call with no sandbox held. */
void fp_stage_release(fp_stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_stage, fp_stage_release)
