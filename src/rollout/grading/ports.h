/* Lets a verifier reach an agent's service: TCP ports of one sandbox's loopback, in another's. */
#pragma once

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"
#include "net/egress.h"

typedef struct fp_port_bridge fp_port_bridge;

/* A port on which nothing listens stays closed. The client must stay mounted meanwhile. */
fp_port_bridge *fp_port_bridge_open(fp_egress *client, const fp_id *service, const json_t *ports,
                                    fp_error *err);
void fp_port_bridge_close(fp_port_bridge *bridge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_port_bridge, fp_port_bridge_close)
