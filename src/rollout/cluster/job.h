/* A run's Indexed Job, with the Secret that it owns. Kubernetes places and retries the shards. */
#pragma once

#include "rollout/cluster/kubectl.h"

#define FP_POD_FOLDER "/work"

enum {
    FP_EXIT_FAILS_JOB = 3 /* of a shard that another try would not help */
};

typedef struct {
    const char *name, *image;
    int64_t pods, memory;
    double cpus;
    json_t *orders; /* for the shards; only the Secret has them */
} fp_job_spec;

/* Names every permission that a run needs and the caller lacks. */
int fp_kube_job_check_permissions(const fp_kubectl *kubectl, fp_error *err);

int fp_kube_job_create(const fp_kubectl *kubectl, const fp_job_spec *spec, fp_error *err);

/* Returns once it and its pods are gone, if it was there. */
int fp_kube_job_delete(const fp_kubectl *kubectl, const char *name, fp_error *err);

typedef struct {
    enum {
        FP_SHARDS_WORK,
        FP_SHARDS_WAIT,  /* for room in the cluster */
        FP_SHARDS_PULL,  /* a node failed to get the image, and will try again */
        FP_SHARDS_STUCK, /* a pod cannot be made or started */
        FP_SHARDS_FAILED,
        FP_SHARDS_DONE,
        FP_SHARDS_GONE,
    } state;
    fp_error cause; /* unless they work or are done */
} fp_job_health;

int fp_kube_job_examine(const fp_kubectl *kubectl, const char *name, fp_job_health *health,
                        fp_error *err);
