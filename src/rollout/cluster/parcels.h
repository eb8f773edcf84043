/* What a run's arguments name on this machine, on its way through the bucket to the pods. */
#pragma once

#include "rollout/cluster/depot.h"
#include "rollout/run.h"

/*
 * Uploads it, and changes `args` to where a pod will have it. Returns what fp_parcels_receive is to
 * fetch: {NAME: whether to unpack it}.
 */
json_t *fp_parcels_send(const fp_depot *depot, const fp_rollout *rollout, const fp_policy *policy,
                        json_t *args, fp_error *err);

int fp_parcels_receive(const fp_depot *depot, json_t *parcels, fp_error *err);

/* The parcel that says which attempts were finished before the Job began. */
#define FP_FINISHED "finished"
