#include "sandbox/command.h"

#include <poll.h>

#include "base/fd.h"
#include "sandbox/ending.h"
#include "sandbox/streams.h"

enum {
    TAKING_LONG_US = 20000,
};

typedef enum {
    FROM_INIT,
    FROM_CALLER,
    FROM_CANCEL,
    TO_STDIN,
    FROM_STDOUT,
    FROM_STDERR,
    SOURCE_COUNT,
} source;

typedef struct {
    fp_instance *instance;
    const fp_command_request *request;
    fp_outcome *outcome;
    fp_watchdog *watchdog;
    struct pollfd sources[SOURCE_COUNT];
    size_t input_sent;
    gint64 started, last_output, taking_long_at;
    fp_ending ending;
} supervision;

void fp_outcome_clear(fp_outcome *outcome)
{
    g_clear_pointer(&outcome->message, g_free);
    fp_capture_clear(&outcome->output[0]);
    fp_capture_clear(&outcome->output[1]);
}

/* An attached caller reports output this often at most, so idleness is known this much later. */
static unsigned activity_interval_ms(const supervision *run)
{
    double idle_s = run->instance->limits.idle_timeout_s;
    return run->request->attachment && idle_s > 0 ? (unsigned)CLAMP(idle_s * 50, 1, 1000) : 0;
}

static gint64 deadline(gint64 from, double seconds)
{
    return seconds > 0 && seconds < 1e9 ? from + (gint64)(seconds * G_USEC_PER_SEC) : G_MAXINT64;
}

/* Acts on what is due, and returns how long to wait for the next thing. */
static gint64 keep_time(supervision *run)
{
    const fp_limits *limits = &run->instance->limits;
    gint64 now = g_get_monotonic_time();
    gint64 timeout = deadline(run->started, limits->timeout_s);
    gint64 idle =
        deadline(run->last_output + activity_interval_ms(run) * 1000, limits->idle_timeout_s);
    if (now >= run->taking_long_at) {
        run->taking_long_at = G_MAXINT64;
        run->request->taking_long(run->request->context);
    }
    if (now >= timeout)
        run->ending.limit = FP_LIMIT_TIMEOUT;
    else if (now >= idle)
        run->ending.limit = FP_LIMIT_IDLE_TIMEOUT;
    else if (now >= fp_watchdog_due(run->watchdog))
        run->ending.limit = fp_watchdog_check(run->watchdog);
    if (run->ending.limit != FP_LIMIT_NONE)
        run->ending.cause = FP_ENDED_BY_LIMIT;
    gint64 next = MIN(MIN(timeout, idle), MIN(run->taking_long_at, fp_watchdog_due(run->watchdog)));
    return MAX(next - now, 0);
}

static void feed(supervision *run)
{
    int *stdin_fd = &run->sources[TO_STDIN].fd;
    size_t left = run->request->input_size - run->input_sent;
    ssize_t sent = left ? write(*stdin_fd, run->request->input + run->input_sent, left) : 0;
    if (sent > 0)
        run->input_sent += (size_t)sent;
    if (sent < 0 ? errno != EAGAIN : (size_t)sent == left)
        fp_close(stdin_fd);
}

/* Returns whether there may be more to read at once. */
static bool collect(supervision *run, source from)
{
    char chunk[1 << 16];
    int *fd = &run->sources[from].fd;
    ssize_t size = *fd < 0 ? 0 : read(*fd, chunk, sizeof chunk);
    if (size > 0) {
        fp_capture_add(&run->outcome->output[from - FROM_STDOUT], chunk, (size_t)size);
        run->last_output = g_get_monotonic_time();
    } else if (size == 0) {
        fp_close(fd);
    }
    return size > 0;
}

static void hear_init(supervision *run)
{
    int stop_signal;
    fp_attachment *attachment = run->request->attachment;
    fp_init_news news = fp_instance_hear(run->instance, &run->ending.report, &stop_signal);
    if (news != FP_INIT_STOPPED)
        run->ending.cause = news == FP_INIT_EXITED ? FP_ENDED_BY_ITSELF : FP_ENDED_WITH_INIT;
    else if (attachment)
        attachment->report_stop(attachment, stop_signal);
}

static void hear_caller(supervision *run)
{
    int signal_number;
    fp_attachment *attachment = run->request->attachment;
    switch (attachment ? attachment->hear(attachment, &signal_number) : FP_CALLER_GONE) {
    case FP_CALLER_SIGNALLED:
        fp_instance_signal(run->instance, signal_number);
        break;
    case FP_CALLER_SAW_OUTPUT:
        run->last_output = g_get_monotonic_time();
        break;
    case FP_CALLER_GONE:
        run->ending.cause = FP_ENDED_WITH_CALLER;
        break;
    }
}

