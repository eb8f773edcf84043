/*
 * The record of an apply in progress, `applies/ID` in the state folder. It reaches the disk before
 * what it describes begins, so that the next server can finish or undo whatever it finds.
 */
#pragma once

#include "store/apply/plan.h"

typedef enum {
    FP_STAGING,   /* only the staging folders exist: remove them */
    FP_MOVING,    /* any of the operations may have happened: undo them */
    FP_COMMITTED, /* all have, and are on the disk: the sandbox gets its new layer */
} fp_stage;

typedef struct {
    fp_id id;
    fp_stage stage;
    char *roots[FP_TREE_COUNT]; /* NULL where there is none */
    fp_id sandbox;
    fp_id old_top;      /* its newest layer before the apply, if it had any */
    fp_id remainder;    /* its only layer afterwards */
    GArray *operations; /* of fp_operation */
    GStrv keys;         /* owns theirs in a journal that was read back */
} fp_apply_journal;

void fp_apply_journal_clear(fp_apply_journal *journal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_apply_journal, fp_apply_journal_clear)

/* Atomic, and survives a power cut once it returns. */
int fp_apply_journal_write(fp_apply_journal *journal, fp_stage stage, fp_error *err);

/* The same, unless acting on that journal a second time would do nothing. */
int fp_apply_journal_remove(const fp_apply_journal *journal, fp_error *err);

/* Enters the last stage with a rename, which needs no free space. */
int fp_apply_journal_commit(fp_apply_journal *journal, fp_error *err);

/* The journal of one apply; or for NULL, with none under way, all, whose drafts it removes. */
GStrv fp_apply_journal_names(const char *id);
int fp_apply_journal_read(const char *name, fp_apply_journal *journal, fp_error *err);
