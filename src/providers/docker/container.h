/* What a container is made with. */
#pragma once

#include "providers/provider.h"

/* A volume, which holds forkpen-far and a folder in which anybody may make the place's. */
#define FP_DOCKER_VOLUME "/forkpen"
#define FP_DOCKER_OPEN_FOLDER "work"

/* An engine drops what it cannot enforce, with a warning at most. `info` is its description. */
int fp_container_check(const json_t *info, const fp_place_request *request, fp_error *err);

/* The body for /containers/create. */
json_t *fp_container_describe(const fp_place_request *request, const char *image, fp_error *err);

json_t *fp_container_guarantees(const json_t *config);
