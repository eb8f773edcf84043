/* Tools that follow, answer and end tasks. */
#include "tools/tasks/tasks.h"
#include "core/scope.h"
#include "tasks/answers.h"
#include "tasks/claims.h"
#include "tasks/records.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    PAGE = 1000,
    EVENT_BYTES = 256 << 10,
    RESULT_BYTES = 1 << 20,
};

static int find_owner(G_GNUC_UNUSED const fp_call *call, const char *id, fp_id *sandbox,
                      fp_error *err)
{
    return fp_task_find_sandbox(id, sandbox, err);
}

/* clang-format off */
#define TASK_ARG \
    { "task_id", FP_STRING, "The task's id", .required = true, .find_owner = find_owner, .for_tenants = true }
/* clang-format on */

typedef struct {
    fp_call *call;
    const char *id;
} looking;

static int64_t room(const fp_call *call, int64_t usual)
{
    return call->response_bytes ? MIN(call->response_bytes / 4 + 1, usual) : usual;
}

/* 1 unless it is running. */
static int look_at_state(void *context, fp_error *err)
{
    const looking *look = context;
    json_t *result = look->call->result, *now = fp_task_describe(look->id, err);
    if (!now)
        return -1;
    json_object_clear(result);
    json_object_update_new(result, now);
    return !fp_member_is(result, "state", fp_task_states[FP_TASK_RUNNING]);
}

int fp_report_task(fp_call *call, const char *id, fp_error *err)
{
    if (fp_task_watch(id, fp_arg_number(call, "wait_s", 0), call->caller, look_at_state,
                      &(looking){ call, id }, err) < 0)
        return -1;
    json_object_set_new(call->details, "task_id", fp_json_bytes(id));
    return json_object_set_new(
        call->result, "steps",
        fp_task_steps(id, fp_arg_string(call, "step"), room(call, RESULT_BYTES), err));
}

static int status(fp_call *call, fp_error *err)
{
    return fp_report_task(call, fp_arg_string(call, "task_id"), err);
}

const fp_tool fp_tool_task_status = {
    .name = "task_status",
    .help = "Describe a task: its state, its question or error, and each step with its result.",
    .args =
        (const fp_arg[]){
            TASK_ARG,
            { "step", FP_STRING,
              "Only the step with this id. Otherwise older results are left out past 1 MiB" },
            FP_TASK_WAIT_ARG,
            { 0 } },
    .run = status,
    .family = FP_FAMILY_SANDBOXES,
    .result_is_secret = true,
};

/* The state is read first, so the events that led to it are all there. */
static int look_for_events(void *context, fp_error *err)
{
    const looking *look = context;
    fp_call *call = look->call;
    int64_t after = fp_arg_integer(call, "after", 0);
    int64_t most = room(call, EVENT_BYTES);
    int rests = look_at_state(context, err);
    json_t *events = rests < 0 ? NULL : fp_task_events(look->id, after, (size_t)most, err);
    if (!events)
        return -1;
    /* One that is newer than the state would leave its reader waiting for a pause that has come. */
    size_t known = (size_t)MAX(fp_member_count(call->result, "last_event") - after, 0);
    while (json_array_size(events) > known)
        json_array_remove(events, json_array_size(events) - 1);
    int64_t next = after + (int64_t)json_array_size(events);
    bool has_ended = fp_task_has_ended(fp_task_state_named(fp_member_text(call->result, "state")));
    json_object_update_new(
        call->result,
        json_pack("{so sI sb}", "events", events, "next_after", (json_int_t)next, "eof",
                  has_ended && next >= fp_member_count(call->result, "last_event")));
    return next > after || has_ended;
}

static int events(fp_call *call, fp_error *err)
{
    const char *id = fp_arg_string(call, "task_id");
    return fp_task_watch(id, fp_arg_number(call, "wait_s", 0), call->caller, look_for_events,
                         &(looking){ call, id }, err);
}

