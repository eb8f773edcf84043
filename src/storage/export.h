/*
 * A sandbox with its history, as one tar.zst: `forkpen.json`, which lists its layers, steps and
 * snapshots, and then `layers/NUMBER/`. It holds none of the sandbox's options, variables or
 * secrets.
 */
#pragma once

#include "sandbox/sandbox.h"

#define FP_EXPORT_MANIFEST "forkpen.json"
#define FP_EXPORT_END "end"

enum {
    FP_EXPORT_FORMAT = 1
};

/* `base` is a copy of the project, for a sandbox that lies on the host's; else NULL. */
int fp_export_write(const fp_sandbox *held, const fp_id *base, int archive, fp_error *err);

typedef struct fp_export fp_export;

/* Reads as far as the manifest. `archive` stays the caller's. */
fp_export *fp_export_open(int archive, fp_error *err);

/* Borrowed. It has `name`, `has_project`, and `image` if the sandbox had one. */
const json_t *fp_export_manifest(const fp_export *export);

/* Gives a new sandbox the files and history, and saves it as stopped. It survives a power cut. */
int fp_export_load(fp_export *export, fp_sandbox *held, fp_error *err);

void fp_export_free(fp_export *export);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_export, fp_export_free)
