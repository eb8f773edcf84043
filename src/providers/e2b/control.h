/* E2B's control API, the only part of the service that gets the account's key. */
#pragma once

#include "providers/provider.h"
#include "services/service.h"

#define FP_E2B "the E2B service"

enum {
    FP_E2B_LEASE_S = 300 /* a sandbox whose lease is not renewed is ended by the service */
};

typedef struct {
    char *id;
    char *url, *token; /* of its envd. The token may be NULL */
} fp_e2b_api_sandbox;

static inline bool fp_e2b_has_internet(const json_t *config)
{
    return g_strcmp0(fp_provider_setting(config, "internet"), "true") == 0;
}

/* On failure too, `sandbox` is to be cleared; nothing is left at the service. */
int fp_e2b_api_create(const fp_place_request *request, fp_e2b_api_sandbox *sandbox, fp_error *err);
void fp_e2b_api_sandbox_clear(fp_e2b_api_sandbox *sandbox);

int fp_e2b_api_renew(const fp_service *service, const char *id, fp_error *err);

/* For both, what is already gone counts as removed. */
int fp_e2b_api_remove(const fp_service *service, const char *id, fp_error *err);
int fp_e2b_api_remove_labelled(const fp_place_request *request, fp_error *err);
