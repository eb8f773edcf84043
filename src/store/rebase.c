#include "store/rebase.h"

#include "base/state.h"
#include "store/stack.h"

static bool host_has(const fp_files *files, const fp_change *change, fp_version *now)
{
    if (change->flags & (FP_SAME | FP_HIDDEN) ||
        fp_files_host_version(files, change->key, now) < 0 ||
        fp_change_result(&(fp_change){ .mode = now->mode }) != fp_change_result(change))
        return false;
    if (!fp_has_content(change->mode))
        return true;
    fp_autoclose int host = fp_files_open_content(files, FP_ON_HOST, change->key);
    fp_autoclose int ours = fp_change_open(change);
    return fp_content_equal(host, ours);
}

/* Returns whether it took the host's version as the base. */
static bool rebase(const fp_files *applied, const fp_change *theirs, fp_change *change)
{
    fp_version now;
    if (change->flags & FP_HIDDEN || !host_has(applied, theirs, &now))
        return false;
    change->base = now;
    change->base_layer = theirs->layer;
    change->kept = fp_has_content(now.mode) ? FP_KEPT_IN_PLACE : 0;
    change->flags &= ~(FP_SAME | FP_DOUBT);
    change->flags |= fp_changes_alike(applied, change, theirs) ? FP_SAME : 0;
    return true;
}

/* Other paths follow the host. In a frozen sandbox they do not, and need their folders recorded. */
static bool find_rebased(const fp_files *state, const fp_files *applied, GArray *changes,
                         fp_change_count *count)
{
    bool any = false;
    g_autoptr(GArray) written = fp_files_changes(applied);
    for (guint i = 0; i < written->len; i++) {
        const fp_change *theirs = &g_array_index(written, fp_change, i);
        fp_change change = { theirs->key, FP_SAME };
        if (fp_files_find(state, theirs->key, &change))
            change.flags |= FP_REBASED;
        else if (!state->frozen)
            continue;
        fp_change_tally(&change, -1, count);
        any |= rebase(applied, theirs, &change);
        fp_change_tally(&change, 1, count);
        g_array_append_val(changes, change);
    }
    return any;
}

static int write_layer(const fp_id *layer, GArray *changes, const fp_change_count *count,
                       fp_error *err)
{
    int status = mkdirat(fp_state.layers_fd, layer->text, 0700);
    for (guint i = 0; i < changes->len && status == 0; i++)
        status = fp_change_carry_base(&g_array_index(changes, fp_change, i), layer, i + 1);
    return status < 0 ? fp_fail_errno(err, "keep the versions that were applied")
                      : fp_changelog_write(layer, changes, count, err);
}

int fp_layer_rebase(const fp_stack *state, const fp_stack *applied, const fp_id *layer,
                    fp_error *err)
{
    fp_change_count count;
    g_autoptr(fp_files) ours = fp_files_open(state, err);
    g_autoptr(fp_files) theirs = ours ? fp_files_open(applied, err) : NULL;
    if (!theirs || fp_stack_count(state, &count, err) < 0)
        return -1;
    g_autoptr(GArray) rebased = g_array_new(FALSE, FALSE, sizeof(fp_change));
    if (!find_rebased(ours, theirs, rebased, &count))
        return 0;
    if (write_layer(layer, rebased, &count, err) == 0)
        return 1;
    fp_remove_tree(fp_state.layers_fd, layer->text);
    return -1;
}
