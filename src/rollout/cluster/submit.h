/* Hands a rollout to a Kubernetes cluster. */
#pragma once

#include "rollout/run.h"

/* For the tool. Their prefix keeps them out of a run's settings, and from its pods. */
/* clang-format off */
#define FP_CLUSTER_ARGS                                                                            \
    { "cluster", FP_BOOLEAN, "Make the attempts in a Job on Kubernetes, through kubectl" },        \
    { "cluster_image", FP_STRING, "forkpen's image, as the nodes pull it; $FORKPEN_POD_IMAGE" },   \
    { "cluster_storage", FP_STRING, "The s3 target for tasks and results; by default the usual" }, \
    { "cluster_context", FP_STRING, "A context of the kubeconfig; by default its current one" },   \
    { "cluster_namespace", FP_STRING, "The Job's namespace; by default the context's" },           \
    { "cluster_pods", FP_INTEGER, "How many pods share the attempts; 2" },                         \
    { "cluster_cpus", FP_NUMBER, "Processors for each pod; 2" },                                   \
    { "cluster_memory", FP_SIZE, "Memory for each pod; 4GiB" },                                    \
    { "cluster_detach", FP_BOOLEAN, "Return once a pod is at work, and leave the Job running" }
/* clang-format on */

/* Refuses what cannot work on a cluster, and a cluster's arguments without one. */
int fp_cluster_check_args(const fp_call *call, fp_error *err);

/* fp_rollout_run, here or on the cluster as the call says. A folder's own Job is followed again. */
int fp_rollout_run_anywhere(fp_call *call, const fp_rollout *rollout, fp_error *err);
