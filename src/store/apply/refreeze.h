/* A frozen sandbox cannot follow the host, so a sync has to bring it the host's files. */
#pragma once

#include "store/apply/revision.h"

/* Gives each path that the sandbox has not changed the host's version, unless that is hidden. */
int fp_refreeze(fp_revision *revision, fp_error *err);
