#include "tasks/attempt.h"

#include "base/text.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "history/history.h"
#include "ledger/redact.h"
#include "live/command/captured.h"
#include "tasks/claims.h"
#include "tasks/records.h"
#include "tasks/rights.h"
#include "tasks/sudo.h"

enum {
    RESULT_BYTES = 16 << 10,     /* of each stream, as its head and tail */
    MOST_OUTPUT_BYTES = 4 << 20, /* in one task's events */
    EVENT_BYTES = 256,           /* what an event counts for, beside its text */
};

static const char *const stream_names[] = { "stdout", "stderr" };

typedef struct {
    fp_attachment attachment; /* first, so that its methods can find the rest */
    fp_task *task;
    fp_attempt_kind kind;
    fp_captured *streams;
    GString *held[2]; /* output that may be the start of a character or of the password */
    fp_sudo *sudo;
    bool was_allowed, has_started;
} attempt;

static void tell_start(fp_task *task)
{
    json_t *record = task->step.record;
    fp_task_tell(task, "step_started",
                 json_pack("{sO sI}", "summary", json_object_get(record, "summary"), "attempt",
                           (json_int_t)fp_member_increment(record, "attempts")));
}

static void tell_output(fp_task *task, int stream, const char *text, size_t size)
{

    int64_t before = fp_member_count(task->progress, "output_bytes");
    int64_t after = before + (int64_t)size + EVENT_BYTES;
    if (size == 0 || before > MOST_OUTPUT_BYTES)
        return;
    json_object_set_new(task->progress, "output_bytes", json_integer(after));
    fp_task_tell(task, "output",
                 json_pack("{ss so}", "stream", stream_names[stream], "text",
                           json_stringn_nocheck(text, size)));
    if (after > MOST_OUTPUT_BYTES)
        fp_task_tell(task, "output_truncated", NULL);
}

/* Masks the password, and returns how much cannot be the start of another copy. */
static size_t mask(GString *text, const char *password)
{
    size_t length = strlen(password), from = 0;
    for (char *found; (found = memmem(text->str + from, text->len - from, password, length));) {
        gssize at = found - text->str;
        g_string_insert(g_string_erase(text, at, (gssize)length), at, FP_REDACTED);
        from = (size_t)at + strlen(FP_REDACTED);
    }
    size_t open = MIN(length - 1, text->len - from);
    while (open > 0 && memcmp(text->str + text->len - open, password, open) != 0)
        open--;
    return text->len - open;
}

static void pass_on(attempt *self, int stream, size_t size)
{
    fp_error ignored; /* What is not saved now is saved with the step's end. */
    GString *held = self->held[stream];
    fp_capture_add(&self->streams->output[stream], held->str, size);
    tell_output(self->task, stream, held->str, size);
    g_string_erase(held, 0, (gssize)size);
    if (json_array_size(self->task->news) > 0)
        fp_task_save(self->task, &ignored);
}

static void hear_output(void *context, int stream, const char *data, size_t size)
{
    attempt *self = context;
    GString *held = g_string_append_len(self->held[stream], data, (gssize)size);
    size_t safe = self->task->password ? mask(held, self->task->password) : held->len;
    pass_on(self, stream, fp_whole_characters(held->str, safe));
}

static const fp_program *amend(fp_attachment *attachment, fp_live *live, const fp_program *program,
                               fp_error *err)
{
    attempt *self = (attempt *)attachment;
    self->was_allowed = true;
    if (self->kind == FP_ATTEMPT_GATE_ONLY) {
        fp_error_set(err, FP_APPROVAL_REQUIRED,
                     "it is allowed, but sudo may need a password first");
        return NULL;
    }
    if (self->kind == FP_ATTEMPT_WITH_SUDO &&
        !(self->sudo = fp_sudo_begin(live, self->task->password, err)))
        return NULL;
    self->has_started = true;
    fp_task_set_step_state(self->task, "running");
    tell_start(self->task);
    if (fp_task_save(self->task, err) < 0)
        return NULL;
    return self->sudo ? fp_sudo_amend(self->sudo, program) : program;
}

static void hand_over(fp_attachment *attachment, const fp_terminal *made, fp_streams *streams,
                      unsigned activity_interval_ms)
{
    fp_attachment *inner = &((attempt *)attachment)->streams->attachment;
    inner->hand_over(inner, made, streams, activity_interval_ms);
}

static fp_caller_news hear(fp_attachment *attachment, int *signal_number)
{
    fp_attachment *inner = &((attempt *)attachment)->streams->attachment;
    return inner->hear(inner, signal_number);
}

static void help_kill(fp_attachment *attachment)
{
    fp_sudo_kill(((attempt *)attachment)->sudo);
}

/* After a crash, a history that has grown past this shows that the step was recorded. */
static int save_history_mark(fp_task *task, fp_error *err)
{
    int64_t length = fp_history_length(&task->sandbox, err);
    if (length < 0)
        return -1;
    json_object_set_new(task->step.record, "mark", json_integer(length));
    return fp_task_save(task, err);
}

static void drain(fp_attachment *attachment)
{
    attempt *self = (attempt *)attachment;
    fp_error ignored;
    if (!fp_task_must_stop(self->task))
        save_history_mark(self->task, &ignored);
    self->streams->attachment.drain(&self->streams->attachment);
    for (int stream = 0; stream < 2; stream++)
        pass_on(self, stream, self->held[stream]->len);
    g_clear_pointer(&self->sudo, fp_sudo_end);
}

