/* The two providers whose place is a folder of this machine. */
#pragma once

#include "providers/provider.h"

extern const fp_provider fp_provider_directory, fp_provider_host;

extern const fp_provider_option fp_local_options[];

/* `whole_environment` is what forkpen-far, and so each command, begins with. */
int fp_local_start(const fp_place_request *request, char **whole_environment, fp_place *place,
                   fp_error *err);
void fp_local_stop(void *state);
int fp_local_remove_orphan(const fp_place_request *request, fp_error *err);
