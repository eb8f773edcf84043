#pragma once

#include "providers/docker/engine.h"
#include "providers/provider.h"

/*
 * The engine's description of the image that a place is to run: the sandbox's or the configured
 * one, pulled if need be, and with a skill's requirements installed in an image made from it.
 */
json_t *fp_docker_image(const fp_engine *engine, const fp_place_request *request, fp_error *err);
