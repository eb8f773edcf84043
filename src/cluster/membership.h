/*
 * Joining and leaving a cluster: servers that share a bucket and a key. S3's conditional writes
 * settle every race, and Kubernetes sees to it that two of the same name are never alive at once.
 */
#pragma once

#include "cluster/self.h"

/* A server does this once, before it takes calls. */
int fp_cluster_prepare(const fp_member_request *request, fp_error *err);

/* Tells the others where it listens for them. Until it leaves, calls are routed. */
int fp_cluster_join(const char *address, fp_error *err);

/* Saves every sandbox for the others. If one cannot be, it stays a member, to come back. */
int fp_cluster_leave(unsigned *saved, fp_error *err);
