/* Brings a cluster's records into the run's folder, each once, and clears up after its Job. */
#pragma once

#include "rollout/cluster/ticket.h"

/*
 * Until the run is over, and then `result` is a local run's. With `detach`, only until a pod is at
 * work or waits for room. The Job goes on if the caller leaves.
 */
int fp_cluster_follow(const fp_ticket *ticket, fp_run_folder *folder, bool detach, json_t *result,
                      fp_error *err);

/* Ends the Job and keeps what it made. Whoever is following it does the second part. */
int fp_cluster_cancel(const fp_ticket *ticket, const char *out, json_t *result, fp_error *err);
