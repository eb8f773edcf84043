#include "tasks/answers.h"

#include "core/dispatch.h"
#include "far/askpass.h"
#include "tasks/claims.h"
#include "tasks/failure.h"
#include "tasks/plan.h"
#include "tasks/records.h"
#include "tasks/runner.h"
#include "tasks/step.h"
#include "tasks/sudo.h"

enum {
    PATIENCE_S = 60,
    MOST_WRONG_PASSWORDS = 5,
    LONGEST_TEXT = 64 << 10,
};

typedef struct {
    const char *id;
    int64_t question; /* that is being answered; 0 to cancel */
    fp_task *task;
} claiming;

static int fail_not_asked(const char *id, fp_error *err)
{
    return fp_fail(err, FP_CONFLICT,
                   "task %s is not waiting for this answer; see `forkpen task show %s`", id, id);
}

/* 1 once the task has gone past the question. */
static int has_moved_on(void *context, fp_error *err)
{
    const claiming *claim = context;
    g_autoptr(json_t) now = fp_task_describe(claim->id, err);
    return now ? fp_member_count(json_object_get(now, "question"), "id") != claim->question : -1;
}

static int try_claim(void *context, fp_error *err)
{
    claiming *claim = context;
    claim->task = fp_task_claim(claim->id, err);
    if (!claim->task && err->code != FP_CONFLICT)
        return -1;
    int stale = claim->question ? has_moved_on(claim, err) : 0;
    if (stale)
        return stale < 0 ? -1 : fail_not_asked(claim->id, err);
    if (!claim->task && !claim->question)
        fp_task_disturb(claim->id, FP_TASK_IS_CANCELLED);
    return claim->task != NULL;
}

static fp_task *claim_soon(const char *id, int64_t question, const fp_caller *caller, fp_error *err)
{
    claiming claim = { id, question };
    int found = fp_task_watch(id, PATIENCE_S, caller, try_claim, &claim, err);
    g_autoptr(fp_task) task = claim.task;
    return found > 0 && fp_task_load(task, err) == 0 ? g_steal_pointer(&task) : NULL;
}

int fp_task_cancel(const char *id, const fp_caller *caller, fp_error *err)
{
    g_autoptr(fp_task) task = claim_soon(id, 0, caller, err);
    if (!task || fp_task_has_ended(task->state))
        return task ? 0 : -1;
    fp_task_end(task, FP_TASK_CANCELLED, NULL);
    return fp_task_save(task, err);
}

/* The request is one of the approvals, so their tools answer it, and the task's thread hears. */
static int answer_permission(fp_call *call, const json_t *question, fp_error *err)
{
    bool allows = fp_member_is(call->args, "answer", "allow");
    g_autoptr(json_t) args = json_pack(
        "{sO sO*}", "approval_id", json_object_get(question, "approval_id"),
        allows ? "always" : "reason", json_object_get(call->args, allows ? "always" : "text"));
    g_autoptr(json_t) envelope =
        fp_dispatch(call->caller, allows ? "approval_approve" : "approval_deny", args);
    const json_t *error = json_object_get(envelope, "error");
    if (error)
        return fp_fail(err, fp_code_named(fp_member_text(error, "code")), "%s",
                       fp_member_text(error, "message"));
    claiming claim = { fp_arg_string(call, "task_id"), fp_member_count(question, "id") };
    return fp_task_watch(claim.id, PATIENCE_S, call->caller, has_moved_on, &claim, err);
}

static int take_password(fp_task *task, const char *password, fp_error *err)
{
    if (!*password || strlen(password) > FP_LONGEST_PASSWORD || strpbrk(password, "\r\n"))
        return fp_fail(err, FP_INVALID_ARGS, "a password is one line of 1 to %d bytes",
                       FP_LONGEST_PASSWORD);
    int answer = fp_sudo_try(&task->sandbox, password, err);
    if (answer < 0 && err->code != FP_DENIED)
        return -1;
    if (answer < 0) {
        fp_task_fail(task, fp_code_name(FP_DENIED), "%s", err->message);
    } else if (answer == FP_SUDO_IS_READY) {
        task->password = g_strdup(password);
        fp_task_go_on(task, json_pack("{ss}", "answer", "password"));
    } else if (fp_member_increment(task->step.record, "failed_attempts") < MOST_WRONG_PASSWORDS) {
        fp_task_ask_for_password(task);
    } else {
        fp_task_fail(task, fp_code_name(FP_DENIED), "sudo refused %d passwords",
                     MOST_WRONG_PASSWORDS);
    }
    return 0;
}

