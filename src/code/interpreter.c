#include "code/interpreter.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/threads.h"
#include "live/command/captured.h"
#include "live/command/ending.h"

enum {
    MOST_UNUSED_S = 3600,
    GRACE_S = 3,
};

struct fp_interpreter {
    fp_attachment attachment; /* first, so that the rest can be found from it; `fd` is a bell */
    fp_id key;
    const fp_language *language;
    fp_live *live; /* NULL once it has ended; its thread has a reference */
    fp_program program;
    fp_captured *pipes;
    fp_frames frames[2];
    int fuse;       /* a timer that ends it */
    int interrupts; /* a bell for the call */
    int ended;      /* readable from then on, when the next three are set */
    int status;
    fp_outcome outcome;
    fp_error failure;

    /* Guarded by `lock`. */
    fp_interpreter_state state;
    bool is_ending;
};

static GMutex lock;
static GHashTable *by_key;

static void clear(void *data)
{
    fp_interpreter *self = data;
    fp_close(&self->attachment.fd);
    fp_close(&self->fuse);
    fp_close(&self->interrupts);
    fp_close(&self->ended);
    g_clear_pointer(&self->pipes, fp_captured_free);
    fp_frames_clear(&self->frames[0]);
    fp_frames_clear(&self->frames[1]);
    fp_program_clear(&self->program);
    fp_outcome_clear(&self->outcome);
}

void fp_interpreter_unref(fp_interpreter *interpreter)
{
    g_atomic_rc_box_release_full(interpreter, clear);
}

static void hand_over(fp_attachment *attachment, const fp_terminal *made, fp_streams *streams,
                      unsigned activity_interval_ms)
{
    fp_attachment *pipes = &((fp_interpreter *)attachment)->pipes->attachment;
    pipes->hand_over(pipes, made, streams, activity_interval_ms);
}

static fp_caller_news hear_bell(fp_attachment *attachment, int *signal_number)
{
    eventfd_read(attachment->fd, &(eventfd_t){ 0 });
    *signal_number = SIGINT;
    return FP_CALLER_SIGNALLED;
}

/* With `lock`. One that rests does not make other commands' steps count as overlapped. */
static void count_resting(const fp_interpreter *self, int change)
{
    fp_live *live = self->live;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    live->resting += (unsigned)change;
}

static void retire(fp_interpreter *self)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!self->state.is_busy)
        count_resting(self, -1);
    if (g_hash_table_lookup(by_key, self->key.text) == self)
        g_hash_table_remove(by_key, self->key.text);
    self->live = NULL;
    self->is_ending = true;
    eventfd_write(self->ended, 1);
}

static void supervise(void *context)
{
    g_autoptr(fp_interpreter) self = context;
    g_autoptr(fp_live) live = self->live;
    fp_command_request command = { self->program, &self->attachment };
    self->status = fp_command_execute(live, &command, self->fuse, &self->outcome, &self->failure);
    retire(self);
}

static fp_interpreter *create(const fp_id *key, const fp_language *language, fp_program *program,
                              fp_error *err)
{
    const int flags = EFD_CLOEXEC | EFD_NONBLOCK;
    fp_id mark = fp_id_new();
    g_autoptr(fp_interpreter) self = g_atomic_rc_box_new0(fp_interpreter);
    *self = (fp_interpreter){
        .attachment = { .fd = eventfd(0, flags), .hand_over = hand_over, .hear = hear_bell },
        .key = *key,
        .language = language,
        .program = *program,
        .pipes = fp_captured_new_steered(false, err),
        .frames = { fp_frames_new(&mark), fp_frames_new(&mark) },
        .fuse = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
        .interrupts = eventfd(0, flags),
        .ended = eventfd(0, flags),
        .state.is_busy = true,
    };
    *program = (fp_program){ 0 };
    if (!self->pipes ||
        MIN(MIN(self->attachment.fd, self->fuse), MIN(self->interrupts, self->ended)) < 0) {
        fp_error_set_errno(err, "start an interpreter");
        return NULL;
    }
    self->attachment.terminal = self->pipes->attachment.terminal;
    self->pipes->diverted = true;
    self->pipes->wrote = fp_transcript_add;
    /* These two are for each call. */
    self->program.limits.timeout_s = self->program.limits.idle_timeout_s = 0;
    return g_steal_pointer(&self);
}

/* With `lock`. Zero puts it out. */
static void set_fuse(fp_interpreter *self, struct timespec delay)
{
    if (!self->is_ending)
        timerfd_settime(self->fuse, 0, &(struct itimerspec){ .it_value = delay }, NULL);
}

/* With `lock`. */
static void begin_ending(fp_interpreter *self)
{
    set_fuse(self, (struct timespec){ .tv_nsec = 1 });
    self->is_ending = true;
}

fp_interpreter *fp_interpreter_start(const fp_id *key, fp_live *live, const fp_language *language,
                                     fp_program *program, fp_error *err)
{
    g_autoptr(fp_interpreter) self = create(key, language, program, err);
    if (!self)
        return NULL;
    self->live = fp_live_ref(live);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (fp_thread_start(supervise, g_atomic_rc_box_acquire(self), err) < 0) {
        fp_interpreter_unref(self);
        fp_live_unref(live);
        return NULL;
    }
    if (!by_key)
        by_key = g_hash_table_new(g_str_hash, g_str_equal);
    fp_interpreter *earlier = g_hash_table_lookup(by_key, key->text);
    if (earlier)
        begin_ending(earlier);
    g_hash_table_replace(by_key, self->key.text, self);
    return g_steal_pointer(&self);
}

fp_interpreter *fp_interpreter_find(const fp_id *key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_interpreter *found = by_key ? g_hash_table_lookup(by_key, key->text) : NULL;
    return found ? g_atomic_rc_box_acquire(found) : NULL;
}