static void supervise(supervision *run)
{
    const struct pollfd *sources = run->sources;
    for (gint64 wait_us; wait_us = keep_time(run), run->ending.cause == FP_STILL_RUNNING;) {
        struct timespec wait = { wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC * 1000 };
        if (ppoll(run->sources, SOURCE_COUNT, &wait, NULL) <= 0)
            continue;
        for (source from = FROM_STDOUT; from <= FROM_STDERR; from++)
            if (sources[from].revents)
                collect(run, from);
        if (sources[TO_STDIN].revents)
            feed(run);
        if (sources[FROM_CANCEL].revents)
            run->ending.cause = FP_ENDED_ON_REQUEST;
        if (sources[FROM_CALLER].revents)
            hear_caller(run);
        if (sources[FROM_INIT].revents)
            hear_init(run);
        if (run->ending.cause != FP_STILL_RUNNING)
            return;
    }
}

static int start(supervision *run, fp_error *err)
{
    const fp_command_request *request = run->request;
    fp_attachment *attachment = request->attachment;
    const fp_terminal *shape = attachment ? &attachment->terminal : &(const fp_terminal){ 0 };
    g_auto(fp_streams) streams = FP_STREAMS_INIT;
    if (fp_streams_open(&streams, shape, run->instance->handles[FP_READY_PTS], err) < 0)
        return -1;
    fp_instance_command command = { .argv = request->argv,
                                    .environment = request->environment,
                                    .folder = request->folder,
                                    .umask = request->umask,
                                    .terminal = fp_first_terminal(shape) };
    memcpy(command.streams, streams.near, sizeof command.streams);
    run->started = run->last_output = g_get_monotonic_time();
    run->taking_long_at = run->started + TAKING_LONG_US;
    if (fp_instance_spawn(run->instance, &command, err) < 0)
        return -1;
    if (attachment) {
        attachment->hand_over(attachment, streams.far, streams.far_count,
                              activity_interval_ms(run));
        return 0;
    }
    for (int stream = 0; stream < 3; stream++)
        run->sources[TO_STDIN + stream].fd = fp_take_fd(&streams.far[stream]);
    feed(run);
    return 0;
}

static void conclude(supervision *run)
{
    fp_outcome *outcome = run->outcome;
    fp_ending *ending = &run->ending;
    if (ending->cause != FP_ENDED_BY_ITSELF)
        fp_instance_kill(run->instance, &ending->report);
    outcome->wall_time_s = (double)(g_get_monotonic_time() - run->started) / G_USEC_PER_SEC;
    /* A pipe holds a megabyte at most; more would come from a process that init has lied about. */
    for (source from = FROM_STDOUT; from <= FROM_STDERR; from++)
        for (int chunks = 0; chunks < 256 && collect(run, from); chunks++)
            ;
    for (source stream = TO_STDIN; stream <= FROM_STDERR; stream++)
        fp_close(&run->sources[stream].fd);

    outcome->wrote_trees = fp_workspace_trees_written(&run->instance->workspace);
    fp_command_end end = {
        .wait_status = ending->report.wait_status,
        .usage = { (double)ending->report.cpu_us / G_USEC_PER_SEC, ending->report.peak_rss },
        .stragglers = ending->report.stragglers,
        .wrote_files = outcome->wrote_trees || run->taking_long_at == G_MAXINT64,
    };
    fp_limit broken = fp_watchdog_finish(run->watchdog, &end, &outcome->usage);
    if (ending->limit == FP_LIMIT_NONE)
        ending->limit = broken;
    fp_ending_explain(ending, run->request, &run->instance->limits, outcome);
}

int fp_command_execute(fp_instance *instance, const fp_command_request *request, int cancel,
                       fp_outcome *outcome, fp_error *err)
{
    fp_attachment *attachment = request->attachment;
    g_autoptr(fp_watchdog) watchdog =
        fp_watchdog_new(&(fp_watchdog_target){ .limits = &instance->limits,
                                               .cgroup = instance->cgroup,
                                               .proc_fd = instance->handles[FP_READY_PROC],
                                               .shm_fd = instance->handles[FP_READY_SHM],
                                               .segments_fd = instance->handles[FP_READY_SEGMENTS],
                                               .layer_fd = instance->workspace.fd });
    supervision run = {
        .instance = instance,
        .request = request,
        .outcome = outcome,
        .watchdog = watchdog,
        .sources = {
            [FROM_INIT] = { instance->socket, POLLIN },
            [FROM_CALLER] = { attachment ? attachment->fd : request->connection,
                              attachment ? POLLIN : POLLRDHUP },
            [FROM_CANCEL] = { cancel, POLLIN },
            [TO_STDIN] = { -1, POLLOUT },
            [FROM_STDOUT] = { -1, POLLIN },
            [FROM_STDERR] = { -1, POLLIN },
        },
    };
    outcome->output[0] = fp_capture_new(request->output_limit);
    outcome->output[1] = fp_capture_new(request->output_limit);
    if (start(&run, err) < 0)
        return -1;
    supervise(&run);
    conclude(&run);
    return 0;
}
