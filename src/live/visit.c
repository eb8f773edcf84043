#include "live/visit.h"

#include "live/away.h"
#include "live/branch.h"
#include "live/mounted.h"
#include "live/staged.h"
#include "net/gateway.h"

static _Thread_local const fp_egress *thread_origin;

void fp_visit_set_origin(const fp_egress *origin)
{
    thread_origin = origin;
}

static int check_origin(const fp_sandbox *held, fp_error *err)
{
    if (!thread_origin)
        return 0;
    g_autoptr(fp_egress) current = fp_gateway_find(&held->id);
    return current == thread_origin
               ? 0
               : fp_fail(err, FP_INTERRUPTED, "the code that made this call has been ended");
}

static int make_ready(fp_sandbox *held, bool only_reads, fp_error *err)
{
    switch (held->state) {
    case FP_READY:
        return 0;
    case FP_STOPPED:
        if (fp_sandbox_admit_loss(held, err) < 0)
            return -1;
        return only_reads ? 0 : fp_sandbox_save(held, FP_READY, err);
    case FP_STARTING:
        return fp_fail(err, FP_UNAVAILABLE, "%s is still starting; see `forkpen wait %s`",
                       held->name, held->name);
    default:
        return fp_fail(err, FP_UNAVAILABLE, "%s never started (%s); remove it with `forkpen rm %s`",
                       held->name, held->failure ? held->failure : "it was cancelled", held->name);
    }
}

fp_visit *fp_visit_begin_held(fp_sandbox *held, const char *tool, const char *command,
                              fp_error *err)
{
    g_autoptr(fp_claim) claim = NULL;
    if (check_origin(held, err) < 0)
        return NULL;
    bool runs_command =
        tool && g_strv_contains(
                    (const char *const[]){ "run", "shell", "run_code", "lua_eval", NULL }, tool);
    if (runs_command && fp_claim_take(held, &claim, err) < 0)
        return NULL;
    if (make_ready(held, !tool, err) < 0 || (runs_command && fp_staged_follow_host(held, err) < 0))
        return NULL;
    fp_live *live = fp_mounted_enter(held, tool != NULL, err);
    if (!live)
        return NULL;
    fp_visit *visit = g_new(fp_visit, 1);
    *visit =
        (fp_visit){ fp_live_ref(live), tool, g_strdup(command), .claim = g_steal_pointer(&claim) };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->visits = g_list_prepend(live->visits, visit);
    return visit;
}

fp_visit *fp_visit_begin(const char *name_or_id, const char *tool, const char *command,
                         fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(name_or_id, err);
    return held ? fp_visit_begin_held(held, tool, command, err) : NULL;
}

typedef struct {
    bool is_last;
    bool overlapped;
} departure;

static departure depart(fp_visit *visit)
{
    fp_live *live = visit->live;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->visits = g_list_remove(live->visits, visit);
    visit->over = true;
    if (live->away) {
        live->away->may_have_written |= visit->tool != NULL;
        live->away->last_used = g_get_monotonic_time();
    }
    return (departure){ !live->visits, fp_live_is_active(live) };
}

static int record(fp_visit *visit, fp_sandbox *held, departure left, int exit_code,
                  fp_step_result *result, fp_error *err)
{
    fp_live *live = visit->live;
    fp_recording recording = {
        .step = { visit->tool, visit->command, exit_code, left.overlapped },
        .always = true,
        .last =
            left.is_last && !live->away && fp_live_is_quiet(live) && fp_live_may_have_written(live),
    };
    /* Its keeper says that every process has ended. Before the layer is sealed, make sure. */
    if (recording.last)
        fp_live_kill(live, "nothing was left running");
    return fp_live_record(live, held, &recording, result, err);
}

static int conclude(fp_visit *visit, int exit_code, fp_step_result *result, fp_error *err)
{
    g_clear_pointer(&visit->claim, fp_claim_release);
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(visit->live->sandbox.text, err);
    bool is_current = held && fp_mounted_find(held) == visit->live;
    departure left = depart(visit);
    if (!is_current)
        return held || err->code == FP_NOT_FOUND ? 0 : -1;
    fp_error ignored;
    int status = result ? record(visit, held, left, exit_code, result, err) : 0;
    fp_mounted_leave(held, &ignored);
    return status;
}

int fp_visit_record(fp_visit *visit, int exit_code, fp_step_result *result, fp_error *err)
{
    return conclude(visit, exit_code, result, err) < 0
               ? fp_fail_prefix(err, "it exited with %d, but that is not yet a step", exit_code)
               : 0;
}

void fp_visit_end(fp_visit *visit)
{
    fp_error ignored;
    if (!visit->over)
        conclude(visit, 0, NULL, &ignored);
    fp_live_unref(visit->live);
    g_free(visit->command);
    g_free(visit);
}
