#include "tasks/step.h"

#include "approvals/approvals.h"
#include "database/cipher.h"
#include "history/history.h"
#include "providers/admission.h"
#include "sandbox/sandbox.h"
#include "tasks/attempt.h"
#include "tasks/claims.h"
#include "tasks/commands.h"
#include "tasks/diagnosis.h"
#include "tasks/failure.h"
#include "tasks/plan.h"
#include "tasks/sudo.h"

enum {
    MOST_INTERRUPTIONS = 3, /* in case it is the step that brings the server down */
    MOST_LAPSES = 24,       /* requests that expire, or whose answer an equal call uses up */
    LARGEST_RESULT = 512 << 10,
};

/* 1 if commands act on a real account. */
static int is_unconfined(const fp_task *task, fp_error *err)
{
    fp_id id;
    g_autoptr(fp_settings) settings = fp_sandbox_settings(task->sandbox.text, &id, err);
    return settings ? fp_provider_of(settings)->unconfined : -1;
}

static void review_interrupted(fp_task *task, const char *message)
{
    json_object_set_new(task->step.record, "diagnosis",
                        json_pack("{ss ss}", "kind", "interrupted", "message", message));
    fp_task_ask_for_review(task, NULL);
}

/* The server ended between the sandbox's record of the step and the task's. */
static void take_up_recorded(fp_task *task, const json_t *history, int64_t mark)
{
    json_t *record = task->step.record;
    if (fp_member_count(history, "steps") != mark + 1 ||
        fp_member_count(history, "exit_code") != 0 ||
        !fp_member_is(history, "command", fp_member_text(record, "summary"))) {
        review_interrupted(
            task, "the server ended before its result was saved; `forkpen log` shows what it did");
        return;
    }
    json_object_set_new(record, "result", json_pack("{si sb}", "exit_code", 0, "truncated", true));
    fp_task_set_step_state(task, "completed");
    fp_task_tell(task, "step_completed", json_pack("{si}", "exit_code", 0));
}

static int take_up_interrupted(fp_task *task, fp_error *err)
{
    json_t *record = task->step.record,
           *repeatable = json_object_get(task->step.spec, "repeatable");
    g_autoptr(json_t) mark = json_incref(json_object_get(record, "mark"));
    g_autoptr(json_t) history = json_object();
    int unconfined = is_unconfined(task, err);
    if (unconfined < 0 || fp_history_describe(&task->sandbox, history, err) < 0)
        return -1;
    json_object_del(record, "mark");
    fp_task_tell(task, "step_interrupted", NULL);
    if (mark && fp_member_count(history, "steps") > json_integer_value(mark))
        take_up_recorded(task, history, json_integer_value(mark));
    else if (fp_member_increment(record, "interruptions") <= MOST_INTERRUPTIONS &&
             (repeatable ? json_is_true(repeatable) : !unconfined))
        fp_task_rearm_step(task);
    else
        review_interrupted(task, "the server ended while it ran, so it may be done in part");
    return 0;
}

/* 1 if it does. sudo is added before the gate, so the policy and the operator see it. */
static int uses_sudo(fp_task *task, fp_error *err)
{
    json_t *step = task->step.spec;
    int status = is_unconfined(task, err);
    g_autoptr(fp_script) script = status > 0 ? fp_step_script(step) : NULL;
    if (!script || json_is_true(json_object_get(json_object_get(step, "args"), "detach")))
        return MIN(status, 0);
    if (fp_script_says_sudo(script))
        return 1;
    if (!fp_script_count_rootless(script) || (status = fp_sudo_is_of_use(&task->sandbox, err)) <= 0)
        return MIN(status, 0);
    fp_step_add_sudo(step);
    json_object_update_new(task->step.record, fp_step_outline(step));
    g_autoptr(fp_script) amended = fp_step_script(step);
    return fp_script_says_sudo(amended);
}

void fp_task_ask_for_password(fp_task *task)
{
    const json_t *record = task->step.record;
    fp_task_ask(task, FP_TASK_AWAITING_INPUT,
                json_pack("{ss sO sI}", "kind", "password", "summary",
                          json_object_get(record, "summary"), "failed_attempts",
                          (json_int_t)fp_member_count(record, "failed_attempts")));
}

static void ask_for_permission(fp_task *task, const json_t *error)
{
    fp_error ignored;
    json_t *record = task->step.record, *id = json_object_get(error, "approval_id");
    g_autoptr(json_t) request = fp_approval_describe(json_string_value(id), NULL, &ignored);
    fp_task_set_step_state(task, "pending");
    json_object_set(record, "approval_id", id);
    fp_task_ask(task, FP_TASK_AWAITING_PERMISSION,
                json_pack("{ss sO sO sO*}", "kind", "permission", "approval_id", id, "summary",
                          json_object_get(record, "summary"), "why",
                          json_object_get(request, "why")));
}

