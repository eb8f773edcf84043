/* A container's standard streams, which the engine interleaves on one connection. */
#pragma once

#include "base/error.h"

typedef struct fp_attached fp_attached;

/* `path` is the engine's socket. `*stream` gets a socket for its input and output alone. */
fp_attached *fp_attach(const char *path, const char *container, int *stream, fp_error *err);
void fp_attached_free(fp_attached *attached);

/* The start of what it wrote to its standard error, to g_free. */
char *fp_attached_errors(fp_attached *attached);
