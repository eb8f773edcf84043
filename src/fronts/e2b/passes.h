/*
 * The SDKs show no API key inside a sandbox, but tokens that they got when they connected. A pass
 * ties those to the key, whose rights they have in that one sandbox. It ends with either.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"

typedef struct {
    fp_id sandbox, token;
    fp_id
        access; /* for commands and files. Signed URLs are made from it, so it is stored as it is */
    fp_id traffic;  /* for ports */
    bool is_public; /* its ports need no token */
    bool is_paused;
} fp_pass;

/* Fills in the two tokens, which stay the same for a sandbox and a key. */
int fp_pass_issue(fp_pass *pass, fp_error *err);

/*
 * Looks for one that `fits`, among the passes to a sandbox, or with NULL to all. Fails with
 * not_found if there are none, and with denied if none fits.
 */
int fp_pass_find(const char *sandbox, bool (*fits)(const fp_pass *pass, const void *context),
                 const void *context, fp_pass *found, fp_error *err);

/* Whether its key is in force, and its sandbox is there and not paused. */
bool fp_pass_stands(const fp_pass *pass);

/* In constant time. `shown` may be NULL. */
bool fp_pass_matches(const char *secret, const char *shown);
