/* A run that is on a cluster, as cluster.json in its folder describes it until it is over. */
#pragma once

#include "rollout/cluster/depot.h"
#include "rollout/cluster/kubectl.h"
#include "rollout/output/folder.h"

#define FP_TICKET_FILE "cluster.json"

enum {
    FP_TICKET_FORMAT = 1
};

typedef struct {
    /*
     * job, context, namespace, server, storage: where it is. No secret is among them.
     * request: a hash of what was asked for.   submitted: whether the Job has its Secret.
     * total, resumed: attempts.   kept: the records that the folder had.
     * parts: how many of each shard's the folder has.   result: what a local run would report too.
     */
    json_t *facts;
    fp_service *bucket;
    fp_kubectl kubectl;
    fp_depot depot;
} fp_ticket;

/* Takes over `facts`, of which it needs `job`, and finds the cluster and the bucket. */
int fp_ticket_open(fp_ticket *ticket, const fp_caller *caller, json_t *facts, fp_error *err);

bool fp_ticket_exists(const char *folder);
int fp_ticket_load(fp_ticket *ticket, const fp_caller *caller, const char *folder, fp_error *err);
int fp_ticket_save(const fp_ticket *ticket, const fp_run_folder *folder, fp_error *err);

/* Once the Job is gone: empties the run's part of the bucket, and removes the file. */
int fp_ticket_discard(const fp_ticket *ticket, const fp_run_folder *folder, fp_error *err);

void fp_ticket_clear(fp_ticket *ticket);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_ticket, fp_ticket_clear)
