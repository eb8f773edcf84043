/* `archives/ID.tar.zst` in the bucket, and the sealed `archives/ID`: facts about it, and its hash.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"

typedef struct {
    int file;
    json_t *facts;
} fp_archive;

/* With an empty file on this disk, and no facts. */
fp_archive *fp_archive_new(fp_error *err);
void fp_archive_free(fp_archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_archive, fp_archive_free)

int fp_archive_upload(fp_archive *archive, fp_id *id, fp_error *err);
fp_archive *fp_archive_download(const char *id, fp_error *err);
int fp_archive_delete(const char *id, fp_error *err);
