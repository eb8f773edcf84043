/* Whether a tenant, and the machine, have room for more. None of these waits. */
#pragma once

#include "quota/tenant.h"

/* Finds the tenant. The call counts against its rate, and is under way until it is ended. */
int fp_quota_begin_call(const char *name, fp_tenant *tenant, fp_error *err);
void fp_quota_end_call(const char *tenant);

/* Whether no call is under way, in which case its rate is forgotten. */
bool fp_quota_retire(const char *tenant);

/* How many are saved, or -1. */
int64_t fp_quota_sandboxes(const char *tenant, fp_error *err);

/* For one more sandbox, beside those saved and `unsaved` others. */
int fp_quota_check_sandboxes(const char *name, int64_t unsaved, fp_error *err);

/* The bytes in its layers, each once, in their records, and in its assets and cache; or -1. */
int64_t fp_quota_disk(const char *tenant, fp_error *err);

/* From now on, the next two also count what tenants have off this machine: bytes, or -1. */
void fp_quota_count_elsewhere(int64_t (*bytes_of)(const char *tenant, fp_error *err));

/* For a call that may write. */
int fp_quota_check_disk(const fp_tenant *tenant, fp_error *err);

/* For storing so many more bytes. */
int fp_quota_check_growth(const char *name, int64_t bytes, fp_error *err);

/* The last of the machine's disk and memory is kept from tenants. */
int fp_quota_check_machine(fp_error *err);
