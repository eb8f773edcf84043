#include "live/lifecycle.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/later.h"
#include "base/state.h"
#include "base/threads.h"
#include "database/db.h"
#include "history/flush.h"
#include "history/history.h"
#include "history/recovery.h"
#include "live/frozen.h"
#include "live/mounted.h"
#include "providers/site/orphans.h"
#include "quota/history_size.h"
#include "sandbox/belongings.h"
#include "sandbox/events.h"
#include "sandbox/records.h"
#include "storage/workspace.h"

typedef struct {
    fp_id sandbox;
    fp_initializer initializer;
    gint cancelled; /* atomic */
} start;

static GMutex lock;
static GCond start_ended;
static GList *starts;
static GList *unrecorded; /* the ids of sandboxes whose start ended, but whose record says not */

#define UNRECORDED "the end of its start could not be recorded; see whether the disk is full"

static start *start_of(const fp_id *sandbox)
{
    for (GList *link = starts; link; link = link->next)
        if (g_str_equal(((start *)link->data)->sandbox.text, sandbox->text))
            return link->data;
    return NULL;
}

static void end_start(start *ended)
{
    if (ended->initializer.context)
        ended->initializer.release(ended->initializer.context);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    starts = g_list_remove(starts, ended);
    g_free(ended);
    g_cond_broadcast(&start_ended);
}

static bool is_cancelled(void *attempt)
{
    return g_atomic_int_get(&((start *)attempt)->cancelled);
}

/* The sandbox is not held meanwhile: while it is starting, nothing else adds to its history. */
static int import_if_frozen(start *attempt, fp_error *err)
{
    fp_id id, layer = fp_id_new();
    g_autoptr(fp_settings) settings = fp_sandbox_settings(attempt->sandbox.text, &id, err);
    if (!settings || !settings->frozen)
        return settings ? 0 : -1;
    if (fp_frozen_import(settings, is_cancelled, attempt, &layer, err) == 0 &&
        fp_frozen_begin(&id, &layer, err) == 0)
        return 0;
    fp_remove_tree(fp_state.layers_fd, layer.text);
    return -1;
}

static int initialize(start *attempt, fp_error *err)
{
    const fp_initializer *work = &attempt->initializer;
    if (work->context &&
        work->run(work->context, &attempt->sandbox, is_cancelled, attempt, err) < 0)
        return -1;
    return import_if_frozen(attempt, err);
}

/* Mounting shows that it can run, and leaves it ready for its first command. */
static void bring_up(start *attempt)
{
    fp_error err, ignored;
    int initialized = initialize(attempt, &err);
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(attempt->sandbox.text, &ignored);
    if (!held)
        return;
    bool is_up = initialized == 0 && fp_mounted_enter(held, false, &err) &&
                 fp_mounted_leave(held, &err) == 0;
    fp_sandbox_state state = is_cancelled(attempt) ? FP_CANCELLED : is_up ? FP_READY : FP_FAILED;
    if (state == FP_CANCELLED)
        fp_mounted_drop(held, NULL);
    if (state == FP_FAILED)
        held->failure = g_strdup(err.message);
    if (fp_sandbox_save(held, state, &ignored) == 0)
        return;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    unrecorded = g_list_prepend(unrecorded, g_strdup(held->id.text));
}

/* Marks those as failed if it can by now. Returns whether it could not for `id`. */
static bool fail_unrecorded(const char *id)
{
    fp_error ignored;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (unrecorded && fp_db_run("UPDATE sandboxes SET state = 'failed', failure = '" UNRECORDED
                                   "' WHERE id = ? AND state = 'starting'",
                                   unrecorded->data, &ignored) >= 0) {
        g_free(unrecorded->data);
        unrecorded = g_list_delete_link(unrecorded, unrecorded);
    }
    return g_list_find_custom(unrecorded, id, (GCompareFunc)g_strcmp0);
}

static void run_start(void *attempt)
{
    bring_up(attempt);
    end_start(attempt);
}

int fp_sandbox_start(fp_sandbox *held, fp_initializer initializer, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = held;
    start *attempt = g_memdup2(&(start){ sandbox->id, initializer }, sizeof(start));
    g_mutex_lock(&lock);
    starts = g_list_prepend(starts, attempt);
    g_mutex_unlock(&lock);
    if (fp_sandbox_save(sandbox, FP_STARTING, err) == 0 &&
        fp_thread_start(run_start, attempt, err) == 0)
        return 0;
    fp_error ignored;
    end_start(attempt);
    fp_records_delete(sandbox, &ignored);
    return -1;
}

static fp_sandbox *await_start(const char *name_or_id, gint64 deadline, bool cancel, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(name_or_id, err);
    if (!sandbox || sandbox->state != FP_STARTING)
        return g_steal_pointer(&sandbox);
    g_mutex_lock(&lock);
    for (start *attempt; (attempt = start_of(&sandbox->id));) {
        if (cancel)
            g_atomic_int_set(&attempt->cancelled, 1);
        if (!g_cond_wait_until(&start_ended, &lock, deadline))
            break;
    }
    g_mutex_unlock(&lock);
    bool is_unrecorded = fail_unrecorded(sandbox->id.text);
    fp_sandbox *now = fp_sandbox_find(sandbox->id.text, err);
    if (now && is_unrecorded) {
        now->state = FP_FAILED;
        now->failure = g_strdup(UNRECORDED);
    }
    return now;
}

