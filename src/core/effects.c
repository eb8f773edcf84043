/*
 * An effect is stored with its request: `tool`, and the `sandbox` and its `state`; then `args` for
 * a proposal, or what trial.c adds for a review. Carrying it out adds `result`.
 */
#include "core/effects.h"

#include "core/args.h"
#include "core/dispatch.h"
#include "core/trial.h"
#include "history/tree.h"
#include "live/mounted.h"

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* The top layer, which changes whenever a file does. Null if it cannot be told. */
static json_t *state_of(const char *sandbox)
{
    fp_error ignored;
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(sandbox, &ignored);
    if (!held || fp_mounted_settle(held, &ignored) < 0)
        return json_null();
    return json_string(fp_tree_head(held->layers).text);
}

static bool has_moved_on(fp_petition *petition, const fp_answer *answer)
{
    g_autoptr(json_t) now = state_of(petition->target->sandbox.text);
    return !json_equal(now, json_object_get(answer->effect, "state"));
}

static int deliver(fp_petition *petition, fp_error *err)
{
    g_auto(fp_answer) answer = { 0 };
    if (fp_consent_obtain(petition, &answer, err) < 0)
        return -1;
    return json_object_update(petition->call->result, json_object_get(answer.effect, "result"));
}

static int prepare_proposal(fp_petition *petition, fp_question *question, fp_error *err)
{
    fp_call *call = petition->call;
    const char *sandbox = petition->target->sandbox.text;
    g_autoptr(json_t) state = state_of(sandbox);
    if (call->tool->propose(call, question->shown, err) < 0)
        return -1;
    question->rules = NULL;
    return json_object_update_new(question->effect,
                                  json_pack("{ss ss sO sO}", "tool", call->tool->name, "sandbox",
                                            sandbox, "args", call->args, "state", state));
}

int fp_effect_propose(fp_petition *petition, fp_error *err)
{
    const fp_ruling ruling = { FP_VERDICT_ASK_EVERY_TIME, "only the operator changes the host" };
    *petition = (fp_petition){ petition->call, petition->target, &ruling,
                               "apply",        prepare_proposal, has_moved_on };
    return deliver(petition, err);
}

bool fp_effect_can_review(const fp_petition *petition)
{
    const fp_call *call = petition->call;
    return !fp_arg_boolean(call, "detach") && !call->tool->custom &&
           (fp_arg_meaning(call, FP_IS_ARGV) || fp_arg_meaning(call, FP_IS_SCRIPT));
}

static int prepare_review(fp_petition *petition, fp_question *question, fp_error *err)
{
    question->fork = &petition->fork;
    return fp_trial_run(petition->call, petition->target, question, &petition->fork, err);
}

/* An approved result is the caller's to collect, whatever has happened since. */
static bool can_no_longer_be_adopted(fp_petition *petition, const fp_answer *answer)
{
    return answer->state == FP_APPROVAL_PENDING && petition->target->settings &&
           has_moved_on(petition, answer);
}

int fp_effect_review(fp_petition *petition, fp_error *err)
{
    petition->kind = "review";
    petition->prepare = prepare_review;
    petition->is_outdated = can_no_longer_be_adopted;
    return deliver(petition, err);
}

static json_t *call_as_operator(fp_call *approving, const json_t *effect, fp_error *err)
{
    g_autoptr(json_t) args = json_copy(json_object_get(effect, "args"));
    json_object_set(args, "allow_hooks", json_object_get(approving->args, "allow_hooks"));
    g_autoptr(json_t) envelope = fp_dispatch(approving->caller, text_of(effect, "tool"), args);
    json_t *error = json_object_get(envelope, "error");
    if (!error)
        return json_incref(json_object_get(envelope, "result"));
    json_object_update(approving->details, error);
    fp_error_set(err, fp_code_named(text_of(error, "code")), "%s", text_of(error, "message"));
    return NULL;
}

int fp_effect_carry_out(fp_call *approving, json_t *effect, fp_error *err)
{
    json_t *result = text_of(effect, "fork") ? fp_trial_adopt(effect, err)
                                             : call_as_operator(approving, effect, err);
    if (!result)
        return -1;
    if (text_of(effect, "sandbox"))
        json_object_set_new(effect, "state", state_of(text_of(effect, "sandbox")));
    return json_object_set_new(effect, "result", result);
}

void fp_effect_release(json_t *effect)
{
    if (text_of(effect, "fork"))
        fp_trial_discard(text_of(effect, "fork"));
}