void fp_task_await_permission(fp_task *task)
{
    fp_error ignored;
    const char *id = fp_member_text(task->step.record, "approval_id");
    fp_task_set_time_left(task, 0);
    fp_approval_state state = fp_approval_wait(id, G_MAXINT64, task->line[0], 0);
    if (state == FP_APPROVAL_PENDING)
        return;
    if (state == FP_APPROVAL_APPROVED) {
        json_object_set_new(task->step.record, "permitted", json_true());
        fp_task_go_on(task, json_pack("{ss}", "answer", "allow"));
        return;
    }
    g_autoptr(json_t) request = fp_approval_describe(id, NULL, &ignored);
    const char *reason = fp_member_text(request, "reason");
    if (state == FP_APPROVAL_DENIED)
        fp_task_fail(task, "denied", "the operator denied this%s%s", reason ? ": " : "",
                     reason ? reason : "");
    else if (fp_member_increment(task->step.record, "lapses") < MOST_LAPSES)
        fp_task_go_on(task, json_pack("{ss}", "answer", "lapsed"));
    else
        fp_task_fail(task, "expired", "%d requests for permission expired unanswered", MOST_LAPSES);
}

static void keep_result(fp_task *task, json_t *envelope)
{
    json_t *error = json_object_get(envelope, "error");
    json_t *result = error ? error : json_object_get(envelope, "result");
    g_autofree char *text = fp_json_text(result, JSON_COMPACT);
    bool fits = strlen(text) <= LARGEST_RESULT;
    task->unsaved_bytes += fits ? (int64_t)strlen(text) : 0;
    json_object_set(task->step.record, "request_id", json_object_get(envelope, "request_id"));
    json_object_set_new(task->step.record, "result",
                        fits ? json_incref(result)
                             : json_pack("{sb sO*}", "truncated", true, "exit_code",
                                         json_object_get(result, "exit_code")));
}

static void take_result(fp_task *task, json_t *envelope)
{
    json_t *record = task->step.record;
    const json_t *error = json_object_get(envelope, "error");
    if (fp_member_is(error, "code", "approval_required") && fp_member_text(error, "approval_id")) {
        ask_for_permission(task, error);
        return;
    }
    g_autoptr(json_t) diagnosis = fp_diagnose(task->step.spec, envelope);
    g_clear_pointer(&task->password, fp_secret_free);
    if (diagnosis && fp_task_must_stop(task)) /* It was cut short, and has not failed by itself. */
        return;
    json_object_del(record, "mark");
    json_object_del(record, "diagnosis");
    json_object_del(record, "assessment");
    json_object_set(record, "diagnosis", diagnosis);
    keep_result(task, envelope);
    fp_task_set_step_state(task, diagnosis ? "in_review" : "completed");
    fp_task_tell(task, diagnosis ? "step_failed" : "step_completed",
                 json_pack("{sO sO* sO*}", "request_id", json_object_get(envelope, "request_id"),
                           "exit_code",
                           json_object_get(json_object_get(record, "result"), "exit_code"),
                           "diagnosis", diagnosis));
    if (fp_member_is(error, "code", "denied"))
        fp_task_fail(task, "denied", "%s", fp_member_text(error, "message"));
}

/* Permission comes first, and is not used up until the password is there. */
static int attempt(fp_task *task, fp_error *err)
{
    int sudo = uses_sudo(task, err);
    bool is_permitted = json_object_get(task->step.record, "permitted");
    int answer = sudo > 0 && is_permitted && !task->password
                     ? fp_sudo_try(&task->sandbox, NULL, err)
                     : FP_SUDO_IS_READY;
    if (sudo < 0 || answer < 0)
        return -1;
    if (answer == FP_SUDO_ASKS) {
        fp_task_ask_for_password(task);
        return 0;
    }
    g_autoptr(json_t) envelope = fp_task_attempt(task,
                                                 !sudo          ? FP_ATTEMPT_PLAIN
                                                 : is_permitted ? FP_ATTEMPT_WITH_SUDO
                                                                : FP_ATTEMPT_GATE_ONLY,
                                                 err);
    if (envelope)
        take_result(task, envelope);
    else if (err->code == FP_APPROVAL_REQUIRED)
        json_object_set_new(task->step.record, "permitted", json_true());
    else
        return -1;
    return 0;
}

int fp_task_advance_step(fp_task *task, fp_error *err)
{
    json_t *question = json_object_get(task->step.spec, "ask");
    if (fp_member_is(task->step.record, "state", "running"))
        return take_up_interrupted(task, err);
    if (fp_member_is(task->step.record, "state", "in_review"))
        fp_task_weigh_failure(task);
    else if (question)
        fp_task_ask(task, FP_TASK_AWAITING_INPUT,
                    json_pack("{ss sO}", "kind", "input", "summary", question));
    else
        return attempt(task, err);
    return 0;
}
