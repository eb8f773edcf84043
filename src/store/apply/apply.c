#include "store/apply/apply.h"

#include "base/state.h"
#include "store/apply/remainder.h"
#include "store/apply/staging.h"
#include "store/reconcile.h"

/* Projects share these by their hash, which keeps memory flat. */
static GMutex project_locks[64];

/* The ids of the applies that this server could not end, as on a full disk. */
static GMutex unfinished_lock;
static GQueue unfinished;

typedef struct {
    const fp_apply_request *request;
    fp_revision *revision;
    const fp_receipt *reverted; /* inverted; NULL unless it is a revert */
    fp_selection unmerged;      /* a frozen sandbox keeps its own repository, and not the merge */
    fp_apply_journal journal;
} applying;

static GMutexLocker *lock_project(const char *path)
{
    return g_mutex_locker_new(&project_locks[g_str_hash(path) % G_N_ELEMENTS(project_locks)]);
}

static void finish_later(const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&unfinished_lock);
    g_queue_push_tail(&unfinished, g_strdup(id));
}

static int hand_over(const fp_apply_journal *journal, const fp_apply_owner *owner, fp_error *err)
{
    /* A recovery that had to wait may find it swept away. The old layers are as good. */
    if (fp_layer_check(&journal->remainder, err) < 0)
        return 0;
    return owner->replace_layers(owner->context, &journal->sandbox, &journal->old_top,
                                 &journal->remainder, err);
}

/* Ends an apply at whatever stage it has reached. */
static int finish(fp_staging *staging, fp_error *err)
{
    const fp_apply_journal *journal = staging->journal;
    /* The new layer goes first: putting files back may need the space. */
    if (journal->stage != FP_COMMITTED)
        fp_remove_tree(fp_state.layers_fd, journal->remainder.text);
    if ((journal->stage == FP_MOVING && fp_staging_undo(staging, err) < 0) ||
        fp_staging_discard(staging, err) < 0)
        return -1;
    return fp_apply_journal_remove(journal, err);
}

/* For changes of which no receipt is kept. */
static fp_revision *borrowing_revision(fp_selection *selection)
{
    fp_revision *revision = fp_revision_new(selection);
    revision->borrows = true;
    return revision;
}

/* The sandbox's changes as they are now, based on the host as the apply leaves it. */
static int build_rebased(const applying *job, const fp_receipt *receipt, fp_error *err)
{
    g_autoptr(fp_selection) rest = fp_select_none(job->request->now, err);
    g_autoptr(fp_revision) revision = rest ? borrowing_revision(rest) : NULL;
    if (!revision || fp_receipt_rebase(receipt, revision, job->reverted != NULL, err) < 0)
        return -1;
    return fp_remainder_make(rest, &job->journal.remainder, err);
}

/* A revert reads the earlier layers, so they have to be as durable as the new one. */
static int sync_layers(const applying *job, fp_error *err)
{
    const fp_stack *stack = &job->revision->selection->files->stack;
    g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(fp_id));
    g_array_append_vals(layers, stack->layers, stack->layer_count);
    g_array_append_val(layers, job->journal.remainder);
    return fp_layers_sync((const fp_id *)layers->data, layers->len, err);
}

static int prepare_remainder(const applying *job, fp_error *err)
{
    const fp_id *layer = &job->journal.remainder;
    if (job->reverted)
        return build_rebased(job, job->reverted, err);
    g_autoptr(fp_receipt) receipt = fp_receipt_new(job->request->step);
    fp_receipt_fill(receipt, job->revision);
    const fp_selection *rest = job->unmerged.all ? &job->unmerged : job->revision->selection;
    int status =
        job->request->now ? build_rebased(job, receipt, err) : fp_remainder_make(rest, layer, err);
    return status < 0 ? -1 : fp_receipt_save(receipt, job->revision, layer, err);
}

static int reach_commit(applying *job, fp_staging *staging, fp_error *err)
{
    fp_apply_journal *journal = &job->journal;
    if (fp_apply_journal_write(journal, FP_STAGING, err) < 0 || fp_staging_fill(staging, err) < 0 ||
        prepare_remainder(job, err) < 0 || sync_layers(job, err) < 0 ||
        fp_apply_journal_write(journal, FP_MOVING, err) < 0 || fp_staging_move(staging, err) < 0)
        return -1;
    return fp_apply_journal_commit(journal, err);
}

static int write_project(applying *job, fp_error *err)
{
    const fp_apply_owner *owner = job->request->owner;
    fp_apply_journal *journal = &job->journal;
    g_auto(fp_staging) staging = { 0 };
    if (fp_staging_open(&staging, journal, err) < 0 ||
        (owner->starting && owner->starting(owner->context, err) < 0))
        return -1;
    fp_error cleanup;
    if (reach_commit(job, &staging, err) == 0 && hand_over(journal, owner, err) == 0)
        return finish(&staging, err) < 0 ? fp_fail_prefix(err, "the project was written") : 0;
    if (journal->stage == FP_COMMITTED) {
        fp_staging_discard(&staging, &cleanup);
        finish_later(journal->id.text);
        return fp_fail_prefix(err, "the project was written, but the sandbox does not know yet");
    }
    if (finish(&staging, &cleanup) < 0) {
        finish_later(journal->id.text);
        return fp_fail_prefix(err, "the apply is not undone yet, and the server keeps trying");
    }
    return fp_fail_prefix(err, job->reverted ? "nothing was reverted" : "nothing was applied");
}

