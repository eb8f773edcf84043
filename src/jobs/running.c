#include "jobs/running.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/threads.h"
#include "jobs/news.h"
#include "live/command/report.h"
#include "live/mounted.h"

enum {
    MOST_RUNNING = 2048,
    MOST_RUNNING_PER_SANDBOX = 64,
    CALLER_CHECK_US = 200000,
};

typedef enum {
    RUNS,
    HAS_ENDED, /* but may have left processes */
    IS_GONE,
} phase;

struct fp_running_job {
    fp_job *job; /* all but `id` and `sandbox` are the thread's, as are the next two */
    fp_visit *visit;
    fp_program program;
    fp_captured *streams;
    int cancel;
    fp_handover handover;
    fp_job_news news;

    /* Guarded by `lock`. */
    GCond changed;
    phase phase;
    uint64_t progress;
    bool signalled;
};

static GMutex lock;
static GList *all;

static void clear(void *context)
{
    fp_running_job *running = context;
    fp_job_free(running->job);
    fp_program_clear(&running->program);
    fp_captured_free(running->streams);
    fp_close(&running->cancel);
    g_cond_clear(&running->changed);
}

void fp_running_job_unref(fp_running_job *running)
{
    g_atomic_rc_box_release_full(running, clear);
}

static void note_progress(void *context)
{
    fp_running_job *running = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    running->progress++;
    g_cond_broadcast(&running->changed);
}

static void note_output(void *context, int stream, const char *data, size_t size)
{
    fp_running_job *running = context;
    fp_job_news_output(&running->news, running->job, stream, data, size);
}

static void enter_phase(fp_running_job *running, phase next)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    running->phase = next;
    if (next == IS_GONE)
        all = g_list_remove(all, running);
    g_cond_broadcast(&running->changed);
}

static fp_job_state state_after(const fp_running_job *running, const fp_outcome *outcome)
{
    if (outcome->killed && fp_mounted_is_shut())
        return FP_JOB_INTERRUPTED;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return outcome->killed || outcome->limit || (outcome->signal && running->signalled)
               ? FP_JOB_KILLED
               : FP_JOB_FINISHED;
}

static int see_command_through(fp_running_job *running, fp_live *live, int *keeper_left,
                               fp_outcome *outcome, fp_error *err)
{
    const fp_handover *handover = &running->handover;
    /* A keeper that the program brought is the shell's, which outlives the job. */
    fp_command_request request = { running->program, &running->streams->attachment,
                                   .keeper_left = running->program.keeper ? NULL : keeper_left };
    if (!handover->command)
        return fp_command_execute(live, &request, running->cancel, outcome, err);
    int status = fp_command_resume(handover->command, &request, running->cancel, outcome, err);
    if (handover->conclude)
        handover->conclude(handover->context, &running->program, outcome);
    return status;
}

static void execute(fp_running_job *running, int *keeper_left)
{
    fp_error err;
    g_autoptr(fp_visit) visit = g_steal_pointer(&running->visit);
    g_auto(fp_outcome) outcome = { .exit_code = FP_EXIT_CODE_NOT_RUN };
    g_auto(fp_step_result) step = { 0 };
    const fp_capture *output = running->streams->output;
    if (see_command_through(running, visit->live, keeper_left, &outcome, &err) < 0 ||
        fp_visit_record(visit, outcome.exit_code, &step, &err) < 0)
        fp_outcome_add_message(&outcome, err.message);
    if (output[0].log_error || output[1].log_error)
        fp_outcome_add_message(&outcome, "some of its output could not be written to the log");
    g_autoptr(json_t) result = json_object();
    fp_report_outcome(result, &outcome);
    fp_report_step(result, &step);
    fp_job_end(running->job, state_after(running, &outcome), result, output, &err);
    fp_job_news_state(&running->news, running->job);
}

/* What it left running can go on writing to the logs, and can still be killed as this job. */
static void see_leftovers_out(fp_running_job *running, fp_live *live, int keeper)
{
    fp_error ignored;
    fp_attachment *streams = &running->streams->attachment;
    struct pollfd sources[] = { { keeper, POLLRDHUP },
                                { streams->fd, POLLIN },
                                { running->cancel, POLLIN } };
    while (poll(sources, G_N_ELEMENTS(sources), -1) < 0 || !sources[0].revents) {
        if (sources[1].revents)
            streams->hear(streams, &(int){ 0 });
        if (sources[2].revents && !fp_keeper_kill_leftovers(keeper))
            fp_live_kill(live, "the sandbox lost track of a job's processes");
    }
    streams->drain(streams);
    fp_job *job = running->job;
    fp_job_end(job, job->state, job->result, running->streams->output, &ignored);
}

