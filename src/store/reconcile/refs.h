/* The refs that all work trees of one repository share, whether each side has them loose or packed.
 */
#pragma once

#include "git/reftable.h"
#include "store/reconcile/sides.h"

typedef struct {
    fp_revision *revision;
    const fp_reconciliation *how;
    char *folder;
    fp_sides packed;
    GHashTable *in_base, *in_ours, *in_theirs; /* of that file; the first two may be NULL */
    GHashTable *checked_out;                   /* see fp_heads_by_branch */
    GHashTable *diverged, *unpacked;           /* sets of names */
    GHashTable *moved;                         /* names to their new values, or NULL */
    /* Set while reftables are merged. Then `in_theirs` has all the host's refs. */
    struct {
        fp_sides list;
        fp_reftable_changes added;
    } tables;
} fp_refs;

/* Merges them and their logs. */
fp_refs *fp_refs_merge(fp_revision *revision, const fp_reconciliation *how, const char *folder);
void fp_refs_free(fp_refs *refs);

/* The value that a ref has once they are merged, or NULL. */
char *fp_refs_value(const fp_refs *refs, const char *name);

/* Gives the sandbox's `value` of `name` a new ref. */
void fp_refs_divert(fp_refs *refs, const char *name, const char *value);

/* Merges a log that the sandbox has changed. */
void fp_merge_reflog(fp_revision *revision, const fp_sides *log);
