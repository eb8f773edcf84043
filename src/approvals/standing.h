/* The rules that "always" answers left. Each holds in one realm, and is compared whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* An answer holds on one real account, or else in sandboxes that are isolated. */
typedef struct {
    const char *realm;
    const char *account; /* or NULL */
} fp_standing_place;

/* The rule as it is stored for that account, to g_free. */
char *fp_standing_on_account(const char *account, const char *rule);

/* `place` is an fp_standing_place. False also if the database cannot be read. */
bool fp_standing_allows(const char *rule, void *place);

/* `rules` is an array of strings. They last `lasts_s`, or until they are revoked if that is 0. */
int fp_standing_add(const char *realm, const json_t *rules, double lasts_s, fp_error *err);

/* `[{id, rule, realm, created, expires}]`, oldest first. */
/* For these two, `realm` is NULL for all. */
json_t *fp_standing_list(const char *realm, size_t offset, size_t limit, fp_error *err);

int fp_standing_revoke(const char *realm, int64_t id, fp_error *err);
