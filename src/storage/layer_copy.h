/* Layers to and from archives. What an archive says is checked against what it holds. */
#pragma once

#include "base/archive.h"
#include "base/id.h"

/* Builds `layer`, sealed, as the import of a project that has the archive's files. */
int fp_layer_from_archive(int archive, int64_t max_bytes, const fp_id *layer, fp_error *err);

/* Packs a sealed layer under `prefix`, with its record in a form that any machine reads. */
int fp_layer_pack(const fp_id *layer, const char *prefix, fp_packer *packer, fp_error *err);

/* Makes one entry of that, whose paths no longer have the prefix. */
int fp_layer_unpack(const fp_id *layer, fp_unpacker *unpacker, const fp_archive_entry *entry,
                    fp_error *err);

/* Seals it, once all of it is there. `*uses_git_tree` is set if it has such a change. */
int fp_layer_adopt(const fp_id *layer, bool is_import, bool *uses_git_tree, fp_error *err);
