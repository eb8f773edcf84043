/*
 * libforkpen calls forkpen's tools, with JSON in and out. It talks to the server of the current
 * user and FORKPEN_HOME, and starts one if need be from `forkpend` on the PATH.
 *
 * Any number of threads may use one handle at once. Strings that are returned are to free().
 */
#ifndef FORKPEN_H
#define FORKPEN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct forkpen forkpen;

/* Any member may be left zero. */
typedef struct {
    int as_agent;        /* call in the agent's role, within the project */
    const char *folder;  /* in which the project is found; the current one by default */
    const char *policy;  /* a policy file for every call */
    const char *sandbox; /* for calls that name none */
} forkpen_options;

/* `options` may be NULL. On failure, returns NULL and sets `*error` unless that is NULL. */
forkpen *forkpen_connect(const forkpen_options *options, char **error);
void forkpen_close(forkpen *pen);

/*
 * Calls a tool with a JSON object, and returns the envelope: `ok`, then `result` or `error`. If the
 * server cannot be reached, that too is an envelope, with the code `unavailable`.
 */
char *forkpen_call(forkpen *pen, const char *tool, const char *arguments);

/* `stream` is 1 for stdout and 2 for stderr. Returning other than 0 kills the command. */
typedef int forkpen_output(void *context, int stream, const char *data, size_t size);

/* The same for `run` and `shell`, with the output passed on as it is written, and no input. */
char *forkpen_stream(forkpen *pen, const char *tool, const char *arguments, forkpen_output *output,
                     void *context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
