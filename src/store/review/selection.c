#include "store/review/selection.h"

#include <stdlib.h>
#include <string.h>

#include "store/ignored.h"
#include "store/repository.h"

typedef struct {
    fp_selection *selection;
    fp_ignored *ignored;
    GHashTable *paths; /* those asked for, to whether a change matched; empty for all */
    bool names_git;
} chooser;

fp_candidate *fp_selection_find(const fp_selection *selection, const char *key)
{
    const GArray *all = selection->all;
    if (!key || all->len == 0)
        return NULL;
    return bsearch(&(fp_change){ .key = key }, all->data, all->len, sizeof(fp_candidate),
                   fp_change_compare);
}

fp_candidate *fp_selection_parent(const fp_selection *selection, const fp_candidate *candidate)
{
    g_autofree char *key = fp_key_parent(candidate->change.key);
    return fp_selection_find(selection, key);
}

static size_t first_from(const fp_selection *selection, const char *key)
{
    size_t low = 0, high = selection->all->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(fp_selection_at(selection, middle)->change.key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

fp_candidate *fp_selection_next_under(const fp_selection *selection, const char *folder,
                                      size_t *position)
{
    if (*position == 0) {
        g_autofree char *prefix = g_strconcat(folder, "/", NULL);
        *position = first_from(selection, prefix);
    }
    fp_candidate *next =
        *position < selection->all->len ? fp_selection_at(selection, (*position)++) : NULL;
    return next && fp_path_within(next->change.key, folder) ? next : NULL;
}

bool fp_selection_hides(const fp_selection *selection, const char *key)
{
    const fp_choice *choice = selection->choice;
    return choice->hides && choice->hides(choice->context, key, false) &&
           choice->hides(choice->context, key, fp_repository_host_tracks(selection->files, key));
}

static bool is_asked_for(const chooser *choose, const char *key)
{
    bool asked = g_hash_table_size(choose->paths) == 0;
    g_autofree char *path = asked ? NULL : fp_key_shown(key);
    for (char *end = path ? strchr(path, '\0') : NULL; end;) {
        void *stored;
        *end = '\0';
        if (g_hash_table_lookup_extended(choose->paths, path, &stored, NULL)) {
            g_hash_table_insert(choose->paths, stored, stored);
            asked = true;
        }
        end = end == path ? NULL : strrchr(path, '/') ? strrchr(path, '/') : path;
    }
    /* No part of a repository makes sense without its objects. */
    return asked || (choose->names_git && fp_key_is_git_object(key));
}

static void note_left_out(const fp_change *change, size_t *count, char **first)
{
    if (!fp_has_content(change->mode) && !fp_has_content(change->base.mode))
        return;
    if ((*count)++ == 0)
        *first = fp_key_shown(change->key);
}

static bool is_withheld_settings(const fp_selection *selection, const fp_candidate *candidate)
{
    const fp_change *change = &candidate->change;
    const fp_candidate *parent = fp_selection_parent(selection, candidate);
    return S_ISREG(change->mode) && S_ISREG(change->base.mode) && fp_key_in_git(change->key) &&
           fp_repository_is_settings_name(fp_key_name(change->key)) &&
           !(parent && parent->change.flags & FP_HIDDEN);
}

static bool is_wanted(const chooser *choose, fp_candidate *candidate)
{
    fp_selection *selection = choose->selection;
    const fp_change *change = &candidate->change;
    if (change->flags & FP_SAME || !is_asked_for(choose, change->key))
        return false;
    if (change->flags & FP_HIDDEN) {
        if ((candidate->withheld_settings = is_withheld_settings(selection, candidate)))
            selection->withheld_settings++;
        else
            note_left_out(change, &selection->hidden, &selection->first_hidden);
        return false;
    }
    return true;
}

/* Rules that cannot be obeyed in full leave nothing out, so that a review misses nothing. */
static void leave_out_ignored(const chooser *choose)
{
    fp_selection *selection = choose->selection;
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (size_t i = 0; i < selection->all->len; i++) {
        fp_candidate *candidate = fp_selection_at(selection, i);
        const fp_change *change = &candidate->change;
        bool is_dir = S_ISDIR(change->mode ? change->mode : change->base.mode);
        if (candidate->chosen && fp_is_ignored(choose->ignored, change->key, is_dir))
            g_ptr_array_add(found, candidate);
    }
    selection->ignore_excess = g_strdup(fp_ignored_excess(choose->ignored));
    for (guint i = 0; !selection->ignore_excess && i < found->len; i++) {
        fp_candidate *candidate = found->pdata[i];
        candidate->chosen = false;
        note_left_out(&candidate->change, &selection->ignored, &selection->first_ignored);
    }
}

/* A new folder comes with its first chosen entry, and an old one goes with its last. */
static void follow_entries(const fp_selection *selection, fp_candidate *candidate)
{
    const fp_change *change = &candidate->change;
    if (S_ISDIR(change->mode) && !S_ISDIR(change->base.mode) && !(change->flags & FP_HIDDEN))
        candidate->chosen = candidate->holds_chosen ||
                            (candidate->chosen && (change->base.mode || !candidate->holds_left));
    else if (!fp_change_result(change) && candidate->holds_left)
        candidate->chosen = false;
    fp_candidate *parent = fp_selection_parent(selection, candidate);
    if (!parent)
        return;
    parent->holds_chosen |= candidate->chosen || candidate->holds_chosen;
    parent->holds_left |=
        candidate->holds_left || (!candidate->chosen && !(change->flags & (FP_SAME | FP_HIDDEN)));
}

/* A patch knows only whether a file is executable. */
static bool has_unseen_permissions(const fp_change *change)
{
    if (!S_ISREG(change->mode))
        return false;
    if (!S_ISREG(change->base.mode))
        return change->mode & S_IWOTH;
    mode_t flipped = (change->mode ^ change->base.mode) & ACCESSPERMS;
    return flipped & 0666 || (flipped && !(flipped & S_IXUSR));
}

static void sum_up(const chooser *choose, fp_candidate *candidate)
{
    fp_selection *selection = choose->selection;
    const fp_change *change = &candidate->change;
    char status = fp_change_status(change);
    bool in_git = fp_key_in_git(change->key), is_object = fp_key_is_git_object(change->key);
    selection->chosen++;
    candidate->shown = status && (!in_git || (choose->names_git && !is_object));
    if (candidate->shown) {
        selection->permissions += has_unseen_permissions(change);
    } else if (status) {
        selection->in_git++;
        selection->git_objects += is_object && status == 'A';
        selection->git_removed += status == 'D';
    } else if (!in_git) {
        selection->folders +=
            !candidate->holds_chosen || (S_ISDIR(change->mode) && S_ISDIR(change->base.mode));
    }
}

static int choose_changes(chooser *choose, fp_error *err)
{
    fp_selection *selection = choose->selection;
    for (char **path = selection->choice->paths; path && *path; path++) {
        g_autofree char *key = fp_key_join(fp_tree_folder(FP_TREE_PROJECT), *path);
        choose->names_git |= fp_key_in_git(key);
        g_hash_table_insert(choose->paths, *path, NULL);
    }
    for (size_t i = 0; i < selection->all->len; i++)
        fp_selection_at(selection, i)->chosen = is_wanted(choose, fp_selection_at(selection, i));
    if (!selection->choice->ignored)
        leave_out_ignored(choose);
    for (size_t i = selection->all->len; i-- > 0;) {
        fp_candidate *candidate = fp_selection_at(selection, i);
        follow_entries(selection, candidate);
        if (candidate->chosen)
            sum_up(choose, candidate);
    }
    for (char **path = selection->choice->paths; path && *path; path++)
        if (**path && !g_hash_table_lookup(choose->paths, *path))
            return fp_fail(err, FP_NOT_FOUND,
                           "the sandbox did not change %s; `forkpen diff --name-status` lists "
                           "what it did",
                           *path);
    return 0;
}

fp_selection *fp_select_none(const fp_stack *stack, fp_error *err)
{
    static const fp_choice no_choice;
    g_autoptr(fp_selection) selection = g_new(fp_selection, 1);
    *selection = (fp_selection){ fp_files_open(stack, err), &no_choice,
                                 g_array_new(FALSE, FALSE, sizeof(fp_candidate)) };
    if (!selection->files || fp_stack_count(stack, &selection->whole, err) < 0)
        return NULL;
    g_autoptr(GArray) changes = fp_files_changes(selection->files);
    for (size_t i = 0; i < changes->len; i++) {
        fp_candidate candidate = { g_array_index(changes, fp_change, i) };
        g_array_append_val(selection->all, candidate);
    }
    return g_steal_pointer(&selection);
}

int fp_selection_choose(fp_selection *selection, const fp_choice *choice, fp_error *err)
{
    selection->choice = choice;
    g_autoptr(fp_ignored) ignored = fp_ignored_new(selection->files, choice->environment);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    return choose_changes(&(chooser){ selection, ignored, paths }, err);
}

fp_selection *fp_select(const fp_stack *stack, const fp_choice *choice, fp_error *err)
{
    g_autoptr(fp_selection) selection = fp_select_none(stack, err);
    return !selection || fp_selection_choose(selection, choice, err) < 0
               ? NULL
               : g_steal_pointer(&selection);
}

int fp_selection_check_usable(const fp_selection *selection, fp_error *err)
{
    const fp_files *files = selection->files;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (files->stack.roots[tree] && files->roots[tree] < 0)
            return fp_fail(err, FP_NOT_FOUND, "%s is gone; `forkpen diff` still shows the changes",
                           files->stack.roots[tree]);
    if (selection->ignore_excess)
        return fp_fail(err, FP_TOO_LARGE, "%s; shorten them, or take every path with --ignored",
                       selection->ignore_excess);
    return 0;
}

void fp_selection_free(fp_selection *selection)
{
    if (!selection)
        return;
    fp_files_free(selection->files);
    g_array_unref(selection->all);
    g_free(selection->first_ignored);
    g_free(selection->first_hidden);
    g_free(selection->ignore_excess);
    g_free(selection);
}

static int compare_shown(const void *left, const void *right)
{
    g_autofree char *a = fp_key_shown((*(fp_change *const *)left)->key);
    g_autofree char *b = fp_key_shown((*(fp_change *const *)right)->key);
    return strcmp(a, b);
}

GPtrArray *fp_selection_shown(const fp_selection *selection)
{
    GPtrArray *shown = g_ptr_array_new();
    for (size_t i = 0; i < selection->all->len; i++)
        if (fp_selection_at(selection, i)->shown)
            g_ptr_array_add(shown, &fp_selection_at(selection, i)->change);
    /* Keys are in that order already, unless the git tree comes first. */
    if (shown->len > 0 && fp_key_tree(((fp_change *)shown->pdata[0])->key) == FP_TREE_GIT)
        g_ptr_array_sort(shown, compare_shown);
    return shown;
}