const fp_tool fp_tool_task_events = {
    .name = "task_events",
    .help = "Read a task's events in order, with its state. Repeat with next_after, until eof.",
    .args =
        (const fp_arg[]){
            TASK_ARG,
            { "after", FP_INTEGER, "The seq of the last event that was read; 0 by default" },
            { "wait_s", FP_DURATION, "If there is none yet, wait up to this long" },
            { 0 },
        },
    .run = events,
    .family = FP_FAMILY_SANDBOXES,
    .result_is_secret = true,
};

static bool is_shown(const fp_call *call, const json_t *task)
{
    fp_id id;
    fp_error ignored;
    const char *state = fp_arg_string(call, "state");
    g_autoptr(fp_settings) settings =
        fp_sandbox_settings(fp_member_text(task, "sandbox_id"), &id, &ignored);
    return settings && fp_caller_reaches(call->caller, settings) &&
           (!state || fp_member_is(task, "state", state));
}

static int list(fp_call *call, fp_error *err)
{
    int64_t offset = fp_arg_integer(call, "offset", 0);
    g_autoptr(json_t) page =
        fp_tasks_list(call->caller->tenant, fp_arg_string(call, "sandbox"), offset, PAGE + 1, err);
    if (!page)
        return -1;
    if (json_array_remove(page, PAGE) == 0)
        json_object_set_new(call->result, "next_offset", json_integer(offset + PAGE));
    for (size_t i = json_array_size(page); i-- > 0;)
        if (!is_shown(call, json_array_get(page, i)))
            json_array_remove(page, i);
    return json_object_set(call->result, "tasks", page);
}

const fp_tool fp_tool_task_list = {
    .name = "task_list",
    .help = "List tasks, newest first.",
    .args =
        (const fp_arg[]){
            { "sandbox", FP_STRING, "Only this sandbox's" },
            { "state", FP_STRING, "Only those in this state", .choices = fp_task_states },
            FP_OFFSET_ARG,
            { 0 },
        },
    .run = list,
    .family = FP_FAMILY_SANDBOXES,
    .result_is_secret = true,
    .keeps_to_scope = true,
};

static int answer(fp_call *call, fp_error *err)
{
    return fp_task_answer(call, err) < 0 ? -1 : status(call, err);
}

const fp_tool fp_tool_task_answer = {
    .name = "task_answer",
    .help = "Give a task the permission, input, password or review that it waits for.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            TASK_ARG,
            { "answer", FP_STRING, "To a permission, allow or deny; to a review, one of the others",
              .choices = (const char *const[]){ "allow", "deny", "continue", "retry", "replan",
                                                "stop", NULL },
              .for_tenants = true },
            { "text", FP_STRING, "An input; or a reason to deny or stop, or a hint for a replan",
              .secret = true, .for_tenants = true },
            { "password", FP_STRING, "For sudo", .secret = true, .for_tenants = true },
            { "command", FP_STRING, "With retry: a script to run in the step's place",
              .for_tenants = true },
            { "always", FP_BOOLEAN, "With allow: also store the request's rules",
              .for_tenants = true },
            { "question", FP_INTEGER, "The question's id, so that no later one gets this answer",
              .for_tenants = true },
            FP_TASK_WAIT_ARG,
            { 0 },
        },
    .run = answer,
    .result_is_secret = true,
};

static int cancel(fp_call *call, fp_error *err)
{
    return fp_task_cancel(fp_arg_string(call, "task_id"), call->caller, err) < 0
               ? -1
               : status(call, err);
}

const fp_tool fp_tool_task_cancel = {
    .name = "task_cancel",
    .help = "End a task, and the step that is running.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ TASK_ARG, { 0 } },
    .run = cancel,
    .family = FP_FAMILY_SANDBOXES,
    .result_is_secret = true,
};

static int remove_task(fp_call *call, fp_error *err)
{
    return fp_task_delete(fp_arg_string(call, "task_id"), err);
}

const fp_tool fp_tool_task_remove = {
    .name = "task_remove",
    .help = "Forget a task that has ended. Its sandbox stays.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ TASK_ARG, { 0 } },
    .run = remove_task,
    .family = FP_FAMILY_SANDBOXES,
};