static void work(void *context)
{
    g_autoptr(fp_running_job) running = context;
    g_autoptr(fp_live) live = fp_live_ref(running->visit->live);
    fp_autoclose int keeper_left = -1;
    fp_job_news_state(&running->news, running->job);
    execute(running, &keeper_left);
    if (keeper_left >= 0) {
        enter_phase(running, HAS_ENDED);
        see_leftovers_out(running, live, keeper_left);
    }
    enter_phase(running, IS_GONE);
}

static int enlist(fp_running_job *running, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    unsigned count = 0, neighbours = 0;
    for (const GList *link = all; link; link = link->next, count++) {
        const fp_running_job *other = link->data;
        neighbours += g_str_equal(other->job->sandbox.text, running->job->sandbox.text);
    }
    if (count >= MOST_RUNNING || neighbours >= MOST_RUNNING_PER_SANDBOX)
        return fp_fail(err, FP_UNAVAILABLE,
                       "only %d jobs may run in a sandbox, and %d in all; kill one or wait for it",
                       MOST_RUNNING_PER_SANDBOX, MOST_RUNNING);
    all = g_list_prepend(all, running);
    return 0;
}

static int launch(fp_running_job *running, fp_error *err)
{
    fp_error ignored;
    if (running->cancel < 0)
        return fp_fail_errno(err, "create an eventfd");
    if ((running->handover.command && fp_captured_allow_steering(running->streams, err) < 0) ||
        enlist(running, err) < 0 || fp_job_add(running->job, running->streams->output, err) < 0)
        return -1;
    if (fp_thread_start(work, g_atomic_rc_box_acquire(running), err) == 0)
        return 0;
    fp_running_job_unref(running);
    g_autoptr(json_t) result =
        json_pack("{s:i, s:s}", "exit_code", FP_EXIT_CODE_NOT_RUN, "message", err->message);
    fp_job_end(running->job, FP_JOB_FINISHED, result, running->streams->output, &ignored);
    return -1;
}

static void abandon(fp_handover handover)
{
    if (handover.command)
        fp_command_abandon(handover.command);
    if (handover.conclude)
        handover.conclude(handover.context, NULL, NULL);
}

int fp_job_adopt(fp_job *job, fp_visit *visit, fp_captured *streams, fp_program *program,
                 fp_handover handover, fp_error *err)
{
    g_autoptr(fp_running_job) running = g_atomic_rc_box_new0(fp_running_job);
    *running = (fp_running_job){ job, visit, *program, streams, eventfd(0, EFD_CLOEXEC), handover };
    *program = (fp_program){ 0 };
    streams->progressed = note_progress;
    streams->wrote = note_output;
    streams->context = running;
    for (int stream = 0; stream < 2; stream++)
        running->news.told[stream] = (int64_t)streams->output[stream].total;
    if (launch(running, err) < 0) {
        abandon(handover);
        enter_phase(running, IS_GONE);
        fp_visit_end(visit);
        return -1;
    }
    if (!handover.command)
        fp_running_job_await(running, 0, G_MAXINT64, -1);
    return 0;
}

int fp_job_start(fp_job *job, fp_visit *visit, fp_captured *streams, fp_program *program,
                 fp_error *err)
{
    return fp_job_adopt(job, visit, streams, program, (fp_handover){ 0 }, err);
}

fp_running_job *fp_running_job_find(const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (const GList *link = all; link; link = link->next)
        if (g_str_equal(((fp_running_job *)link->data)->job->id, id))
            return g_atomic_rc_box_acquire(link->data);
    return NULL;
}

fp_captured *fp_running_job_streams(fp_running_job *running)
{
    return running->streams;
}

void fp_running_job_signal(fp_running_job *running, int signal_number)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    running->signalled = true;
    fp_captured_signal(running->streams, signal_number);
}

void fp_running_job_kill(fp_running_job *running)
{
    eventfd_write(running->cancel, 1);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (running->phase != IS_GONE)
        g_cond_wait(&running->changed, &lock);
}

uint64_t fp_running_job_progress(fp_running_job *running)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return running->progress;
}

bool fp_running_job_await(fp_running_job *running, uint64_t seen, gint64 deadline, int connection)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (running->phase == RUNS && running->progress <= seen) {
        gint64 now = g_get_monotonic_time();
        if (now >= deadline || poll(&(struct pollfd){ connection, POLLRDHUP }, 1, 0) > 0)
            return false;
        g_cond_wait_until(&running->changed, &lock, MIN(deadline, now + CALLER_CHECK_US));
    }
    return true;
}

bool fp_running_job_left_processes(fp_running_job *running)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return running->phase == HAS_ENDED;
}
