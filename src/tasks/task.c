#include "tasks/task.h"

#include "approvals/approvals.h"

const char *const fp_task_states[] = { "running",        "awaiting_permission",
                                       "awaiting_input", "awaiting_review",
                                       "completed",      "failed",
                                       "cancelled",      NULL };

fp_task_state fp_task_state_named(const char *name)
{
    for (fp_task_state state = 0; fp_task_states[state]; state++)
        if (g_strcmp0(name, fp_task_states[state]) == 0)
            return state;
    return FP_TASK_FAILED;
}

const char *fp_member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t fp_member_count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool fp_member_is(const json_t *object, const char *key, const char *text)
{
    return g_strcmp0(fp_member_text(object, key), text) == 0;
}

int64_t fp_member_increment(json_t *object, const char *key)
{
    int64_t sum = fp_member_count(object, key) + 1;
    json_object_set_new(object, key, json_integer(sum));
    return sum;
}

void fp_task_tell(fp_task *task, const char *type, json_t *data)
{
    int64_t number = task->last_event + (int64_t)json_array_size(task->news) + 1;
    json_t *event =
        json_pack("{sI ss so sO*}", "seq", (json_int_t)number, "type", type, "time",
                  fp_json_time(g_get_real_time()), "step", json_object_get(task->step.spec, "id"));
    json_object_update_new(event, data);
    json_array_append_new(task->news, event);
}

double fp_task_count_time(fp_task *task)
{
    gint64 now = g_get_monotonic_time();
    double spent_s = json_number_value(json_object_get(task->progress, "elapsed_s"));
    if (task->state == FP_TASK_RUNNING)
        spent_s += (double)(now - task->counted_until) / G_USEC_PER_SEC;
    task->counted_until = now;
    json_object_set_new(task->progress, "elapsed_s", json_real(spent_s));
    return json_number_value(json_object_get(task->brief, "task_timeout_s")) - spent_s;
}

static void enter(fp_task *task, fp_task_state state)
{
    fp_task_count_time(task);
    task->state = state;
    json_object_del(task->progress, "question");
}

void fp_task_ask(fp_task *task, fp_task_state state, json_t *question)
{
    enter(task, state);
    json_object_set_new(question, "id",
                        json_integer(fp_member_increment(task->progress, "questions")));
    json_object_set(question, "step", json_object_get(task->step.spec, "id"));
    json_object_set_new(task->progress, "question", question);
    fp_task_tell(task, fp_task_states[state], json_pack("{sO}", "question", question));
}

void fp_task_go_on(fp_task *task, json_t *answer)
{
    enter(task, FP_TASK_RUNNING);
    fp_task_tell(task, "answered", answer);
}

void fp_task_set_step_state(fp_task *task, const char *state)
{
    json_object_set_new(task->step.record, "state", json_string(state));
}

void fp_task_rearm_step(fp_task *task)
{
    fp_task_set_step_state(task, "pending");
    json_object_del(task->step.record, "permitted");
    json_object_del(task->step.record, "failed_attempts");
}

void fp_task_end(fp_task *task, fp_task_state state, json_t *error)
{
    const char *request =
        fp_member_text(json_object_get(task->progress, "question"), "approval_id");
    /* An answer that was not used would hold for the next task with such a step. */
    if (request || (request = fp_member_text(task->step.record, "approval_id")))
        fp_approval_withdraw(request);
    enter(task, state);
    if (fp_member_is(task->step.record, "state", "pending") ||
        fp_member_is(task->step.record, "state", "running"))
        fp_task_set_step_state(task, fp_task_states[state]);
    json_object_set(task->progress, "error", error);
    fp_task_tell(task, fp_task_states[state], json_pack("{so*}", "error", error));
}

void fp_task_fail(fp_task *task, const char *code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    fp_task_end(task, FP_TASK_FAILED,
                json_pack("{ss so sO*}", "code", code, "message", fp_json_bytes(message), "step",
                          json_object_get(task->step.spec, "id")));
}
