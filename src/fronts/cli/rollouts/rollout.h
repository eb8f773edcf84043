/* What the commands for a rollout here and for one on a cluster share. */
#pragma once

#include "fronts/cli/command.h"

/* clang-format off */
#define FP_CLUSTER_FLAGS                            \
    { "--cluster", NULL, "cluster" },               \
    { "--pod-image", "IMAGE", "cluster_image" },    \
    { "--storage", "NAME", "cluster_storage" },     \
    { "--context", "NAME", "cluster_context" },     \
    { "--namespace", "NAME", "cluster_namespace" }, \
    { "--pods", "N", "cluster_pods" },              \
    { "--pod-cpus", "N", "cluster_cpus" },          \
    { "--pod-memory", "SIZE", "cluster_memory" },   \
    { "--detach", NULL, "cluster_detach" }
/* clang-format on */

/* Calls the command's tool with a progress bar, prints the summary, and returns the exit status. */
int fp_cli_follow_rollout(fp_invocation *cli);

/* Its summary; or the name of its Job, if that goes on. */
void fp_cli_print_rollout(const fp_invocation *cli, json_t *result);
