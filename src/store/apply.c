#include "store/apply.h"

#include "base/state.h"
#include "store/remainder.h"
#include "store/staging.h"

/* Projects share these by their hash, which keeps memory flat. */
static GMutex project_locks[64];

static int hand_over(const fp_apply_journal *journal, const fp_apply_owner *owner, fp_error *err)
{
    const fp_id *remainder = *journal->remainder.text ? &journal->remainder : NULL;
    /* A recovery that had to wait may find it swept away. The old layers are as good. */
    if (remainder && fp_layer_check(remainder, err) < 0)
        return 0;
    return owner->replace_layers(owner->context, &journal->sandbox, &journal->old_top, remainder,
                                 err);
}

/* Ends an apply at whatever stage it has reached. */
static int finish(fp_staging *staging, fp_error *err)
{
    const fp_apply_journal *journal = staging->journal;
    /* The new layer goes first: putting files back may need the space. */
    if (journal->stage != FP_COMMITTED && *journal->remainder.text)
        fp_remove_tree(fp_state.layers_fd, journal->remainder.text);
    if ((journal->stage == FP_MOVING && fp_staging_undo(staging, err) < 0) ||
        fp_staging_discard(staging, err) < 0)
        return -1;
    return fp_apply_journal_remove(journal, err);
}

static int prepare_remainder(const fp_selection *selection, fp_apply_journal *journal,
                             fp_error *err)
{
    fp_id layer = fp_id_new();
    int made = fp_remainder_build(selection, &layer, err);
    if (made <= 0)
        return made;
    journal->remainder = layer;
    return fp_layers_sync(&layer, 1, err);
}

static int reach_commit(const fp_selection *selection, fp_staging *staging, fp_error *err)
{
    fp_apply_journal *journal = staging->journal;
    if (prepare_remainder(selection, journal, err) < 0 ||
        fp_apply_journal_write(journal, FP_STAGING, err) < 0 || fp_staging_fill(staging, err) < 0 ||
        fp_staging_sync(staging, err) < 0 || fp_apply_journal_write(journal, FP_MOVING, err) < 0 ||
        fp_staging_move(staging, err) < 0)
        return -1;
    return fp_apply_journal_commit(journal, err);
}

static int write_project(const fp_selection *selection, fp_apply_journal *journal,
                         const fp_apply_owner *owner, fp_error *err)
{
    g_auto(fp_staging) staging = { 0 };
    if (fp_staging_open(&staging, journal, err) < 0 ||
        (owner->starting && owner->starting(owner->context, err) < 0))
        return -1;
    fp_error cleanup;
    if (reach_commit(selection, &staging, err) == 0 && hand_over(journal, owner, err) == 0)
        return finish(&staging, err) < 0 ? fp_fail_prefix(err, "the changes were applied") : 0;
    if (journal->stage == FP_COMMITTED) {
        fp_staging_discard(&staging, &cleanup);
        return fp_fail_prefix(err, "the changes were applied, but the sandbox still lists them");
    }
    if (finish(&staging, &cleanup) < 0)
        return fp_fail_prefix(err, "the apply is not undone until the server has restarted");
    return fp_fail_prefix(err, "nothing was applied");
}

int fp_apply(const fp_selection *selection, const fp_id *sandbox, const fp_apply_owner *owner,
             GArray *conflicts, fp_error *err)
{
    const fp_stack *stack = &selection->files->stack;
    if (selection->chosen == 0)
        return 0;
    const char *project = stack->roots[FP_TREE_PROJECT];
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (stack->roots[tree] && selection->files->roots[tree] < 0)
            return fp_fail(err, FP_NOT_FOUND, "%s is gone; `forkpen diff` still shows the changes",
                           stack->roots[tree]);
    g_autoptr(GMutexLocker) one_at_a_time G_GNUC_UNUSED =
        g_mutex_locker_new(&project_locks[g_str_hash(project) % G_N_ELEMENTS(project_locks)]);
    g_auto(fp_apply_journal) journal = {
        .id = fp_id_new(),
        .roots = { g_strdup(project), g_strdup(stack->roots[FP_TREE_GIT]) },
        .sandbox = *sandbox,
        .old_top = stack->layers[stack->layer_count - 1],
        .operations = fp_plan_apply(selection, conflicts, err),
    };
    if (!journal.operations)
        return -1;
    if (conflicts->len > 0)
        return fp_fail(err, FP_CONFLICT,
                       "nothing was applied: the host has changed %.400s%s too; take back that "
                       "edit, or name the other paths after `--`",
                       g_array_index(conflicts, fp_finding, 0).path,
                       conflicts->len > 1 ? " and more" : "");
    return write_project(selection, &journal, owner, err);
}

static int recover(const char *name, const fp_apply_owner *owner, fp_error *err)
{
    g_auto(fp_apply_journal) journal = { 0 };
    g_auto(fp_staging) staging = { 0 };
    if (fp_apply_journal_read(name, &journal, err) < 0 ||
        (journal.stage == FP_COMMITTED && hand_over(&journal, owner, err) < 0) ||
        fp_staging_open(&staging, &journal, err) < 0 || finish(&staging, err) < 0)
        return fp_fail_prefix(err, "an apply that was cut short is still unfinished");
    return 0;
}

int fp_apply_recover(const fp_apply_owner *owner, fp_error *err)
{
    g_auto(GStrv) names = fp_apply_journal_names();
    int status = 0;
    for (char **name = names; *name; name++)
        if (recover(*name, owner, err) < 0)
            status = -1;
    return status;
}
