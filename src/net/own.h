/* The ports on which this server listens, which no rule opens to a sandbox. Safe on any thread. */
#pragma once

#include "policy/destination.h"

typedef struct fp_own_port fp_own_port;

/* The API's `listener`, which is closed to every sandbox. */
fp_own_port *fp_own_port_close_to_all(int listener);

/* A published port, which is left to the rules for sandboxes of the same `tenant`, or of none. */
fp_own_port *fp_own_port_keep_for(const fp_destination *at, const char *tenant);

void fp_own_port_forget(fp_own_port *port);

bool fp_own_port_is_closed(const fp_address *address, uint16_t port, const char *tenant);