static void take_input(fp_task *task, json_t *text)
{
    fp_task_go_on(task, json_pack("{ss}", "answer", "text"));
    json_object_set(task->step.record, "answer", text);
    fp_task_set_step_state(task, "completed");
    fp_task_tell(task, "step_completed", NULL);
}

static int take_review(fp_task *task, const fp_call *call, fp_error *err)
{
    const char *action = fp_arg_string(call, "answer");
    json_t *command = json_object_get(call->args, "command"), *step = task->step.spec;
    if (g_str_equal(action, "replan") && !json_object_get(task->brief, "planner"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "the task has no model to replan; retry with a command");
    if (command) {
        json_t *input = json_object_get(json_object_get(step, "args"), "stdin");
        json_object_update_new(step, json_pack("{ss s{sO sO*}}", "tool", "shell", "args", "command",
                                               command, "stdin", input));
        json_object_update_new(task->step.record, fp_step_outline(step));
    }
    fp_task_go_on(task, json_pack("{ss}", "answer", action));
    fp_task_act(task, action, fp_arg_string(call, "text"));
    return 0;
}

static bool is_fit_to_keep(const char *text)
{
    return !text || (strlen(text) <= LONGEST_TEXT && g_utf8_validate(text, -1, NULL));
}

static int check_fit(const fp_call *call, const json_t *question, fp_error *err)
{
    const char *answer = fp_arg_string(call, "answer"), *text = fp_arg_string(call, "text");
    bool has_password = fp_arg_string(call, "password");
    bool decides = answer && g_strv_contains(fp_task_actions, answer);
    if (!is_fit_to_keep(text) || !is_fit_to_keep(fp_arg_string(call, "command")))
        return fp_fail(err, FP_INVALID_ARGS, "a text or a command is up to %d bytes of UTF-8",
                       LONGEST_TEXT);
    if (fp_arg_string(call, "command") && g_strcmp0(answer, "retry") != 0)
        return fp_fail(err, FP_INVALID_ARGS, "a command goes with the answer retry");
    const char *wanted = NULL;
    if (fp_member_is(question, "kind", "password"))
        wanted = has_password && !answer && !text ? NULL : "sudo's password; pass --password";
    else if (fp_member_is(question, "kind", "input"))
        wanted = text && !answer && !has_password ? NULL : "an input; pass --text TEXT";
    else if (fp_member_is(question, "kind", "review"))
        wanted =
            decides && !has_password ? NULL : "a review; answer continue, retry, replan or stop";
    else if (!answer || decides || has_password)
        wanted = "permission; answer allow or deny";
    return wanted ? fp_fail(err, FP_INVALID_ARGS, "the task is waiting for %s", wanted) : 0;
}

int fp_task_answer(fp_call *call, fp_error *err)
{
    const char *id = fp_arg_string(call, "task_id"), *password = fp_arg_string(call, "password");
    g_autoptr(json_t) before = fp_task_describe(id, err);
    const json_t *question = json_object_get(before, "question");
    int64_t number = fp_member_count(question, "id");
    if (!question || fp_arg_integer(call, "question", number) != number)
        return before ? fail_not_asked(id, err) : -1;
    if (check_fit(call, question, err) < 0 || fp_call_require_started(call, err) < 0)
        return -1;
    if (fp_member_is(question, "kind", "permission"))
        return answer_permission(call, question, err);
    g_autoptr(fp_task) task = claim_soon(id, number, call->caller, err);
    if (!task)
        return -1;
    if (fp_member_is(question, "kind", "input"))
        take_input(task, json_object_get(call->args, "text"));
    else if ((password ? take_password(task, password, err) : take_review(task, call, err)) < 0)
        return -1;
    if (fp_task_save(task, err) < 0)
        return -1;
    return task->state == FP_TASK_RUNNING ? fp_task_launch(g_steal_pointer(&task), err) : 0;
}
