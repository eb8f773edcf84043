/* A sandbox as an archive: its export, with what an export leaves out, such as id and settings. */
#pragma once

#include "cluster/archives.h"
#include "sandbox/sandbox.h"

/* On this disk, so that the sandbox need not be held while it is sent. */
fp_archive *fp_packing_pack(const fp_sandbox *held, fp_error *err);

/* With the folders of the cache that it mounts, unless the bucket has them. */
int fp_packing_upload(fp_archive *archive, fp_id *id, fp_error *err);

/* Makes the sandbox again, with its id, name, history and any luggage. */
int fp_packing_revive(fp_archive *archive, fp_error *err);

/* Adds only one snapshot of it, which is described by a row of `saved_snapshots`. */
int fp_packing_add_snapshot(fp_archive *archive, json_t *saved, fp_error *err);
