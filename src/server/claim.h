/* Becoming the one server of a state folder. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Opens the state folder, takes its lock and listens. Returns 1 and the listening socket, or 0 if
 * another server is answering there, or -1.
 */
int fp_claim_state(const char *path, int *listener, fp_error *err);

/* False once somebody has removed the state folder. */
bool fp_claim_stands(void);

/* Makes new clients start a server of their own, which waits for this one to exit. */
void fp_claim_withdraw(void);
