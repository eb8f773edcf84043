/* Secrets at rest: rows of the database, sealed with a key that lies in a file of its own. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"
#include "policy/destination.h"

enum {
    /* Shorter text would turn up, and be replaced, in downloads. */
    FP_SHORTEST_SECRET = 8,
    FP_LONGEST_SECRET = 8192,
};

typedef struct {
    char text[48];
} fp_placeholder;

/* What a sandbox holds in a secret's place. It follows from the name, and tells nothing. */
fp_placeholder fp_placeholder_of(const char *name);

typedef struct {
    char *name, *value;
    GStrv hosts;
} fp_secret;

void fp_secret_clear(fp_secret *secret);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_secret, fp_secret_clear)

bool fp_secret_is_bound_to(const fp_secret *secret, const fp_destination *destination);

/* Adds or replaces one. Each tenant has its own names, as has the administrator, who is NULL. */
int fp_vault_store(const char *tenant, const char *name, const char *value, char **hosts,
                   fp_error *err);

/* An unknown name is not_found for both. */
int fp_vault_load(const char *tenant, const char *name, fp_secret *secret, fp_error *err);
int fp_vault_remove(const char *tenant, const char *name, fp_error *err);

/* `[{name, hosts, placeholder}]`, by name. */
json_t *fp_vault_list(const char *tenant, size_t offset, size_t limit, fp_error *err);
