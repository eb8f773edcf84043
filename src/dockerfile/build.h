/* Builds an image from a single-stage Dockerfile. */
#pragma once

#include "images/pull.h"

typedef struct {
    const fp_image *image; /* what has been built so far; its `workdir` is where to start */
    char **argv;
    char **arguments; /* NAME=VALUE, beside the image's own variables */
    int folder;       /* to move the root's upper folder into, as in fp_image_layer_order */
} fp_build_command;

typedef struct {
    const char *context, *dockerfile; /* canonical */
    char **arguments;                 /* NAME=VALUE */
    bool anew;
    fp_image_puller *puller; /* its watcher hears of each step */
    int (*run)(void *context, const fp_build_command *command, fp_error *err);
    void *run_context;
} fp_build_request;

/* `*was_cached` says that no step had to be taken. */
fp_image *fp_build(const fp_build_request *request, bool *was_cached, fp_error *err);