bool fp_interpreter_runs_in(fp_interpreter *interpreter, const fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return !interpreter->is_ending && interpreter->live == live;
}

fp_interpreter_state fp_interpreter_look(fp_interpreter *interpreter)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return interpreter->state;
}

bool fp_interpreter_interrupt(fp_interpreter *interpreter)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (interpreter->state.is_busy)
        eventfd_write(interpreter->interrupts, 1);
    return interpreter->state.is_busy;
}

void fp_interpreter_end(fp_interpreter *interpreter)
{
    g_mutex_lock(&lock);
    begin_ending(interpreter);
    g_mutex_unlock(&lock);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ interpreter->ended, POLLIN }, 1, -1));
}

static void set_busy(fp_interpreter *self, bool is_busy)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (self->live && self->state.is_busy != is_busy)
        count_resting(self, is_busy ? -1 : 1);
    self->state.is_busy = is_busy;
    set_fuse(self, (struct timespec){ .tv_sec = is_busy ? 0 : MOST_UNUSED_S });
    if (!is_busy)
        eventfd_read(self->interrupts, &(eventfd_t){ 0 });
}

static int send_request(fp_interpreter *self, json_t *request, fp_error *err)
{
    g_mutex_lock(&lock);
    int count = self->state.count += json_string_length(json_object_get(request, "code")) > 0;
    g_mutex_unlock(&lock);
    json_object_update_new(request,
                           json_pack("{ss si}", "mark", self->frames[0].mark, "count", count));
    g_autoptr(GString) text = fp_language_request(self->language, request);
    return fp_captured_send(self->pipes, text->str, text->len, false, err);
}

typedef struct {
    const fp_cell *cell;
    gint64 started, last_output;
    gint64 kill_at; /* once the code has been told to stop */
    bool owes_interrupt;
    fp_ending ending;
} attendance;

static void call_off(attendance *call)
{
    call->owes_interrupt = true;
    call->kill_at = fp_deadline(g_get_monotonic_time(), GRACE_S);
}

/* Acts on what is due, and returns when the next thing is. */
static gint64 keep_time(attendance *call)
{
    gint64 timeout = fp_deadline(call->started, call->cell->limits->timeout_s);
    gint64 next = MIN(timeout, fp_deadline(call->last_output, call->cell->limits->idle_timeout_s));
    if (!call->kill_at && g_get_monotonic_time() >= next) {
        call->ending.limit = next == timeout ? FP_LIMIT_TIMEOUT : FP_LIMIT_IDLE_TIMEOUT;
        call_off(call);
    }
    return call->kill_at ? call->kill_at : next;
}

/* Returns whether the driver said that the call is done. */
static bool attend(fp_interpreter *self, attendance *call)
{
    const fp_transcript *heard = call->cell->transcript;
    fp_attachment *pipes = &self->pipes->attachment;
    struct pollfd sources[] = { { pipes->fd, POLLIN },
                                { self->interrupts, POLLIN },
                                { call->cell->connection, POLLRDHUP },
                                { self->ended, POLLIN } };
    while (!heard->done[0] || !heard->done[1]) {
        gint64 next = keep_time(call);
        if (call->owes_interrupt && heard->started) {
            call->owes_interrupt = false;
            eventfd_write(self->attachment.fd, 1);
        }
        if (sources[3].revents || (call->kill_at && g_get_monotonic_time() >= call->kill_at))
            return false;
        if (fp_poll_until(sources, G_N_ELEMENTS(sources), next) <= 0)
            continue;
        if (sources[0].revents && pipes->hear(pipes, &(int){ 0 }) == FP_CALLER_SAW_OUTPUT)
            call->last_output = g_get_monotonic_time();
        if (sources[1].revents)
            call->owes_interrupt |= eventfd_read(self->interrupts, &(eventfd_t){ 0 }) == 0;
        if (sources[2].revents && !call->kill_at)
            call_off(call);
        if (sources[2].revents)
            sources[2].fd = -1;
    }
    return true;
}

static void explain(const attendance *call, int status, fp_outcome *outcome)
{
    fp_ending ending = call->ending;
    ending.report.wait_status = W_EXITCODE(status, 0);
    fp_ending_explain(&ending, &(fp_program){ .limits = *call->cell->limits }, outcome);
    outcome->started = true;
}

static int conclude_ended(fp_interpreter *self, const attendance *call, fp_outcome *outcome,
                          fp_error *err)
{
    fp_interpreter_end(self);
    self->pipes->attachment.drain(&self->pipes->attachment);
    fp_transcript_flush(call->cell->transcript);
    if (self->status < 0) {
        *err = self->failure;
        return -1;
    }
    if (call->ending.limit != FP_LIMIT_NONE) {
        explain(call, 0, outcome);
    } else {
        *outcome = self->outcome;
        self->outcome.message = NULL;
    }
    return 0;
}

int fp_interpreter_run(fp_interpreter *interpreter, const fp_cell *cell, fp_outcome *outcome,
                       fp_error *err)
{
    gint64 now = g_get_monotonic_time();
    attendance call = { cell, now, now };
    cell->transcript->frames = interpreter->frames;
    interpreter->pipes->context = cell->transcript;
    set_busy(interpreter, true);
    int lives = send_request(interpreter, cell->request, err) == 0 && attend(interpreter, &call);
    if (lives)
        explain(&call, cell->transcript->status, outcome);
    else
        lives = conclude_ended(interpreter, &call, outcome, err);
    set_busy(interpreter, false);
    outcome->wall_time_s = (double)(g_get_monotonic_time() - now) / G_USEC_PER_SEC;
    return lives;
}
