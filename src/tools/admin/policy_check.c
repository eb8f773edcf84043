#include "approvals/standing.h"
#include "core/target.h"
#include "policy/judge.h"
#include "tools/tools.h"

static const char *const not_isolating[] = { "host", "ssh", NULL };

static fp_judgement judge_call(const fp_call *call, fp_judge judge, const fp_policy *policy)
{
    const json_t *script = json_object_get(call->args, "script");
    g_auto(GStrv) argv = fp_json_strv(json_object_get(call->args, "argv"));
    judge.policy = policy;
    fp_judgement judgement =
        script ? fp_judge_script(&judge, json_string_value(script), json_string_length(script))
               : fp_judge_argv(&judge, argv);
    const char *tool = script ? "shell" : "run";
    fp_verdict of_tool = fp_policy_tool_verdict(policy, tool);
    if (of_tool == FP_VERDICT_ALLOW)
        return judgement;
    json_array_insert_new(judgement.reasons, 0,
                          json_pack("{ss ss ss ss}", "kind", "tool", "subject", tool, "verdict",
                                    fp_verdict_name(of_tool), "why", "`tools` covers it"));
    g_clear_pointer(&judgement.rules, json_decref);
    judgement.verdict = MAX(judgement.verdict, of_tool);
    return judgement;
}

static int report(fp_call *call, fp_judge judge)
{
    g_auto(fp_judgement) first = judge_call(call, judge, call->policy);
    g_auto(fp_judgement) second =
        call->caller_policy ? judge_call(call, judge, call->caller_policy) : (fp_judgement){ 0 };
    const fp_judgement *stricter = second.verdict > first.verdict ? &second : &first;
    fp_verdict verdict = stricter->verdict;
    bool is_question = verdict != FP_VERDICT_ALLOW && verdict != FP_VERDICT_DENY;
    g_autoptr(json_t) description = fp_policy_description(call->policy);
    return json_object_update_new(call->result,
                                  json_pack("{ss ss sO sO* sO*}", "decision",
                                            fp_verdict_name(is_question ? FP_VERDICT_ASK : verdict),
                                            "verdict", fp_verdict_name(verdict), "reasons",
                                            stricter->reasons, "rules", stricter->rules, "skipped",
                                            json_object_get(description, "skipped")));
}

static int check_in_sandbox(fp_call *call, fp_judge judge, fp_error *err)
{
    g_auto(fp_target) target = { 0 };
    if (fp_target_find(&target, call, err) < 0)
        return -1;
    g_autofree char *realm = fp_target_realm(&target, call->caller);
    judge.project = fp_settings_root(target.settings);
    judge.home = target.settings->home;
    fp_standing_place place = { realm, target.account || judge.isolates
                                           ? target.account
                                           : fp_arg_string(call, "provider") };
    judge.isolates = !place.account;
    judge.is_approved = fp_standing_allows;
    judge.data = &place;
    return report(call, judge);
}

/* A folder that could be no project, such as the home folder, stands in for one. */
static int check_here(fp_call *call, fp_judge judge)
{
    g_auto(fp_project) project = { 0 };
    judge.home = g_environ_getenv(call->caller->environment, "HOME");
    judge.cwd = call->caller->role == FP_OPERATOR ? call->caller->cwd : NULL;
    judge.project = judge.cwd ? judge.cwd : FP_EMPTY_WORKSPACE;
    if (judge.cwd && judge.home &&
        fp_project_find(judge.cwd, judge.home, &project, &(fp_error){ 0 }) == 0)
        judge.project = project.path;
    return report(call, judge);
}

static int check(fp_call *call, fp_error *err)
{
    bool has_script = json_object_get(call->args, "script");
    if (has_script == (json_array_size(json_object_get(call->args, "argv")) > 0))
        return fp_fail(err, has_script ? FP_INVALID_ARGS : FP_MISSING_ARGS,
                       "give either script or argv");
    const char *provider = fp_arg_string(call, "provider");
    fp_judge judge = { .isolates = !provider || !g_strv_contains(not_isolating, provider),
                       .explains = true };
    return fp_arg_string(call, "sandbox") ? check_in_sandbox(call, judge, err)
                                          : check_here(call, judge);
}

static const char *const providers[] = { "native", "directory", "docker", "e2b",
                                         "aws",    "host",      "ssh",    NULL };

static const fp_arg check_args[] = {
    { "script", FP_TEXT, "A bash script" },
    { "argv", FP_STRINGS, "A program and its arguments, in place of a script" },
    { "sandbox", FP_STRING, "Judge by this sandbox's policy and its stored approvals" },
    { "policy", FP_STRING, "Judge by this policy file of the host", .role = FP_OPERATOR,
      .means = FP_IS_POLICY },
    { "provider", FP_STRING, "Judge as for this provider; host and ssh do not isolate",
      .choices = providers },
    { 0 },
};

const fp_tool fp_tool_policy_check = {
    .name = "policy_check",
    .help = "Say whether the policy's rules allow, ask about or deny a script or a command, and "
            "why. Nothing is run.",
    .role = FP_AGENT,
    .effect = FP_READS,
    .args = check_args,
    .run = check,
    .family = FP_FAMILY_INFO,
};
