/* Sandboxes as rows of the database. */
#pragma once

#include "sandbox/sandbox.h"

/* 1 if there is one, which fills `*found` unless that is NULL; 0 if not; -1 on failure. */
int fp_records_find(const char *name_or_id, fp_sandbox **found, fp_error *err);

/* Appends to `sandboxes`, newest first. */
int fp_records_list(const char *project_path, size_t offset, size_t limit, GPtrArray *sandboxes,
                    fp_error *err);
int fp_records_names(GPtrArray *names, fp_error *err);

/* Inserts or updates the row and its layers. */
int fp_records_save(const fp_sandbox *sandbox, fp_error *err);
int fp_records_delete(const fp_sandbox *sandbox, fp_error *err);

/* Removes a layer unless a sandbox refers to it. Doubt keeps it. Returns whether it went. */
bool fp_records_release_layer(const char *layer);
