/*
 * Init's keepers. Forking one is a fifth of a short command's time, so when one has ended another
 * is forked to wait in its place.
 */
#pragma once

#include "isolate/keeper.h"

/* Has a keeper serve this socket. */
void fp_keepers_start(const fp_keeper_events *events, int socket, uint32_t number);

/* Reaps what has ended. */
void fp_keepers_tend(const fp_keeper_events *events);

/* Whether init has any child but waiting keepers. */
bool fp_keepers_any_busy(void);
