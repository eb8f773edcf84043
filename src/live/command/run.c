#include "live/command/run.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/later.h"
#include "base/state.h"
#include "database/db.h"
#include "live/away.h"
#include "live/claim.h"
#include "live/frozen.h"
#include "net/gateway.h"
#include "sandbox/records.h"

void fp_run_result_clear(fp_run_result *result)
{
    g_free(result->kept_as);
    fp_outcome_clear(&result->outcome);
    fp_step_result_clear(&result->step);
}

typedef struct {
    fp_sandbox record;
    fp_step step;
    int64_t *number;
} first_step;

static int write_first_step(void *context, fp_error *err)
{
    const first_step *first = context;
    const fp_sandbox *record = &first->record;
    if (fp_records_save(record, err) < 0 ||
        (record->settings->frozen &&
         fp_frozen_begin(&record->id, (fp_id *)record->layers->data, err) < 0))
        return -1;
    return fp_history_append(&record->id, &first->step, first->number, err);
}

/* In one transaction, so that neither a crash nor a full disk leaves it without its step. */
static int save(fp_sandbox *sandbox, const fp_id *layer, fp_run_result *result, fp_error *err)
{
    fp_error ignored;
    first_step first = { *sandbox,
                         { "run", sandbox->first_command, result->outcome.exit_code,
                           .layer = layer },
                         &result->step.number };
    first.record.state = FP_READY;
    if (fp_db_transaction(write_first_step, &first, err) < 0)
        return -1;
    fp_sandbox_save(sandbox, FP_READY, &ignored); /* for its hold, and those who follow events */
    result->kept_as = g_strdup(sandbox->name);
    return 0;
}

static int save_mounted(fp_live *live, fp_sandbox *sandbox, fp_run_result *result, fp_error *err)
{
    fp_workspace *workspace = &live->instance->workspace;
    /* Its network rules may have been changed while the command ran. */
    g_autoptr(fp_settings) settings = fp_egress_settings(fp_gateway_egress(live->gateway));
    fp_sandbox_set_settings(sandbox, settings);
    if (save(sandbox, &workspace->layer, result, err) < 0)
        return -1;
    fp_workspace_keep(workspace);
    return 0;
}

static bool is_kept(fp_keep keep, int changed)
{
    return changed >= 0 && (keep == FP_KEEP_ALWAYS || (keep == FP_KEEP_IF_CHANGED && changed));
}

static int record_away(fp_live *live, fp_sandbox *sandbox, fp_keep keep, fp_run_result *result,
                       fp_error *err)
{
    fp_id layer = fp_id_new();
    int status = fp_live_seal_away(live, sandbox, &layer, &result->step.changed, err);
    if (is_kept(keep, status))
        status = save(sandbox, &layer, result, err);
    if (!result->kept_as)
        fp_remove_tree(fp_state.layers_fd, layer.text);
    return MIN(status, 0);
}

static int record(fp_live *live, fp_sandbox *sandbox, const fp_run_request *request,
                  fp_run_result *result, fp_error *err)
{
    fp_keep keep = request->keep;
    if (keep != FP_KEEP_ALWAYS &&
        ((keep == FP_KEEP_NEVER && !request->wants_changes) ||
         (!live->away && !fp_workspace_trees_written(&live->instance->workspace))))
        return 0;
    /* Init says that every process has ended. Before the layer is read, make sure. */
    fp_live_kill(live, NULL);
    if (live->away)
        return record_away(live, sandbox, keep, result, err);
    int changed = fp_live_seal(live, sandbox, &result->step.changed, err);
    return is_kept(keep, changed) ? save_mounted(live, sandbox, result, err) : MIN(changed, 0);
}

static bool is_called_off(void *sources)
{
    return fp_poll_until(sources, 2, 0) > 0;
}

static int import(fp_sandbox *sandbox, const fp_attachment *caller, int cancel, fp_error *err)
{
    fp_id layer = fp_id_new();
    struct pollfd sources[] = { { cancel, POLLIN }, { caller->fd, POLLRDHUP } };
    if (fp_frozen_import(sandbox->settings, is_called_off, sources, &layer, err) < 0)
        return -1;
    g_array_append_val(sandbox->layers, layer);
    return 0;
}

static int run_mounted(fp_sandbox *sandbox, const fp_run_request *request, int cancel,
                       fp_run_result *result, fp_error *err)
{
    g_autoptr(fp_live) live = fp_live_mount(sandbox, true, err);
    if (!live || fp_command_execute(live, &request->command, cancel, &result->outcome, err) < 0)
        return -1;
    result->pooled = live->pooled;
    /* The caller may want the ports again as soon as it has its answer. */
    if (sandbox->settings->network.publisher && live->gateway)
        fp_gateway_close(live->gateway);
    return record(live, sandbox, request, result, err) < 0
               ? fp_fail_prefix(err, "the command exited with %d, but its changes were not kept",
                                result->outcome.exit_code)
               : 0;
}

int fp_sandbox_run(const fp_run_request *request, fp_run_result *result, fp_error *err)
{
    int cancel;
    g_autoptr(fp_sandbox) sandbox =
        fp_sandbox_new_running(&request->sandbox, request->shown_command, &cancel, err);
    g_autoptr(fp_claim) claim = NULL;
    if (!sandbox || fp_claim_take(sandbox, &claim, err) < 0)
        return -1;
    result->id = sandbox->id;
    bool frozen = sandbox->settings->frozen;
    if (frozen && import(sandbox, request->command.attachment, cancel, err) < 0)
        return -1;
    int status = run_mounted(sandbox, request, cancel, result, err);
    if (frozen && !result->kept_as)
        fp_later_remove(fp_state.layers_fd, &g_array_index(sandbox->layers, fp_id, 0));
    return status;
}
