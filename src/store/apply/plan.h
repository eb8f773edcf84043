/* Decides, from the host's files as they are now, what an apply has to do. It writes nothing. */
#pragma once

#include "store/review/finding.h"
#include "store/review/selection.h"

typedef enum {
    FP_ADD,
    FP_REPLACE,
    FP_REMOVE, /* a file, a link or an empty folder */
    FP_CHMOD,  /* a folder */
} fp_action;

/* Plain data, as the journal stores it. */
typedef struct {
    uint32_t action;
    uint32_t mode;       /* of the entry afterwards */
    uint64_t carrier;    /* the operation, counted from 1, whose new folder brings it along; or 0 */
    fp_version expected; /* the host's entry; anything else there is the user's edit */
    fp_version staged;   /* its replacement, once that has been written */
} fp_move;

typedef struct {
    fp_move move;
    const char *key;
    const fp_change *change; /* NULL in a journal that was read back */
    int phase;
} fp_operation;

/* The fp_operation to carry out in order, unless it adds to `conflicts`. NULL on failure. */
GArray *fp_plan_apply(const fp_selection *selection, GArray *conflicts, fp_error *err);
