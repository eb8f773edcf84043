/*
 * Connections that have not yet shown a token. Each holds a thread, and by sending a byte now and
 * then could do so for ever, so the oldest are cut off as new ones arrive.
 */
#pragma once

void fp_stranger_arrived(int socket);

/* It has shown one, or is about to be closed. */
void fp_stranger_left(int socket);