static void add_output(const attempt *self, json_t *result)
{
    const fp_capture *output = self->streams->output;
    for (int stream = 0; stream < 2; stream++) {
        g_autoptr(GString) text = fp_capture_text(&output[stream]);
        json_object_set_new(result, stream_names[stream],
                            json_stringn_nocheck(text->str, text->len));
    }
    json_object_set_new(
        result, "truncated",
        json_boolean(fp_capture_truncated(&output[0]) || fp_capture_truncated(&output[1])));
}

static json_t *call_attached(attempt *self, fp_caller *caller, json_t *args, fp_error *err)
{
    const json_t *input = json_object_get(args, "stdin");
    g_autoptr(GString) out = self->held[0] = g_string_new(NULL);
    g_autoptr(GString) errors = self->held[1] = g_string_new(NULL);
    g_autoptr(fp_captured) streams = self->streams = fp_captured_new(
        json_string_value(input), json_string_length(input), RESULT_BYTES, caller->connection, err);
    if (!streams)
        return NULL;
    streams->wrote = hear_output;
    streams->context = self;
    streams->diverted = true;
    self->attachment = (fp_attachment){ .terminal = streams->attachment.terminal,
                                        .fd = streams->attachment.fd,
                                        .hand_over = hand_over,
                                        .hear = hear,
                                        .drain = drain,
                                        .amend = amend };
    if (self->kind == FP_ATTEMPT_WITH_SUDO)
        self->attachment.help_kill = help_kill;
    caller->attachment = &self->attachment;
    json_t *envelope = fp_dispatch(caller, fp_member_text(self->task->step.spec, "tool"), args);
    g_clear_pointer(&self->sudo, fp_sudo_end);
    if (self->has_started)
        add_output(self, json_object_get(envelope, "result"));
    return envelope;
}

/* It cannot be told when such a tool gets past the gate, so it counts as running from the start. */
static json_t *call_plainly(fp_task *task, const fp_caller *caller, json_t *args, fp_error *err)
{
    fp_task_set_step_state(task, "running");
    return save_history_mark(task, err) < 0
               ? NULL
               : fp_dispatch(caller, fp_member_text(task->step.spec, "tool"), args);
}

static void limit_time(const fp_task *task, const fp_arg *arg, const char *name, json_t *args)
{
    fp_error ignored;
    if (!arg)
        return;
    json_t *given = json_object_get(args, arg->name);
    g_autoptr(json_t) asked = given ? fp_arg_convert(arg, name, given, &ignored)
                                    : json_incref(json_object_get(task->step.spec, name));
    json_t *most = json_object_get(task->brief, name);
    bool is_within = asked && (!most || json_number_value(asked) <= json_number_value(most));
    json_object_set(args, arg->name, is_within ? asked : most);
}

/* The same each time, because an approval is bound to them. */
static json_t *complete_args(const fp_task *task, fp_error *err)
{
    const json_t *step = task->step.spec;
    const char *source = fp_member_text(step, "stdin_from");
    const fp_tool *tool = fp_registry_find(fp_member_text(step, "tool"));
    g_autoptr(json_t) args = json_copy(json_object_get(step, "args"));
    if (source && json_object_set_new(args, "stdin", fp_task_answer_to(task->id, source, err)) < 0)
        return NULL;
    if (tool) {
        const fp_arg *size = fp_tool_arg_meaning(tool, FP_IS_OUTPUT_SIZE);
        if (size && !json_object_get(args, size->name))
            json_object_set_new(args, size->name, json_integer(RESULT_BYTES));
        limit_time(task, fp_tool_arg_meaning(tool, FP_IS_RUN_TIME), "timeout_s", args);
        limit_time(task, fp_tool_arg_meaning(tool, FP_IS_IDLE_TIME), "idle_timeout_s", args);
    }
    return g_steal_pointer(&args);
}

/* For a call that had none of the task's streams. */
static void tell_afterwards(fp_task *task, const json_t *result)
{
    tell_start(task);
    for (int stream = 0; stream < 2; stream++) {
        const json_t *text = json_object_get(result, stream_names[stream]);
        tell_output(task, stream, json_string_value(text), json_string_length(text));
    }
}

json_t *fp_task_attempt(fp_task *task, fp_attempt_kind kind, fp_error *err)
{
    attempt self = { .task = task, .kind = kind };
    const json_t *step = task->step.spec;
    g_autoptr(fp_actor) actor = fp_task_actor(task, false, err);
    g_autoptr(json_t) args = actor ? complete_args(task, err) : NULL;
    if (!args)
        return NULL;
    bool is_command = fp_member_is(step, "tool", "shell") || fp_member_is(step, "tool", "run");
    g_autoptr(json_t) envelope = is_command && !json_is_true(json_object_get(args, "detach"))
                                     ? call_attached(&self, &actor->caller, args, err)
                                     : call_plainly(task, &actor->caller, args, err);
    if (kind == FP_ATTEMPT_GATE_ONLY && self.was_allowed) {
        fp_error_set(err, FP_APPROVAL_REQUIRED, "it is allowed");
        return NULL;
    }
    if (envelope && !self.has_started &&
        !fp_member_is(json_object_get(envelope, "error"), "code", "approval_required"))
        tell_afterwards(task, json_object_get(envelope, "result"));
    return g_steal_pointer(&envelope);
}
