/*
 * A command's share of its tenant's quotas. Memory is reserved, not measured: a sandbox counts
 * with its whole limit for as long as anything runs in it.
 */
#pragma once

#include "sandbox/sandbox.h"

typedef struct fp_claim fp_claim;

/* `*claim` stays NULL for a sandbox with no tenant. */
int fp_claim_take(const fp_sandbox *sandbox, fp_claim **claim, fp_error *err);

void fp_claim_release(fp_claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_claim, fp_claim_release)

typedef struct {
    int64_t running, memory;
} fp_claimed;

fp_claimed fp_claims_of(const char *tenant);
