/* A socket pair whose far end is served by threads, for a service that offers no byte stream. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/id.h"

enum {
    FP_MOST_PUMPS = 3
};

typedef struct {
    int socket; /* the threads' end */
    GThread *pumps[FP_MOST_PUMPS];
    GMutex lock;
    bool is_cut;
    fp_error loss; /* the first */
} fp_bridge;

/*
 * Starts the pumps, which join the socket to fp_bootstrap_script, and returns the stream to the
 * place's forkpen-far. `bridge` starts zeroed, and is to be closed on failure too.
 */
int fp_bridge_open(fp_bridge *bridge, const fp_id *place, const GThreadFunc *pumps, void *context,
                   fp_error *err);

/* Ends the stream both ways, which the pumps take as their cue. `why` may be NULL. */
void fp_bridge_cut(fp_bridge *bridge, const fp_error *why);
bool fp_bridge_is_cut(fp_bridge *bridge);

/* Why it was cut, to g_free; or NULL. */
char *fp_bridge_explain(fp_bridge *bridge);

/* Cuts it and awaits the pumps. It need not have been opened. */
void fp_bridge_close(fp_bridge *bridge);
