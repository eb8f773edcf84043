/* How a call that drives many others reports, and learns that nobody waits for it. */
#pragma once

#include "core/tool.h"

/*
 * Publishes an event, and writes {"event": TYPE, ...} as a line to the caller's stream if it has
 * one. Takes over `data`. `type` is a literal. Safe on any thread.
 */
void fp_feed(const fp_caller *caller, const char *type, json_t *data);

/* Whether the caller has hung up, or the server is stopping. */
bool fp_caller_is_gone(const fp_caller *caller);
