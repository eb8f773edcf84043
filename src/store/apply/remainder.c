#include "store/apply/remainder.h"

#include "base/state.h"
#include "store/flatten.h"

/* An entry of the folder of layers, by its parent. */
typedef struct {
    fp_unlocked parent;
    const char *name;
} place;

static void leave_place(place *at)
{
    fp_relock(&at->parent);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place, leave_place)

static int find_place(const char *location, mode_t needed, place *at)
{
    g_autofree char *parent = fp_key_parent(location);
    at->name = fp_key_name(location);
    return fp_unlock(fp_state.layers_fd, parent ? parent : "", needed, &at->parent);
}

static int make_folder(int dir, const char *name, mode_t mode)
{
    return mkdirat(dir, name, mode & ALLPERMS) < 0 ? -1 : fp_state_give_to_sandbox(dir, name);
}

static int carry_from(const char *location, const place *to, fp_new_layer *layer)
{
    g_auto(place) from = { .parent.fd = -1 };
    if (find_place(location, S_IXUSR, &from) < 0)
        return -1;
    return fp_carry_file(layer, from.parent.fd, from.name, to->parent.fd);
}

static int write_entry(const fp_change *change, fp_new_layer *layer)
{
    g_autofree char *source = fp_change_location(change);
    g_autofree char *target = fp_key_join(layer->id->text, change->key);
    g_auto(place) to = { .parent.fd = -1 };
    if (find_place(target, S_IRWXU, &to) < 0)
        return -1;
    if (S_ISDIR(change->mode))
        return make_folder(to.parent.fd, to.name, change->mode);
    return change->mode ? carry_from(source, &to, layer) : fp_make_whiteout(to.parent.fd, to.name);
}

/*
 * Each change that stays, and the folders above it; by position in the selection. A frozen sandbox
 * cannot fall back on the host, so it keeps them all.
 */
static bool *find_remaining(const fp_selection *selection)
{
    bool *remains = g_new0(bool, selection->all->len + 1);
    for (size_t i = selection->all->len; i-- > 0;) {
        const fp_candidate *entry = fp_selection_at(selection, i);
        remains[i] |=
            selection->files->frozen || (!entry->chosen && !(entry->change.flags & FP_SAME));
        const fp_candidate *parent = remains[i] ? fp_selection_parent(selection, entry) : NULL;
        if (parent)
            remains[parent - fp_selection_at(selection, 0)] = true;
    }
    return remains;
}

/* Deletions are all recorded one by one, so no folder of the new layer has to be opaque. */
static int carry_change(const fp_selection *selection, const fp_candidate *entry,
                        fp_new_layer *layer, GArray *changes)
{
    fp_change change = entry->change;
    if (entry->chosen) /* the host has it now, so it is its own base */
        change = (fp_change){ change.key,
                              FP_SAME | (change.flags & FP_COVERS),
                              change.mode,
                              change.size,
                              { fp_change_result(&change), change.size },
                              fp_has_content(change.mode) ? FP_KEPT_IN_PLACE : 0,
                              change.layer,
                              layer->id };
    if (S_ISDIR(change.mode))
        change.flags &= ~FP_COVERS;
    const fp_candidate *parent = fp_selection_parent(selection, entry);
    if ((!parent || S_ISDIR(parent->change.mode)) && write_entry(&change, layer) < 0)
        return -1;
    if (!entry->chosen && fp_change_carry_base(&change, layer->id, changes->len + 1) < 0)
        return -1;
    g_array_append_val(changes, change);
    return 0;
}

static int merge_private_folders(const fp_stack *stack, fp_new_layer *layer, bool *any)
{
    for (const char *const *name = fp_private_folders; *name; name++) {
        int64_t entries = fp_flatten(stack, *name, layer);
        if (entries < 0)
            return -1;
        *any |= entries > 0;
    }
    return 0;
}

/* The layer's folder and its uppers, each like that of the newest layer. */
static int make_frame(const fp_stack *stack, const fp_id *layer)
{
    const char *const names[] = { "", fp_tree_folder(FP_TREE_PROJECT),
                                  fp_tree_folder(FP_TREE_GIT) };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *model = fp_key_join(fp_stack_top(stack).text, names[i]);
        g_autofree char *made = fp_key_join(layer->text, names[i]);
        struct stat st = { .st_mode = 0755 };
        if (stack->layer_count > 0 &&
            fstatat(fp_state.layers_fd, model, &st, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
            return -1;
        if (make_folder(fp_state.layers_fd, made, st.st_mode) < 0)
            return -1;
    }
    return 0;
}

static int build(const fp_selection *selection, const fp_id *layer, fp_error *err)
{
    const fp_stack *stack = &selection->files->stack;
    g_autofree bool *remains = find_remaining(selection);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    fp_new_layer made = { layer };
    bool any = false;
    int status = make_frame(stack, layer);
    for (size_t i = 0; i < selection->all->len && status == 0; i++)
        if (remains[i])
            status = carry_change(selection, fp_selection_at(selection, i), &made, changes);
    if (status < 0 || merge_private_folders(stack, &made, &any) < 0)
        return fp_fail_errno(err, "keep the rest of the sandbox");
    if (changes->len == 0 && !any)
        return 0;
    fp_change_count count = { 0 };
    for (size_t i = 0; i < changes->len; i++)
        fp_change_tally(&g_array_index(changes, fp_change, i), 1, &count);
    return fp_changelog_write(layer, changes, &count, err) < 0 ? -1 : 1;
}

int fp_remainder_build(const fp_selection *selection, const fp_id *layer, fp_error *err)
{
    int status = build(selection, layer, err);
    if (status <= 0)
        fp_remove_tree(fp_state.layers_fd, layer->text);
    return status;
}

int fp_remainder_make(const fp_selection *selection, const fp_id *layer, fp_error *err)
{
    int made = fp_remainder_build(selection, layer, err);
    if (made != 0)
        return MIN(made, 0);
    g_autoptr(GArray) nothing = g_array_new(FALSE, FALSE, sizeof(fp_change));
    if (mkdirat(fp_state.layers_fd, layer->text, 0700) < 0)
        return fp_fail_errno(err, "keep the rest of the sandbox");
    return fp_changelog_write(layer, nothing, &(fp_change_count){ 0 }, err);
}
