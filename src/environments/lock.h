/* A skill's lock: every package with its version and hashes, and the requirements that led there.
 */
#pragma once

#include "assets/kit.h"
#include "environments/install.h"

/* What to install: the lock if there is one, and else what the skill declares. */
fp_requirements *fp_requirements_of(const fp_kit *kit, bool suggested, json_t *notes,
                                    fp_error *err);

/* Resolves the job's requirements against the indexes. Returns the lock's text. */
char *fp_lock_make(const fp_install_job *job, bool suggested, fp_requirements **locked,
                   fp_error *err);
