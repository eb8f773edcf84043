/* A tenant's record: its ceiling policy and its quotas. Safe on any thread. */
#pragma once

#include "policy/policy.h"

/* Zero is no quota. */
typedef struct {
    int64_t sandboxes, running, memory, disk;
    double calls_per_s;
} fp_quotas;

typedef struct {
    char *name;
    const fp_policy *policy;
    fp_quotas quotas;
    int64_t created_us;
    int64_t calls; /* so far */
    double cpu_time_s;
} fp_tenant;

void fp_tenant_clear(fp_tenant *tenant);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_tenant, fp_tenant_clear)

/* One that is unknown, or is being removed, is not_found. */
int fp_tenant_find(const char *name, fp_tenant *tenant, fp_error *err);

/* With the default policy and no quotas. Returns 1, or 0 if there already is one, or -1. */
int fp_tenant_add(const char *name, fp_error *err);

/* Writes its policy and quotas. */
int fp_tenant_save(const fp_tenant *tenant, fp_error *err);

/* In order, without those that are being removed. */
GStrv fp_tenant_names(fp_error *err);

void fp_tenant_charge_cpu(const char *name, double seconds);

/* "TENANT/NAME", or a copy of the name for no tenant: how the administrator writes it. */
char *fp_tenant_qualify(const char *tenant, const char *name);
