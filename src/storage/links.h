/* Download links. Only a hash of each is stored, and it goes with the token that asked for it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Returns the link's secret. `args` are those of `workspace_read`. The first two may be NULL. */
char *fp_link_create(const char *tenant, const char *token, json_t *args, gint64 expires_us,
                     fp_error *err);

/* Gives the arguments and the tenant. A link that is unknown or has expired is not_found. */
json_t *fp_link_find(const char *secret, char **tenant, fp_error *err);
