/* The patterns of one .gitignore file, or of anything written like one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* For a project's ignore files, which a sandbox can write. */
enum {
    FP_IGNORE_FILES_SIZE = 8 << 20, /* of all that are held at once */
    FP_IGNORE_EFFORT = 256 << 10,   /* the size of the patterns that are tried on one path */
};

typedef struct fp_ignore fp_ignore;

fp_ignore *fp_ignore_new(void);
void fp_ignore_free(fp_ignore *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_ignore, fp_ignore_free)

/* Adds one pattern a line. A later pattern overrides an earlier one. */
void fp_ignore_add(fp_ignore *rules, const char *text);

/* Refuses a typed pattern that is in another program's syntax, and so would guard nothing. */
int fp_ignore_check_typed(const char *pattern, fp_error *err);

typedef enum {
    FP_IGNORE_SILENT,
    FP_IGNORE_EXCLUDED,
    FP_IGNORE_INCLUDED, /* by a pattern that starts with `!` */
    FP_IGNORE_GAVE_UP,
} fp_ignore_verdict;

/*
 * What the patterns say of `path` itself, which is relative to their folder. Git also excludes all
 * that lies in an excluded folder: ask about the folders on the way down.
 */
fp_ignore_verdict fp_ignore_judge(const fp_ignore *rules, const char *path, bool is_dir);

/* The same, but it takes the size of what it tries from `*effort_left`, and may give up. */
fp_ignore_verdict fp_ignore_judge_within(const fp_ignore *rules, const char *path, bool is_dir,
                                         int64_t *effort_left);

/* Whether `path` or a folder above it is excluded. */
bool fp_ignore_covers(const fp_ignore *rules, const char *path, bool is_dir);

/* What to tell the user past each of the two limits. */
char *fp_ignore_too_large(const char *file);
char *fp_ignore_too_slow(const char *path);
