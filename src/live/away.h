/*
 * What is particular to a sandbox that runs in a provider's place. It is frozen, so it knows
 * nothing of the host, and its layers are copies. The place stays between commands.
 */
#pragma once

#include "live/live.h"
#include "providers/site/site.h"

struct fp_away {
    fp_site *site;
    gint64 interval_us; /* between two looks at its limits */

    /* Guarded by the sandbox's lock. */
    bool may_have_written; /* since changes were last taken */
    bool was_active;       /* as they were */
    bool loss_reported;
    gint64 next_look, last_used;
    int64_t recorded_disk;
    fp_far_sample sample; /* the latest */
};

int fp_away_start(fp_live *live, const fp_sandbox *held, fp_error *err);
void fp_away_stop(fp_live *live);

bool fp_away_may_have_written(fp_live *live);

/* As fp_mirror_take. */
int fp_away_take(fp_live *live, const fp_id *layer, fp_error *err);
void fp_away_confirm(fp_live *live, int64_t bytes);

/* Call these without the lock. */

/* Measures it now, and also gives the CPU time under that keeper. False if it is lost. */
bool fp_away_sample(fp_live *live, unsigned keeper, fp_far_sample *sample);

/* Measures it if that is due, and returns the polled limit that it breaks, if any. */
fp_limit fp_away_look(fp_live *live, gint64 *due);

/* Call after each command: the limit that the place's kernel has enforced since the last. */
fp_limit fp_away_blame(fp_live *live);

/* Call with the lock. */
int64_t fp_away_disk(const fp_live *live);
