/* The changes that a diff shows and an apply writes. Both come from here, so they agree. */
#pragma once

#include "store/stack.h"

typedef struct {
    char **paths; /* as fp_key_shown gives them, "" for everything; NULL or empty is the same */
    bool ignored; /* take git-ignored paths too */
    char **environment; /* the user's, for their git settings */
    /* Whether the view would keep all or part of such a file from a sandbox; NULL if never. */
    bool (*hides)(const void *context, const char *key, bool tracked);
    const void *context;
} fp_choice;

typedef struct {
    fp_change change;
    bool chosen;
    bool shown;        /* a chosen file or link that is not summed up with the rest of `.git` */
    bool holds_chosen; /* these two are about what lies under a folder */
    bool holds_left;
    bool withheld_settings; /* asked for, but made to a cleaned copy of git's settings */
    bool secret;            /* it has been merged with what the sandbox may not see */
    bool written;           /* an apply has to touch the host for it */
} fp_candidate;

typedef struct {
    fp_files *files;
    const fp_choice *choice;
    GArray *all; /* an fp_candidate for every recorded key, sorted */
    fp_change_count whole;
    /* Among the paths that were asked for: */
    size_t chosen;
    size_t ignored, hidden; /* left out */
    char *first_ignored, *first_hidden;
    char *ignore_excess; /* why git-ignored paths are chosen although nobody asked, or NULL */
    size_t withheld_settings;
    size_t in_git, git_objects, git_removed; /* chosen, and summed up */
    size_t folders;                          /* chosen, and not implied by a file */
    size_t permissions;                      /* shown, with a mode that a patch cannot express */
} fp_selection;

/* Borrows both arguments' contents. A path that names no change is not_found. */
fp_selection *fp_select(const fp_stack *stack, const fp_choice *choice, fp_error *err);

/* The same in two halves: every change with none chosen, and then the choice. */
fp_selection *fp_select_none(const fp_stack *stack, fp_error *err);
int fp_selection_choose(fp_selection *selection, const fp_choice *choice, fp_error *err);

/* For an apply or a sync. Fails if one of the host's trees is gone, or with `ignore_excess`. */
int fp_selection_check_usable(const fp_selection *selection, fp_error *err);

void fp_selection_free(fp_selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_selection, fp_selection_free)

static inline fp_candidate *fp_selection_at(const fp_selection *selection, size_t position)
{
    return &g_array_index(selection->all, fp_candidate, position);
}

/* NULL if nothing is recorded there, as for a root. */
fp_candidate *fp_selection_find(const fp_selection *selection, const char *key);
fp_candidate *fp_selection_parent(const fp_selection *selection, const fp_candidate *candidate);

/* The candidates under a folder, from `*position` on, which starts at 0. NULL past the last. */
fp_candidate *fp_selection_next_under(const fp_selection *selection, const char *folder,
                                      size_t *position);

/* Whether the host's file at `key` may hold a secret. */
bool fp_selection_hides(const fp_selection *selection, const char *key);

/* The shown changes, borrowed as fp_change and sorted by the paths that users see. */
GPtrArray *fp_selection_shown(const fp_selection *selection);
