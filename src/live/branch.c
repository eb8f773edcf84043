#include "live/branch.h"

#include "database/db.h"
#include "history/log.h"
#include "live/mounted.h"
#include "sandbox/records.h"
#include "sandbox/shell_state.h"

int fp_sandbox_require_started(const fp_sandbox *sandbox, fp_error *err)
{
    if (sandbox->state == FP_READY || sandbox->state == FP_STOPPED)
        return 0;
    return fp_fail(err, FP_CONFLICT, "%s is %s, so it has no history; see `forkpen info %s`",
                   sandbox->name, fp_sandbox_state_name(sandbox->state), sandbox->name);
}

int fp_sandbox_admit_loss(fp_sandbox *held, fp_error *err)
{
    if (held->state != FP_STOPPED || !held->failure)
        return 0;
    g_autofree char *loss = g_steal_pointer(&held->failure);
    if (fp_sandbox_save(held, FP_STOPPED, err) < 0)
        return -1;
    return fp_fail(err, FP_INTERRUPTED,
                   "%s: %s; nothing was done, so see `forkpen log %s` and try again", held->name,
                   loss, held->name);
}

fp_sandbox *fp_sandbox_hold_started(const char *name_or_id, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(name_or_id, err);
    return !held || fp_sandbox_require_started(held, err) < 0 ? NULL : g_steal_pointer(&held);
}

fp_sandbox *fp_sandbox_hold_settled(const char *name_or_id, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold_started(name_or_id, err);
    return !held || fp_mounted_settle(held, err) < 0 ? NULL : g_steal_pointer(&held);
}

void fp_origin_clear(fp_origin *origin)
{
    g_clear_pointer(&origin->command, g_free);
    g_clear_pointer(&origin->layers, g_array_unref);
}

static int revive(const fp_id *sandbox, const fp_settings *settings, int64_t step, GArray **layers,
                  fp_error *err)
{
    fp_stack roots = { { settings->project.path, settings->project.git_dir } };
    return fp_steps_revive(sandbox, &roots, step, layers, err);
}

int fp_origin_find(fp_sandbox *held, const char *at, fp_origin *origin, fp_error *err)
{
    if (fp_sandbox_require_started(held, err) < 0 || (!at && fp_mounted_settle(held, err) < 0) ||
        !(origin->layers = fp_history_layers_at(&held->id, at, &origin->step, err)))
        return -1;
    origin->forked = held->id;
    origin->command = g_strdup_printf("fork %s@%" G_GINT64_FORMAT, held->name, origin->step);
    return revive(&held->id, held->settings, origin->step, &origin->layers, err);
}

int fp_origin_of_snapshot(const fp_snapshot *snapshot, const fp_settings *settings,
                          fp_origin *origin, fp_error *err)
{
    *origin = (fp_origin){ g_strdup_printf("from %s@%s", snapshot->sandbox_name, snapshot->name),
                           snapshot->step, g_array_ref(snapshot->layers) };
    return revive(&snapshot->sandbox, settings, origin->step, &origin->layers, err);
}

typedef struct {
    const fp_sandbox *child;
    fp_step origin;
} birth;

static int save_child(void *context, fp_error *err)
{
    const birth *born = context;
    return fp_records_save(born->child, err) < 0
               ? -1
               : fp_history_begin(&born->child->id, &born->origin, err);
}

fp_sandbox *fp_sandbox_new_from(const fp_origin *origin, const fp_sandbox_spec *spec, fp_error *err)
{
    g_autoptr(fp_sandbox) child = fp_sandbox_new(spec, err);
    if (!child)
        return NULL;
    child->state = FP_READY;
    birth born = { child, { "sandbox_fork", origin->command, .over = origin->layers } };
    if ((*origin->forked.text && fp_shell_state_copy(&origin->forked, &child->id, err) < 0) ||
        fp_db_transaction(save_child, &born, err) < 0)
        return NULL;
    g_array_unref(child->layers);
    child->layers = g_array_ref(origin->layers);
    return g_steal_pointer(&child);
}

