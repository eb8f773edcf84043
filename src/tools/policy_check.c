#include "policy/judge.h"
#include "tools/tools.h"
#include "view/project.h"

static const char *const not_isolating[] = { "host", "ssh", NULL };

static const fp_policy *choose_policy(const fp_call *call, fp_error *err)
{
    const char *given = fp_arg_string(call, "policy");
    if (!given)
        return fp_policy_default();
    g_autofree char *path = fp_caller_path(call->caller, given, err);
    return path ? fp_policy_load(path, err) : NULL;
}

static int check(fp_call *call, fp_error *err)
{
    const json_t *script = json_object_get(call->args, "script");
    const json_t *words = json_object_get(call->args, "argv");
    if (!script == !words)
        return fp_fail(err, script ? FP_INVALID_ARGS : FP_MISSING_ARGS,
                       "give either script or argv");
    fp_autopolicy policy = choose_policy(call, err);
    if (!policy)
        return -1;
    const char *provider = fp_arg_string(call, "provider");
    fp_judge judge = { policy, .isolates = !provider || !g_strv_contains(not_isolating, provider),
                       .project = call->caller->cwd ? call->caller->cwd : FP_EMPTY_WORKSPACE,
                       .home = g_environ_getenv(call->caller->environment, "HOME"),
                       .explains = true };
    g_auto(GStrv) argv = fp_json_strv(words);
    g_auto(fp_judgement) judgement =
        script ? fp_judge_script(&judge, json_string_value(script), json_string_length(script))
               : fp_judge_argv(&judge, argv);
    const char *tool = script ? "shell" : "run";
    fp_verdict of_tool = fp_policy_tool_verdict(policy, tool);
    if (of_tool != FP_VERDICT_ALLOW)
        json_array_insert_new(judgement.reasons, 0,
                              json_pack("{ss ss ss ss}", "kind", "tool", "subject", tool, "verdict",
                                        fp_verdict_name(of_tool), "why", "`tools` lists it"));
    fp_verdict verdict = MAX(judgement.verdict, of_tool);
    bool is_question = verdict != FP_VERDICT_ALLOW && verdict != FP_VERDICT_DENY;
    g_autoptr(json_t) description = fp_policy_description(policy);
    return json_object_update_new(
        call->result, json_pack("{ss ss sO sO* sO*}", "decision",
                                fp_verdict_name(is_question ? FP_VERDICT_ASK : verdict), "verdict",
                                fp_verdict_name(verdict), "reasons", judgement.reasons, "rules",
                                is_question ? judgement.rules : NULL, "skipped",
                                json_object_get(description, "skipped")));
}

const fp_tool fp_tool_policy_check = {
    .name = "policy_check",
    .help = "Say whether a policy would allow, ask about or deny a script or a command, and why. "
            "Nothing is run.",
    .role = FP_AGENT,
    .effect = FP_READS,
    .args =
        (const fp_arg[]){
            { "script", FP_TEXT, "A bash script" },
            { "argv", FP_STRINGS, "A program and its arguments, in place of a script" },
            { "policy", FP_STRING, "A policy file of the host", .role = FP_OPERATOR },
            { "provider", FP_STRING, "Judge as for this provider; host and ssh do not isolate",
              .choices = (const char *const[]){ "native", "directory", "docker", "e2b", "aws",
                                                "host", "ssh", NULL } },
            { 0 } },
    .run = check,
};
