/* A container's standard streams, which the engine interleaves on one connection. */
#pragma once

#include "providers/docker/engine.h"

typedef struct fp_attached fp_attached;

/* `*stream` gets a socket for its input and output alone. */
fp_attached *fp_attach(const fp_engine *engine, const char *container, int *stream, fp_error *err);
void fp_attached_free(fp_attached *attached);

/* The start of what it wrote to its standard error, to g_free. */
char *fp_attached_errors(fp_attached *attached);
