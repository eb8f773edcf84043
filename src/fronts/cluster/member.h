/* `serve` as a member of a cluster. */
#pragma once

#include "cluster/self.h"
#include "fronts/http/listener.h"

/*
 * Joins, and returns the listener for other members, at an `address` that they can reach. It sets
 * up `*public`, whose listener is started next.
 */
fp_listener *fp_member_start(const fp_member_request *request, const char *address,
                             fp_listener_request *public, fp_error *err);

/* Once both listeners have drained: saves the sandboxes, leaves, and stops this listener. */
int fp_member_stop(fp_listener *members, unsigned *saved, fp_error *err);
