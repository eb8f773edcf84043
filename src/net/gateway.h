/* A mounted sandbox's proxy, and its forwarded and published ports. Safe on any thread. */
#pragma once

#include "net/egress.h"
#include "sandbox/sandbox.h"

typedef struct fp_gateway fp_gateway;

/* Takes the listener and the channel out of a ready instance's handles. */
fp_gateway *fp_gateway_open(const fp_sandbox *sandbox, int *handles, fp_error *err);

/* No process is left in the sandbox. Frees its published ports at once. */
void fp_gateway_close(fp_gateway *gateway);

/* Closes it if need be. */
void fp_gateway_free(fp_gateway *gateway);

fp_egress *fp_gateway_egress(const fp_gateway *gateway);

/* A new reference to the egress of the sandbox's open gateway, or NULL. */
fp_egress *fp_gateway_find(const fp_id *sandbox);

/* Puts settings in force there. Returns whether it has one; or -1, and nothing has changed. */
int fp_gateway_update(const fp_id *sandbox, fp_settings *settings, fp_error *err);
