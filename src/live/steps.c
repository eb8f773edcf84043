#include "live/steps.h"

#include "base/files.h"
#include "base/state.h"
#include "limits/layer_size.h"
#include "live/away.h"
#include "live/pins.h"

void fp_step_result_clear(fp_step_result *result)
{
    g_clear_pointer(&result->changed, g_array_unref);
}

bool fp_live_may_have_written(fp_live *live)
{
    if (live->away)
        return fp_away_may_have_written(live);
    return live->mirrored || fp_workspace_written(&live->instance->workspace);
}

typedef struct {
    fp_live *live;
    fp_tree tree;
    fp_watch_period *period; /* NULL where nothing of the host is seen */
} watched_tree;

static bool host_touched(void *context, const char *path)
{
    const watched_tree *host = context;
    return host->period &&
           fp_pins_doubt(host->live, host->tree, path, fp_watch_touched(host->period, path));
}

static bool host_hid(void *context, const char *path)
{
    const watched_tree *host = context;
    return host->period && fp_watch_hidden(host->period, path);
}

static void catch_up(void *context)
{
    const watched_tree *host = context;
    if (host->period)
        fp_watch_catch_up(host->period);
}

static bool pin(void *context, const fp_change *change, bool is_needless)
{
    const watched_tree *host = context;
    return host->period && fp_pins_take(host->live, change, is_needless);
}

static int seal(fp_live *live, const fp_sandbox *held, const fp_id *layer, GArray **changed,
                fp_error *err)
{
    watched_tree trees[FP_TREE_COUNT];
    fp_host_knowledge host[FP_TREE_COUNT];
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        trees[tree] = (watched_tree){ live, tree, live->host.periods[tree] };
        host[tree] =
            (fp_host_knowledge){ host_touched,         host_hid,         &trees[tree], catch_up,
                                 live->host.git_index, .takes_over = pin };
        catch_up(&trees[tree]);
    }
    if (layer != &live->instance->workspace.layer)
        host->mirrored_since = live->host.began;
    fp_stack below = fp_sandbox_stack(held);
    return fp_layer_seal(layer, &below, host, changed, err);
}

int fp_live_seal(fp_live *live, const fp_sandbox *held, GArray **changed, fp_error *err)
{
    return seal(live, held, &live->instance->workspace.layer, changed, err);
}

int fp_live_seal_away(fp_live *live, const fp_sandbox *held, const fp_id *layer, GArray **changed,
                      fp_error *err)
{
    int taken = fp_away_take(live, layer, err);
    if (taken == 0 && mkdirat(fp_state.layers_fd, layer->text, 0700) < 0)
        return fp_fail_errno(err, "create a layer in %s", fp_state.path);
    return taken < 0 ? -1 : seal(live, held, layer, changed, err);
}

static int append(fp_sandbox *held, fp_step step, const fp_id *layer, fp_step_result *result,
                  fp_error *err)
{
    step.layer = layer;
    return fp_history_append(&held->id, &step, &result->number, err);
}

static int record_in_place(fp_live *live, fp_sandbox *held, const fp_step *step,
                           fp_step_result *result, fp_error *err)
{
    fp_workspace *workspace = &live->instance->workspace;
    if (fp_live_seal(live, held, &result->changed, err) < 0 ||
        append(held, *step, &workspace->layer, result, err) < 0)
        return -1;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_workspace_keep(workspace);
    return 1;
}

static void confirm_mirror(fp_live *live, int64_t bytes)
{
    fp_mirror_confirm(live->mirror);
    live->mirrored = true;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_watchdog_count_copy(live->watchdog, bytes);
}

static int record_copy(fp_live *live, fp_sandbox *held, const fp_step *step, fp_step_result *result,
                       fp_error *err)
{
    const fp_instance *instance = live->instance;
    fp_id layer = fp_id_new();
    if (!live->away)
        fp_instance_await_whole_folders(instance);
    if (!live->mirror && !live->away)
        live->mirror = fp_mirror_new(instance->workspace.fd, instance->handles[FP_READY_PROC]);
    int taken =
        live->away ? fp_away_take(live, &layer, err) : fp_mirror_take(live->mirror, &layer, err);
    if (taken == 0)
        return 0;
    if (taken < 0 || seal(live, held, &layer, &result->changed, err) < 0 ||
        append(held, *step, &layer, result, err) < 0) {
        fp_remove_tree(fp_state.layers_fd, layer.text);
        return -1;
    }
    (live->away ? fp_away_confirm : confirm_mirror)(live, fp_layers_size(&layer, 1));
    return 1;
}

/* Returns 1 if that made a step. */
static int record_changes(fp_live *live, fp_sandbox *held, const fp_recording *recording,
                          fp_step_result *result, fp_error *err)
{
    if (!fp_live_may_have_written(live))
        return 0;
    return recording->last && !live->away && !live->mirrored && !live->pins
               ? record_in_place(live, held, &recording->step, result, err)
               : record_copy(live, held, &recording->step, result, err);
}

int fp_live_record(fp_live *live, fp_sandbox *held, const fp_recording *recording,
                   fp_step_result *result, fp_error *err)
{
    /*
     * The next step's watch starts before this one's changes are read, and the view is refreshed
     * after it has: a host edit is then either seen by the next step, or known to have crossed it.
     */
    g_auto(fp_host_watch) next = { .git_index = -1 };
    if (!recording->last && (fp_host_watch_begin(live, &next, err) < 0 ||
                             fp_live_refresh(live, !recording->always, err) < 0))
        return -1;
    if (!recording->last)
        fp_pins_follow_host(live, held);
    int recorded = record_changes(live, held, recording, result, err);
    if (recorded < 0 || (recorded == 0 && recording->always &&
                         append(held, recording->step, NULL, result, err) < 0))
        return -1;
    fp_host_watch ended = live->host;
    live->host = next;
    next = ended;
    return recorded ? fp_sandbox_reload_layers(held, err) : 0;
}
