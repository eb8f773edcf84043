/* A stack, opened: its records over the host's trees. Nothing here mounts or walks a tree. */
#pragma once

#include "store/changelog.h"

typedef struct {
    fp_stack stack;
    int roots[FP_TREE_COUNT]; /* O_PATH; -1 where there is none */
    GPtrArray *records;       /* oldest first */
    bool frozen;              /* the first is an import, and the sandbox sees nothing of the host */
} fp_files;

/* Borrows what `stack` points to. */
fp_files *fp_files_open(const fp_stack *stack, fp_error *err);
void fp_files_free(fp_files *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_files, fp_files_free)

/* What the layers together did to `key`, if anything. */
bool fp_files_find(const fp_files *files, const char *key, fp_change *change);

/* The same for every key that a layer other than an import records, as sorted fp_change. */
GArray *fp_files_changes(const fp_files *files);

/* Adds the names that the layers record directly in `folder`, borrowed, to a set. */
void fp_files_add_names(const fp_files *files, const char *folder, GHashTable *names);

typedef enum {
    FP_ON_HOST,
    FP_IN_SANDBOX,
} fp_side;

/* These follow no link. The mode of what is absent or out of reach is 0. */
mode_t fp_files_mode(const fp_files *files, fp_side side, const char *key);
int fp_files_open_content(const fp_files *files, fp_side side, const char *key);
int fp_files_host_version(const fp_files *files, const char *key, fp_version *version);

/* A regular file of at most `max_size` bytes, or NULL. */
GString *fp_files_read(const fp_files *files, fp_side side, const char *key, size_t max_size);

int fp_change_open(const fp_change *change);

/* Whether `change` leaves its entry as another version has it: its base, unless that is `other`. */
bool fp_changes_alike(const fp_files *files, const fp_change *change, const fp_change *other);

/* The copy of its base, or else the host's file if that is as it was; ESTALE if it is not. */
int fp_change_open_base(const fp_files *files, const fp_change *change);