fp_sandbox *fp_sandbox_fork(fp_sandbox *held, const char *at, const fp_sandbox_spec *spec,
                            fp_error *err)
{
    g_auto(fp_origin) origin = { 0 };
    fp_sandbox_spec own = *spec;
    if (!own.settings)
        own.settings = held->settings;
    return fp_origin_find(held, at, &origin, err) < 0 ? NULL
                                                      : fp_sandbox_new_from(&origin, &own, err);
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
        (g_str_equal(step->tool, "shell") && fp_shell_state_copy(&fork->id, &held->id, err) < 0) ||
        fp_history_append(&held->id, &move, number, err) < 0 ||
        fp_sandbox_reload_layers(held, err) < 0)
        return -1;
    return was_running;
}

static int move(fp_sandbox *held, const fp_step *step, const char *reason, fp_move_result *result,
                fp_error *err)
{
    int was_running = fp_mounted_close(held, reason, err);
    if (was_running < 0 || fp_history_append(&held->id, step, &result->step, err) < 0)
        return -1;
    result->ended_processes = was_running;
    return fp_sandbox_reload_layers(held, err);
}

static int64_t choose_undone(const fp_sandbox *held, int64_t step, fp_error *err)
{
    fp_stack roots = fp_sandbox_stack(held);
    int64_t latest = fp_history_length(&held->id, err);
    if (latest < 0)
        return -1;
    if (step == 0)
        return fp_steps_find_undoable(&held->id, &roots, latest, err);
    return step <= latest ? step : fp_history_refuse_step(&held->id, step, err);
}

int fp_sandbox_undo(fp_sandbox *held, int64_t step, fp_move_result *result, fp_error *err)
{
    if (fp_sandbox_admit_loss(held, err) < 0 ||
        (result->target = choose_undone(held, step, err)) < 0)
        return -1;
    int64_t before = result->target - 1;
    g_autoptr(GArray) layers = fp_history_layers_after(&held->id, before, err);
    int applies = layers ? revive(&held->id, held->settings, before, &layers, err) : -1;
    if (applies < 0)
        return -1;
    result->crossed_apply = applies > 0;
    g_autofree char *command = g_strdup_printf("undo %" G_GINT64_FORMAT, result->target);
    fp_step undo = { "sandbox_undo", command, .over = layers, .returns_to = &before };
    return move(held, &undo, "a step was undone", result, err);
}

static bool see_alike(const fp_settings *a, const fp_settings *b)
{
    return g_strcmp0(a->project.path, b->project.path) == 0 &&
           g_strcmp0(a->project.git_dir, b->project.git_dir) == 0 && a->frozen == b->frozen &&
           g_strv_equal((const char *const *)a->hide, (const char *const *)b->hide) &&
           g_strv_equal((const char *const *)a->show, (const char *const *)b->show);
}

int fp_sandbox_restore(fp_sandbox *held, const fp_snapshot *snapshot, fp_move_result *result,
                       fp_error *err)
{
    bool is_own = g_str_equal(snapshot->sandbox.text, held->id.text);
    g_autoptr(fp_settings) theirs = is_own ? NULL : fp_settings_decode(snapshot->settings);
    if (!is_own && (!theirs || !see_alike(theirs, held->settings)))
        return fp_fail(err, FP_CONFLICT,
                       "%s@%s differs from %s in its project, or in what is frozen, hidden or "
                       "shown; use `forkpen create --from`",
                       snapshot->sandbox_name, snapshot->name, held->name);
    g_autoptr(GArray) layers = g_array_ref(snapshot->layers);
    int applies = revive(&snapshot->sandbox, held->settings, snapshot->step, &layers, err);
    if (applies < 0)
        return -1;
    result->crossed_apply = applies > 0;
    g_autofree char *command = g_strconcat("restore ", is_own ? "" : snapshot->sandbox_name,
                                           is_own ? "" : "@", snapshot->name, NULL);
    fp_step restore = { "sandbox_restore", command, .over = layers,
                        .returns_to = is_own ? &snapshot->step : NULL };
    return move(held, &restore, "a snapshot was restored", result, err);
}
