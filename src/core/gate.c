#include "core/gate.h"

#include "core/caps.h"
#include "core/effects.h"
#include "core/privilege.h"
#include "core/record.h"
#include "core/scope.h"
#include "core/tenancy.h"
#include "core/visitors.h"

fp_verdict fp_gate_tool_verdict(const fp_call *call, const fp_tool *tool)
{
    fp_role role = fp_caller_judged_as(call->caller, tool);
    if (!fp_caller_may_call(call->caller, tool) || !fp_skill_permits(call, tool) ||
        fp_ceiling_denies(call, tool))
        return FP_VERDICT_DENY;
    fp_verdict verdict = fp_rule_on_tool(call->policy, role, tool);
    return call->caller_policy ? MAX(verdict, fp_rule_on_tool(call->caller_policy, role, tool))
                               : verdict;
}

static void take_effect(fp_call *call, const fp_target *target)
{
    const fp_scope *scope = call->caller->scope;
    const fp_settings *settings = target->settings;
    call->policy = target->policy;
    fp_record_note(call, "policy", fp_policy_identity(call->policy));
    if (scope && scope->policy != fp_policy_default() &&
        !g_str_equal(scope->policy->hash, call->policy->hash)) {
        call->caller_policy = scope->policy;
        fp_record_note(call, "caller_policy", fp_policy_identity(scope->policy));
    }
    if (!settings)
        return;
    fp_call_enter(call, &target->sandbox, settings);
    call->grant = fp_grant_limits(&settings->skill.grant) ? &settings->skill.grant : NULL;
    fp_record_concern(call, settings->owner.tenant);
}

/* A job or a context would outlive the timeout of the command that made the call. */
static int refuse_jobs_from_inside(const fp_call *call, fp_error *err)
{
    if (!fp_caller_is_inside(call->caller))
        return 0;
    bool stays = fp_arg_boolean(call, "detach") || json_object_get(call->args, "detach_after_s") ||
                 (call->tool->family != FP_FAMILY_JOBS && fp_arg_string(call, "context"));
    return stays
               ? fp_fail(err, FP_DENIED,
                         "code inside a sandbox starts no job or context; start the process itself")
               : 0;
}

static int run_if_approved(fp_petition *petition, fp_error *err)
{
    g_auto(fp_answer) answer = { 0 };
    fp_call *call = petition->call;
    petition->kind = "call";
    return fp_consent_obtain(petition, &answer, err) < 0 ? -1 : call->tool->run(call, err);
}

static int follow_ruling(fp_call *call, const fp_target *target, const fp_ruling *ruling,
                         fp_error *err)
{
    fp_petition petition = { call, target, ruling };
    if (ruling->verdict == FP_VERDICT_DENY)
        return fp_fail(err, FP_DENIED, "the policy refuses this: %s", ruling->why);
    if (call->caller->role == FP_AGENT && call->tool->propose)
        return fp_effect_propose(&petition, err);
    if (ruling->verdict == FP_VERDICT_ALLOW)
        return call->tool->run(call, err);
    if (ruling->verdict == FP_VERDICT_REVIEW && fp_effect_can_review(&petition))
        return fp_effect_review(&petition, err);
    return run_if_approved(&petition, err);
}

int fp_gate_pass(fp_call *call, fp_error *err)
{
    g_auto(fp_target) target = { 0 };
    g_auto(fp_ruling) ruling = { 0 };
    fp_autopolicy skill_rules = NULL;
    call->policy = fp_policy_default();
    if (fp_target_find(&target, call, err) < 0)
        return -1;
    if (!target.policy)
        return call->tool->run(call, err);
    take_effect(call, &target);
    if (refuse_jobs_from_inside(call, err) < 0 ||
        fp_skill_judge(call, &target, &skill_rules, err) < 0)
        return -1;
    fp_rule_on_call(&ruling, call->policy, call, &target);
    if (call->caller_policy)
        fp_rule_on_call(&ruling, call->caller_policy, call, &target);
    if (call->caller_policy && target.settings && !call->tenant && call->tool->effect != FP_READS &&
        ruling.verdict != FP_VERDICT_DENY)
        fp_visitors_note(&target.sandbox, call->caller_policy);
    if (fp_caps_impose(call, &target, err) < 0 || follow_ruling(call, &target, &ruling, err) < 0)
        return -1;
    return fp_caps_check_result(call, err);
}
