/* Sandboxes as rows of the database. */
#pragma once

#include "sandbox/sandbox.h"

/* 1 if there is one, which fills `*found` unless that is NULL; 0 if not; -1 on failure. */
int fp_records_find(const char *name_or_id, fp_sandbox **found, fp_error *err);

/* The same for only the id and a reference to the settings. */
int fp_records_find_settings(const char *name_or_id, fp_id *id, fp_settings **found, fp_error *err);

/* Appends to `sandboxes`, newest first. */
int fp_records_list(const fp_sandbox_filter *filter, size_t offset, size_t limit,
                    GPtrArray *sandboxes, fp_error *err);

/* Every name, or the ids of those whose time to live is over. Empty on failure. */
GStrv fp_records_names(void);
GStrv fp_records_expired(void);
GStrv fp_records_due_to_stop(void); /* in place of being removed */

/* Whether their tenant, if they have one, has the disk to store these. `labels` may be NULL. */
int fp_records_check_room(const fp_settings *settings, const json_t *labels, fp_error *err);

/* Inserts or updates the row. */
int fp_records_save(const fp_sandbox *sandbox, fp_error *err);
int fp_records_delete(const fp_sandbox *sandbox, fp_error *err);

/* Lists a sandbox that was on trial, with the name, settings and end of one that is not saved. */
int fp_records_release(const fp_id *id, const fp_sandbox *as, fp_error *err);

/* Marks as failed the starts that an earlier server did not finish. */
int fp_records_fail_starts(fp_error *err);
