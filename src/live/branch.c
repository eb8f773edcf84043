#include "live/branch.h"

#include "live/mounted.h"
#include "sandbox/records.h"

int fp_sandbox_require_started(const fp_sandbox *sandbox, fp_error *err)
{
    if (sandbox->state == FP_READY || sandbox->state == FP_STOPPED)
        return 0;
    return fp_fail(err, FP_CONFLICT, "%s is %s, so it has no history; see `forkpen info %s`",
                   sandbox->name, fp_sandbox_state_name(sandbox->state), sandbox->name);
}

static fp_sandbox *sprout(const fp_sandbox_spec *spec, const fp_step *origin, fp_error *err)
{
    g_autoptr(fp_sandbox) child = fp_sandbox_new(spec, err);
    if (!child)
        return NULL;
    /* Until its step is there too, a crash must not leave it looking whole. */
    if (fp_sandbox_save(child, FP_STARTING, err) < 0 ||
        fp_history_begin(&child->id, origin, err) < 0 ||
        fp_sandbox_save(child, FP_READY, err) < 0 || fp_sandbox_reload_layers(child, err) < 0) {
        fp_error ignored;
        fp_records_delete(child, &ignored);
        return NULL;
    }
    return g_steal_pointer(&child);
}

fp_sandbox *fp_sandbox_fork(fp_sandbox *held, const char *at, const fp_sandbox_spec *spec,
                            fp_error *err)
{
    int64_t step;
    if (fp_sandbox_require_started(held, err) < 0 || (!at && fp_mounted_settle(held, err) < 0))
        return NULL;
    g_autoptr(GArray) layers = fp_history_layers_at(&held->id, at, &step, err);
    if (!layers)
        return NULL;
    g_autofree char *command = g_strdup_printf("fork %s@%" G_GINT64_FORMAT, held->name, step);
    fp_sandbox_spec own = *spec;
    if (!own.settings)
        own.settings = held->settings;
    return sprout(&own, &(fp_step){ "sandbox_fork", command, .over = layers }, err);
}

static int require_unchanged(const fp_sandbox *held, const GArray *since, fp_error *err)
{
    return fp_history_same_state(held->layers, since)
               ? 0
               : fp_fail(err, FP_CONFLICT, "%s has changed since it was forked; try again",
                         held->name);
}

int fp_sandbox_adopt(fp_sandbox *held, const fp_sandbox *fork, const fp_step *step, int64_t *number,
                     fp_error *err)
{
    g_autoptr(GArray) origin = fp_history_layers_after(&fork->id, 0, err);
    if (!origin || fp_mounted_settle(held, err) < 0 || require_unchanged(held, origin, err) < 0)
        return -1;
    int was_running = fp_mounted_close(held, "the sandbox took over the files of a fork", err);
    fp_step move = *step;
    move.over = fork->layers;
    if (was_running < 0 || require_unchanged(held, origin, err) < 0 ||
        fp_history_append(&held->id, &move, number, err) < 0 ||
        fp_sandbox_reload_layers(held, err) < 0)
        return -1;
    return was_running;
}
