/* What `doctor` looks at. Each function appends {name, status, finding, fix} objects to a list. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef enum {
    FP_CHECK_OK,
    FP_CHECK_WARNING, /* sandboxes run, with less than they could have */
    FP_CHECK_FAILED,
} fp_check_status;

/* `fix` is left out when the status is ok. */
void fp_check_add(json_t *checks, const char *name, fp_check_status status, const char *fix,
                  const char *finding, ...) G_GNUC_PRINTF(5, 6);

/* `trial` is why the trial sandbox failed, or NULL if it ran. */
void fp_check_kernel(json_t *checks, const fp_error *trial);
void fp_check_state(json_t *checks);
void fp_check_resources(json_t *checks);
