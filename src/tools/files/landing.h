/* Keeps out of a copy to the host whatever the host would then run unasked, and what would replace
 * a hidden file. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"
#include "sandbox/settings.h"

typedef struct fp_landing fp_landing;

/* `folder` is the canonical one that the copy's top entry goes into, or that it merges with. */
fp_landing *fp_landing_new(const char *folder, const fp_settings *source, char **environment,
                           bool allows_hooks, fp_error *err);
void fp_landing_free(fp_landing *landing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_landing, fp_landing_free)

/* For fp_destination.admits. */
bool fp_landing_admits(void *landing, const char *path, mode_t mode);

/* The first of those that it kept out, as [{path, reason}]. Borrowed. */
json_t *fp_landing_refused(const fp_landing *landing);

/* The first of the hidden paths that it left as they were. Borrowed. */
json_t *fp_landing_spared(const fp_landing *landing);