static int refuse(const applying *job, fp_error *err)
{
    const GArray *conflicts = job->request->conflicts;
    const char *first = g_array_index(conflicts, fp_finding, 0).path;
    const char *more = conflicts->len > 1 ? " and more" : "";
    if (job->reverted)
        return fp_fail(err, FP_CONFLICT,
                       "nothing was reverted: the host has changed %.400s%s since the apply; take "
                       "back that edit first",
                       first, more);
    return fp_fail(err, FP_CONFLICT,
                   "nothing was applied: there is a conflict in %.400s%s; merge it with `forkpen "
                   "sync %s`, or name the other paths after `--`",
                   first, more, job->request->name);
}

/* Whatever is displaced can be brought back. */
static int keep_displaced(const applying *job, fp_error *err)
{
    const GArray *operations = job->journal.operations;
    for (size_t i = 0; i < operations->len && !job->reverted; i++) {
        fp_candidate *entry = (fp_candidate *)g_array_index(operations, fp_operation, i).change;
        entry->written = true;
        fp_revision_keep_base(job->revision, entry);
    }
    errno = job->revision->errnum;
    return errno ? fp_fail_errno(err, "keep the files that the apply replaces") : 0;
}

static int plan_and_write(applying *job, fp_error *err)
{
    const fp_apply_request *request = job->request;
    fp_reconciliation how = { job->reverted ? NULL : request->name, true, request->diverted };
    if (fp_reconcile_git(job->revision, &how, err) < 0 ||
        !(job->journal.operations =
              fp_plan_apply(job->revision->selection, request->conflicts, err)))
        return -1;
    if (request->conflicts->len > 0)
        return refuse(job, err);
    return keep_displaced(job, err) < 0 ? -1 : write_project(job, err);
}

static int carry_out(applying job, fp_error *err)
{
    const fp_files *files = job.revision->selection->files;
    const fp_stack *stack = job.request->now ? job.request->now : &files->stack;
    if (fp_selection_check_usable(job.revision->selection, err) < 0)
        return -1;
    const char *project = stack->roots[FP_TREE_PROJECT];
    g_autoptr(GMutexLocker) one_at_a_time G_GNUC_UNUSED = lock_project(project);
    job.journal = (fp_apply_journal){
        .id = fp_id_new(),
        .roots = { g_strdup(project), g_strdup(stack->roots[FP_TREE_GIT]) },
        .sandbox = job.request->sandbox,
        .old_top = fp_stack_top(stack),
        .remainder = fp_id_new(),
    };
    int status = plan_and_write(&job, err);
    fp_apply_journal_clear(&job.journal);
    return status;
}

int fp_apply(fp_revision *revision, const fp_apply_request *request, fp_error *err)
{
    if (revision->selection->chosen == 0 && revision->selection->withheld_settings == 0)
        return 0;
    fp_selection unmerged = *revision->selection;
    g_autoptr(GArray) copy = unmerged.files->frozen ? g_array_copy(unmerged.all) : NULL;
    unmerged.all = copy;
    return carry_out((applying){ request, revision, .unmerged = unmerged }, err);
}

int fp_apply_revert(fp_receipt *receipt, const fp_apply_request *request, fp_error *err)
{
    const fp_stack *now = request->now;
    fp_stack bare = { .roots = { now->roots[FP_TREE_PROJECT], now->roots[FP_TREE_GIT] } };
    g_autoptr(fp_selection) selection = fp_select_none(&bare, err);
    g_autoptr(fp_revision) revision = selection ? borrowing_revision(selection) : NULL;
    fp_receipt_invert(receipt);
    if (!revision || fp_receipt_replay(receipt, revision, err) < 0)
        return -1;
    return carry_out((applying){ request, revision, receipt }, err);
}

/* After the hand-over, because an apply holds its sandbox before it locks the project. */
static int reopen_and_finish(fp_apply_journal *journal, fp_error *err)
{
    g_autoptr(GMutexLocker) one_at_a_time G_GNUC_UNUSED =
        lock_project(journal->roots[FP_TREE_PROJECT]);
    g_auto(fp_staging) staging = { 0 };
    return fp_staging_open(&staging, journal, err) < 0 ? -1 : finish(&staging, err);
}

static int recover(const char *name, const fp_apply_owner *owner, fp_error *err)
{
    g_auto(fp_apply_journal) journal = { 0 };
    if (fp_apply_journal_read(name, &journal, err) < 0 ||
        (journal.stage == FP_COMMITTED && hand_over(&journal, owner, err) < 0) ||
        reopen_and_finish(&journal, err) < 0)
        return fp_fail_prefix(err, "an apply that was cut short is still unfinished");
    return 0;
}

int fp_apply_recover(const fp_apply_owner *owner, fp_error *err)
{
    g_auto(GStrv) names = fp_apply_journal_names(NULL);
    int status = 0;
    for (char **name = names; *name; name++)
        if (recover(*name, owner, err) < 0)
            status = -1;
    return status;
}

void fp_apply_retry(const fp_apply_owner *owner)
{
    fp_error ignored;
    g_mutex_lock(&unfinished_lock);
    g_autofree char *id = g_queue_pop_head(&unfinished);
    g_mutex_unlock(&unfinished_lock);
    g_auto(GStrv) names = id ? fp_apply_journal_names(id) : NULL;
    for (char **name = names; name && *name; name++)
        if (recover(*name, owner, &ignored) < 0)
            finish_later(id);
}