fp_sandbox *fp_sandbox_await(const char *name_or_id, double timeout_s, fp_error *err)
{
    return await_start(name_or_id, fp_deadline(g_get_monotonic_time(), timeout_s), false, err);
}

fp_sandbox *fp_sandbox_cancel_start(const char *name_or_id, fp_error *err)
{
    return await_start(name_or_id, G_MAXINT64, true, err);
}

int fp_sandbox_stop(fp_sandbox *held, fp_error *err)
{
    if (held->state != FP_READY && held->state != FP_STOPPED)
        return fp_fail(err, FP_CONFLICT, "%s is %s, so there is nothing to stop", held->name,
                       fp_sandbox_state_name(held->state));
    int was_running = fp_mounted_close(held, "the sandbox was stopped", err);
    if (was_running < 0 || fp_flush_state(held->layers, err) < 0 ||
        fp_sandbox_save(held, FP_STOPPED, err) < 0 || fp_db_sync(err) < 0)
        return -1;
    return was_running;
}

static int save_workspace(fp_sandbox *held, char **environment, fp_error *err)
{
    int is_bound = fp_workspace_is_bound(&held->id, err);
    if (is_bound <= 0 || (held->state != FP_READY && held->state != FP_STOPPED))
        return MIN(is_bound, 0);
    return fp_sandbox_stop(held, err) < 0 ? -1 : fp_workspace_save(held, environment, false, err);
}

int fp_sandbox_release(const char *name_or_id, fp_release release, fp_id *id, fp_error *err)
{
    bool was_running = fp_sandbox_cancel_run(name_or_id, id);
    g_autoptr(fp_sandbox) started = fp_sandbox_cancel_start(name_or_id, err);
    g_autoptr(fp_sandbox) held = started ? fp_sandbox_hold(started->id.text, err) : NULL;
    if (!held)
        return was_running && err->code == FP_NOT_FOUND ? 0 : -1;
    *id = held->id;
    if ((!release.discards && save_workspace(held, release.environment, err) < 0) ||
        fp_records_delete(held, err) < 0)
        return -1;
    fp_mounted_drop(held, "the sandbox was removed");
    fp_events_publish_of("sandbox", held, json_pack("{ss}", "state", "removed"));
    fp_belongings_remove(id);
    fp_history_collect();
    return 0;
}

int fp_sandbox_remove(const char *name_or_id, fp_id *id, fp_error *err)
{
    return fp_sandbox_release(name_or_id, (fp_release){ 0 }, id, err);
}

static void remove_slowly(void *id)
{
    fp_error ignored;
    fp_id removed;
    fp_sandbox_remove(id, &removed, &ignored);
    g_free(id);
}

/* Saving takes long and may fail, so it gets a thread, and another try later. */
static bool leave_to_a_thread(const char *id)
{
    fp_error ignored;
    if (fp_db_run("UPDATE sandboxes SET expires_us = (unixepoch() + 300) * 1000000 WHERE id = "
                  "(SELECT sandbox FROM workspaces WHERE sandbox = ?) RETURNING 1",
                  id, &ignored) <= 0)
        return false;
    char *copy = g_strdup(id);
    if (fp_thread_start(remove_slowly, copy, &ignored) < 0)
        g_free(copy);
    return true;
}

void fp_sandboxes_expire(void)
{
    fp_error ignored;
    fp_id removed;
    fail_unrecorded(NULL);
    g_auto(GStrv) expired = fp_records_expired();
    for (char **id = expired; *id; id++)
        if (!leave_to_a_thread(*id))
            fp_sandbox_remove(*id, &removed, &ignored);
    fp_later_run();
}

static void announce_step(const fp_id *sandbox, const fp_step *step, int64_t number)
{
    fp_history_size_note(sandbox, step, number);
    if (fp_events_are_wanted())
        fp_events_publish("step", sandbox,
                          json_pack("{sI ss si sb}", "step", (json_int_t)number, "tool", step->tool,
                                    "exit_code", step->exit_code, "wrote", step->layer != NULL));
}

int fp_sandboxes_recover(fp_error *err)
{
    fp_history_observe(announce_step);
    if (fp_records_fail_starts(err) < 0 || fp_places_recover(err) < 0 ||
        fp_history_recover(err) < 0)
        return -1;
    fp_workspaces_tidy();
    fp_sandboxes_expire();
    fp_history_sweep();
    fp_belongings_sweep();
    return 0;
}

void fp_sandboxes_shut_down(void)
{
    fp_sandboxes_close();
    g_mutex_lock(&lock);
    for (GList *link = starts; link; link = link->next)
        g_atomic_int_set(&((start *)link->data)->cancelled, 1);
    g_mutex_unlock(&lock);
    fp_mounted_shut_down();
    fp_later_run();
}
