/*
 * A sandbox in the bucket. `archives/ID.tar.zst` is its export. `archives/ID` is sealed, and has
 * what an export leaves out, such as its id and settings, and the export's hash.
 */
#pragma once

#include "sandbox/sandbox.h"

typedef struct fp_archive fp_archive;

/* On this disk, so that the sandbox need not be held while it is sent. */
fp_archive *fp_archive_pack(const fp_sandbox *held, fp_error *err);
int fp_archive_upload(fp_archive *archive, fp_id *id, fp_error *err);

fp_archive *fp_archive_download(const char *id, fp_error *err);

/* Makes the sandbox again, with its id, name and history. */
int fp_archive_revive(fp_archive *archive, fp_error *err);

/* Adds only one snapshot of it, which is described by a row of `saved_snapshots`. */
int fp_archive_add_snapshot(fp_archive *archive, json_t *saved, fp_error *err);

void fp_archive_free(fp_archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_archive, fp_archive_free)

int fp_archive_delete(const char *id, fp_error *err);
