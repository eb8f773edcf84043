/*
 * One view of the host, with its spawner, its watches and a few instances built ahead. Pools are
 * shared by equal requests, and replaced when the host has changed under them. Safe on any thread.
 */
#pragma once

#include "providers/native/instance.h"
#include "providers/native/warm.h"
#include "view/watch.h"

typedef struct {
    fp_system_request system;
    char **hide;
    char **show;
    char **read_only; /* patterns for paths of the project */
    fp_warm warm;     /* or zeroes */
} fp_pool_request;

typedef struct fp_pool fp_pool;

fp_pool *fp_pool_acquire(const fp_pool_request *request, fp_error *err);
void fp_pool_release(fp_pool *pool);

/* Whether acquiring it again would give the same view. */
bool fp_pool_is_current(const fp_pool *pool, const fp_project *project);

/* NULL where there is no such tree on the host. */
fp_watch *fp_pool_watch(const fp_pool *pool, fp_tree tree);

/* A ready instance. `*pooled` says whether it had been built ahead, as only one with no layers is.
 */
fp_instance *fp_pool_take(fp_pool *pool, const fp_limits *limits, const fp_lower_layers *lower,
                          bool *pooled, fp_error *err);

/* Lets an instance's next command see the host as it was when the pool's watches last began. */
int fp_pool_refresh(const fp_pool *pool, fp_instance *instance, bool shared, fp_error *err);

/* Frees a used instance, and with `refill` builds others for the next callers. */
void fp_pool_give_back(fp_pool *pool, fp_instance *used, bool refill);

/* Ends the pools that nobody has used for this long. */
void fp_pools_expire(gint64 idle_us);
