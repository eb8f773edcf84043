/* The changes that a diff shows and an apply writes. Both come from here, so they agree. */
#pragma once

#include "store/stack.h"

typedef struct {
    char **paths; /* as fp_key_shown gives them, "" for everything; NULL or empty is the same */
    bool ignored; /* take git-ignored paths too */
    char **environment; /* the user's, for their git settings */
} fp_choice;

typedef struct {
    fp_change change;
    bool chosen;
    bool shown;        /* a chosen file or link that is not summed up with the rest of `.git` */
    bool holds_chosen; /* these two are about what lies under a folder */
    bool holds_left;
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
    size_t in_git, git_objects, git_removed; /* chosen, and summed up */
    size_t folders;                          /* chosen, and not implied by a file */
    size_t permissions;                      /* shown, with a mode that a patch cannot express */
} fp_selection;

/* Borrows both arguments' contents. A path that names no change is not_found. */
fp_selection *fp_select(const fp_stack *stack, const fp_choice *choice, fp_error *err);
void fp_selection_free(fp_selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_selection, fp_selection_free)

static inline fp_candidate *fp_selection_at(const fp_selection *selection, size_t position)
{
    return &g_array_index(selection->all, fp_candidate, position);
}

/* NULL if nothing is recorded there, as for a root. */
fp_candidate *fp_selection_find(const fp_selection *selection, const char *key);
fp_candidate *fp_selection_parent(const fp_selection *selection, const fp_candidate *candidate);

/* The shown changes, borrowed as fp_change and sorted by the paths that users see. */
GPtrArray *fp_selection_shown(const fp_selection *selection);
