#include "tasks/failure.h"

#include "tasks/advice.h"
#include "tasks/claims.h"

enum {
    USUAL_RETRIES = 2
};

static json_t *diagnosis_of(const fp_task *task)
{
    return json_object_get(task->step.record, "diagnosis");
}

void fp_task_ask_for_review(fp_task *task, json_t *assessment)
{
    bool can_replan = json_object_get(task->brief, "planner");
    fp_task_set_step_state(task, "in_review");
    fp_task_ask(task, FP_TASK_AWAITING_REVIEW,
                json_pack("{ss sO sO sO* s[s s s* s]}", "kind", "review", "summary",
                          json_object_get(task->step.record, "summary"), "diagnosis",
                          diagnosis_of(task), "assessment", assessment, "choices", "continue",
                          "retry", can_replan ? "replan" : NULL, "stop"));
}

void fp_task_act(fp_task *task, const char *action, const char *hint)
{
    json_t *record = task->step.record;
    if (g_str_equal(action, "retry")) {
        fp_member_increment(record, "retries");
        fp_task_rearm_step(task);
        return;
    }
    fp_task_set_step_state(task, g_str_equal(action, "continue") ? "tolerated" : "failed");
    if (g_str_equal(action, "replan")) {
        fp_member_increment(task->progress, "replans");
        json_object_set_new(task->progress, "wants_plan", json_pack("{ss*}", "hint", hint));
    } else if (g_str_equal(action, "stop")) {
        fp_task_fail(task, fp_member_text(diagnosis_of(task), "kind"), "step '%s' failed: %s%s%s",
                     fp_member_text(record, "id"), fp_member_text(diagnosis_of(task), "message"),
                     hint ? "; " : "", hint ? hint : "");
    }
}

/* The step's own, else the task's; NULL if neither has one. */
static const json_t *setting(const fp_task *task, const char *name)
{
    const json_t *own = json_object_get(task->step.spec, name);
    return own ? own : json_object_get(task->brief, name);
}

/* What follows when a step is not tried again. */
static const char *last_resort(const fp_task *task)
{
    return json_object_get(task->brief, "planner") ? "replan" : "stop";
}

static const char *fallback(const fp_task *task)
{
    const char *chosen = json_string_value(setting(task, "on_failure"));
    return chosen                                         ? chosen
           : json_integer_value(setting(task, "retries")) ? "retry"
                                                          : last_resort(task);
}

static json_t *assess(fp_task *task)
{
    fp_error err = { .message = "the step says so" };
    bool is_settled = json_object_get(task->step.spec, "on_failure") &&
                      !fp_member_is(diagnosis_of(task), "kind", "privilege_scope");
    json_t *assessment = is_settled ? NULL : fp_advice_assess(task, &err);
    const char *source = assessment ? "critic" : is_settled ? "plan" : "fallback";
    if (!assessment)
        assessment =
            json_pack("{ss so}", "action", fallback(task), "reason", fp_json_bytes(err.message));
    json_object_set_new(assessment, "source", json_string(source));
    return assessment;
}

static void act_within_limits(fp_task *task, const char *action)
{
    const json_t *retries = setting(task, "retries");
    const char *spent = NULL;
    if (g_str_equal(action, "retry") &&
        fp_member_count(task->step.record, "retries") >=
            (retries ? json_integer_value(retries) : USUAL_RETRIES)) {
        action = last_resort(task);
        spent = "it has no retries left";
    }
    bool can_replan = json_object_get(task->brief, "planner");
    if (g_str_equal(action, "replan") &&
        (!can_replan ||
         fp_member_count(task->progress, "replans") >= fp_member_count(task->brief, "replans"))) {
        action = "stop";
        spent = can_replan ? "the task has no replans left" : "there is no model to replan";
    }
    fp_task_act(task, action, g_str_equal(action, "stop") ? spent : NULL);
}

void fp_task_weigh_failure(fp_task *task)
{
    g_autoptr(json_t) assessment = assess(task);
    if (fp_task_must_stop(task))
        return;
    json_object_set(task->step.record, "assessment", assessment);
    fp_task_tell(task, "assessed", json_incref(assessment));
    /* Part of it has run as root, so neither a model nor a setting decides. */
    if (fp_member_is(diagnosis_of(task), "kind", "privilege_scope") ||
        fp_member_is(assessment, "action", "review"))
        fp_task_ask_for_review(task, assessment);
    else
        act_within_limits(task, fp_member_text(assessment, "action"));
}
