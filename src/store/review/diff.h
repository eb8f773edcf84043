/* Changes as text. `changes` holds fp_change from fp_selection_shown. */
#pragma once

#include "git/patch.h"
#include "store/stack.h"

typedef struct {
    size_t too_large; /* for `git apply`: the patch says only that they differ */
    size_t outdated;  /* the host's version was not kept and has changed: the same */
} fp_patch_gaps;

/* Stops without an error once `out` fails. */
int fp_diff_write_patch(const fp_files *files, const GPtrArray *changes, bool binary, FILE *out,
                        fp_patch_gaps *gaps, fp_error *err);

int fp_diff_count_lines(const fp_files *files, const fp_change *change, fp_line_count *count,
                        fp_error *err);

/* As `git diff --stat` and `git diff --name-status`; `raw` is its -z. */
int fp_diff_write_stat(const fp_files *files, const GPtrArray *changes, FILE *out, fp_error *err);
void fp_diff_write_names(const GPtrArray *changes, bool raw, FILE *out);
