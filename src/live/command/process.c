#include "live/command/process.h"

#include <signal.h>

#include "base/fd.h"
#include "base/path.h"
#include "live/away.h"
#include "tunnel/tunnel.h"

static int start_away(fp_live *live, const fp_program *program, fp_launch launch,
                      const fp_streams *streams, fp_error *err)
{
    fp_site *site = live->away->site;
    g_auto(fp_program)
        there = { g_strdupv(program->argv), fp_site_environment(site, program->environment),
                  fp_site_path(site, program->folder) };
    if (program->places)
        return fp_fail(err, FP_UNSUPPORTED,
                       "the %s provider cannot hold a command to a policy's list of programs",
                       fp_site_provider(site)->name);
    if (fp_site_supply(site, program->argv[0], err) < 0)
        return -1;
    if (launch.terminal >= 0 && fp_tunnel_prepare_terminal(streams->far[streams->far_count - 1],
                                                           streams->near[launch.terminal]) < 0)
        return fp_fail_errno(err, "prepare a pseudo-terminal");
    if (fp_path_within(there.argv[0], FP_USUAL_SUPPLIES) ||
        fp_path_within(there.argv[0], fp_settings_root(live->settings))) {
        g_free(there.argv[0]);
        there.argv[0] = fp_site_path(site, program->argv[0]);
    }
    launch.argv = there.argv;
    launch.environment = there.environment;
    launch.folder = there.folder;
    return fp_keeper_start(live->instance, &launch, &program->limits, false, err);
}

fp_process *fp_process_start(fp_live *live, const fp_program *program, const fp_terminal *shape,
                             fp_streams *streams, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    if (live->killed) {
        fp_error_set(err, FP_CONFLICT, "the command did not start: %s",
                     live->reason ? live->reason : "the sandbox broke a limit");
        return NULL;
    }
    if (fp_streams_open(streams, shape, live->instance->handles[FP_READY_PTS], err) < 0)
        return NULL;
    fp_launch launch = { program->argv,
                         program->environment,
                         program->folder,
                         program->umask,
                         .terminal = fp_first_terminal(shape),
                         .places = program->places,
                         .keeper = program->keeper };
    memcpy(launch.streams, streams->near, sizeof launch.streams);
    int keeper = live->away ? start_away(live, program, launch, streams, err)
                            : fp_keeper_start(live->instance, &launch, &program->limits,
                                              live->one_shot, err);
    fp_streams_close_near(streams);
    if (keeper < 0)
        return NULL;
    live->running++;
    fp_process process = { fp_live_ref(live), keeper,
                           program->keeper ? live->resident.keeper : live->instance->keepers };
    return g_memdup2(&process, sizeof process);
}

static void note_end(fp_process *process, bool assured)
{
    fp_live *live = process->live;
    if (!assured) {
        process->report = (fp_exit_report){ .wait_status = SIGKILL };
        fp_live_kill(live, "the sandbox lost track of a command's processes");
    }
    process->ended = true;
    process->lost = !assured;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->running--;
    live->lingering |= process->report.lingers;
}

int fp_process_hear(fp_process *process)
{
    int stop_signal = 0;
    fp_keeper_news news = fp_keeper_hear(process->keeper, &process->report, &stop_signal);
    if (news == FP_KEEPER_STOPPED)
        return CLAMP(stop_signal, 1, NSIG - 1);
    note_end(process, news == FP_KEEPER_EXITED);
    return 0;
}

void fp_process_kill(fp_process *process)
{
    const struct fp_away *away = process->live->away;
    if (!process->ended)
        note_end(process, fp_keeper_kill(process->keeper, away ? 4 * away->interval_us : 0,
                                         &process->report));
}

void fp_process_free(fp_process *process)
{
    fp_process_kill(process);
    fp_close(&process->keeper);
    fp_live_unref(process->live);
    g_free(process);
}

void fp_program_clear(fp_program *program)
{
    g_strfreev(program->argv);
    g_strfreev(program->environment);
    g_free(program->folder);
    g_strfreev(program->places);
}
