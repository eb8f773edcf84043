#include "core/judging.h"

#include "approvals/standing.h"
#include "core/args.h"
#include "core/tenancy.h"
#include "policy/judge.h"
#include "policy/tool_names.h"

typedef struct {
    fp_ruling *ruling;
    const fp_call *call;
    fp_judge judge;
} hearing;

void fp_ruling_clear(fp_ruling *ruling)
{
    g_free(ruling->why);
    json_decref(ruling->rules);
}

/* Takes over `why`. With no `rules`, what has to be asked can only be allowed once. */
static void weigh(fp_ruling *ruling, fp_verdict verdict, char *why, json_t *rules)
{
    g_autofree char *reason = why;
    if (verdict == FP_VERDICT_ALLOW)
        return;
    if (verdict > ruling->verdict) {
        ruling->verdict = verdict;
        g_free(ruling->why);
        ruling->why = g_steal_pointer(&reason);
    }
    ruling->only_once |= json_array_size(rules) == 0 || verdict == FP_VERDICT_ASK_EVERY_TIME;
    if (!ruling->rules)
        ruling->rules = json_array();
    json_array_extend(ruling->rules, rules);
}

static void weigh_judgement(const hearing *court, fp_judgement given)
{
    g_auto(fp_judgement) judgement = given;
    if (judgement.verdict != FP_VERDICT_ALLOW)
        weigh(court->ruling, judgement.verdict, fp_judgement_summary(&judgement), judgement.rules);
}

/* Where there are rules, what they cannot see is asked about. */
static void weigh_unseen(const hearing *court, const char *what)
{
    static const char unknowable[] = "\"$1\"";
    g_auto(fp_judgement) judgement = fp_judge_script(&court->judge, unknowable, strlen(unknowable));
    weigh(court->ruling, judgement.verdict,
          g_strdup_printf("the policy's command rules cannot judge %.100s", what), NULL);
}

static void weigh_environment(const hearing *court, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        if (fp_variable_is_harmless(name))
            continue;
        g_autofree char *what = g_strconcat("what a program makes of ", name, NULL);
        weigh_unseen(court, what);
        if (*court->judge.policy->programs)
            weigh(court->ruling, FP_VERDICT_ASK,
                  g_strdup_printf("%.100s could make a listed program run another", name), NULL);
    }
}

static void weigh_path(const hearing *court, const fp_arg *arg)
{
    const char *path = fp_arg_string(court->call, arg->name);
    weigh_judgement(court,
                    fp_judge_file(&court->judge, court->call->tool->name,
                                  path && *path ? path : ".", arg->means == FP_IS_WRITTEN_PATH));
}

static void weigh_argv(const hearing *court, const json_t *words)
{
    g_auto(GStrv) argv = fp_json_strv(words);
    if (*argv)
        weigh_judgement(court, fp_judge_argv(&court->judge, argv));
}

static void weigh_argument(const hearing *court, const fp_arg *arg, json_t *value)
{
    switch (arg->means) {
    case FP_IS_ARGV:
        weigh_argv(court, value);
        break;
    case FP_IS_SCRIPT:
        if (value)
            weigh_judgement(court, fp_judge_script(&court->judge, json_string_value(value),
                                                   json_string_length(value)));
        break;
    case FP_IS_ENVIRONMENT:
        /* What the operator gives a sandbox as it is made is part of setting it up. */
        if (!fp_caller_is_administrator(court->call->caller) ||
            fp_arg_string(court->call, "sandbox"))
            weigh_environment(court, value);
        break;
    case FP_IS_READ_PATH:
    case FP_IS_WRITTEN_PATH:
        weigh_path(court, arg);
        break;
    default:
        break;
    }
}

/* An interactive shell, a process's input, and any such tool that says nothing of what it runs. */
static void weigh_what_runs(const hearing *court)
{
    const fp_call *call = court->call;
    bool has_argv = fp_arg_meaning(call, FP_IS_ARGV);
    const json_t *code = fp_arg_meaning(call, FP_IS_CODE);
    bool runs = call->tool->family == FP_FAMILY_COMMANDS;
    if ((code && !json_is_false(code)) ||
        (runs && !has_argv && !fp_arg_meaning(call, FP_IS_SCRIPT)))
        weigh_unseen(court, "what this will run");
    if (runs && !has_argv && *court->judge.policy->programs)
        weigh(court->ruling, FP_VERDICT_ASK,
              g_strdup("the policy lists programs, and only `run` can be held to that list"), NULL);
}

static bool is_covered(const fp_tool *tool, char **names)
{
    const char *const *listed = (const char *const *)names;
    if (g_strv_contains(listed, fp_family_name(tool->family)))
        return true;
    g_autofree char *own = tool->custom ? g_strconcat(FP_CUSTOM_TOOL_LEAD, tool->name, NULL) : NULL;
    return own && (g_strv_contains(listed, own) ||
                   (!tool->custom->is_shipped &&
                    g_strv_contains(listed, fp_family_name(FP_FAMILY_CUSTOM))));
}

fp_verdict fp_rule_on_tool(const fp_policy *policy, fp_role role, const fp_tool *tool)
{
    bool is_declared = tool->family != FP_FAMILY_NONE;
    if (role == FP_OPERATOR && (is_declared ? tool->family >= FP_FAMILY_JOBS : tool->role == role))
        return FP_VERDICT_ALLOW;
    if (role == FP_AGENT && tool->effect == FP_CHANGES_HOST && !tool->propose &&
        tool->family != FP_FAMILY_NETWORK)
        return FP_VERDICT_DENY;
    if (!is_declared)
        return role == FP_OPERATOR && policy == fp_policy_default() ? FP_VERDICT_ALLOW
                                                                    : FP_VERDICT_DENY;
    if (is_covered(tool, policy->denied_tools))
        return FP_VERDICT_DENY;
    bool is_asked = is_covered(tool, policy->asked_tools);
    fp_verdict named = fp_policy_tool_verdict(policy, tool->name);
    return MAX(named, is_asked ? FP_VERDICT_ASK : FP_VERDICT_ALLOW);
}

static bool names_paths(const fp_tool *tool)
{
    return fp_tool_arg_meaning(tool, FP_IS_READ_PATH) ||
           fp_tool_arg_meaning(tool, FP_IS_WRITTEN_PATH);
}

static void weigh_tool(const hearing *court)
{
    const fp_tool *tool = court->call->tool;
    fp_verdict verdict =
        fp_rule_on_tool(court->judge.policy, fp_caller_judged_as(court->call->caller, tool), tool);
    if (verdict == FP_VERDICT_DENY)
        weigh(court->ruling, verdict,
              tool->family ? g_strdup_printf("%s is switched off", tool->name)
                           : g_strdup_printf("%s declares no family", tool->name),
              NULL);
    /* Asking about each path instead makes for a narrower "always". */
    if (verdict != FP_VERDICT_ASK ||
        (names_paths(tool) && fp_policy_tool_verdict(court->judge.policy, tool->name) == verdict))
        return;
    weigh(court->ruling, verdict, g_strdup_printf("each call of %s is asked about", tool->name),
          NULL);
}

static bool is_readonly(const fp_policy *policy)
{
    return g_str_equal(policy->preset, "readonly");
}

/* Only a mount keeps a command from writing, and a sandbox that was given may have none. */
static void weigh_mounts(const hearing *court, const fp_settings *settings)
{
    bool runs =
        court->call->tool->family == FP_FAMILY_COMMANDS || fp_arg_meaning(court->call, FP_IS_ARGV);
    if (settings && runs && is_readonly(court->judge.policy) && !is_readonly(settings->policy))
        weigh(court->ruling, FP_VERDICT_DENY,
              g_strdup("it is readonly, and a command could write to this sandbox's project; use "
                       "a sandbox that was made under it"),
              NULL);
}

static void hear(fp_ruling *ruling, const fp_policy *policy, const fp_call *call,
                 const fp_target *target, bool heeds_approvals)
{
    const fp_settings *settings = target->settings;
    const fp_tool *tool = call->tool;
    /* Where the provider isolates, the default has nothing to say of commands and paths. */
    if (policy == fp_policy_default() && !target->account &&
        fp_rule_on_tool(policy, fp_caller_judged_as(call->caller, tool), tool) == FP_VERDICT_ALLOW)
        return;
    g_autofree char *realm = fp_target_realm(target, call->caller);
    const char *root = settings ? fp_settings_root(settings) : target->project.path;
    hearing court = {
        ruling,
        call,
        { .policy = policy,
          .isolates = !target->account,
          .project = root ? root : FP_EMPTY_WORKSPACE,
          .cwd = target->shell_folder ? target->shell_folder : fp_target_folder(target, call),
          .home = settings ? settings->home : g_environ_getenv(call->caller->environment, "HOME"),
          .is_approved = heeds_approvals ? fp_standing_allows : NULL,
          .data = &(fp_standing_place){ realm, target->account } }
    };
    weigh_tool(&court);
    weigh_mounts(&court, settings);
    weigh_what_runs(&court);
    const fp_arg *arg;
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)); i++)
        weigh_argument(&court, arg, json_object_get(call->args, arg->name));
}

void fp_rule_on_call(fp_ruling *ruling, const fp_policy *policy, const fp_call *call,
                     const fp_target *target)
{
    size_t earlier = json_array_size(ruling->rules);
    hear(ruling, policy, call, target, true);
    for (size_t i = earlier; target->account && i < json_array_size(ruling->rules); i++) {
        g_autofree char *rule = fp_standing_on_account(
            target->account, json_string_value(json_array_get(ruling->rules, i)));
        json_array_set_new(ruling->rules, i, fp_json_bytes(rule));
    }
}

char *fp_objection_to_call(const fp_policy *policy, const fp_call *call, const fp_target *target)
{
    g_auto(fp_ruling) ruling = { 0 };
    hear(&ruling, policy, call, target, false);
    if (ruling.verdict == FP_VERDICT_ALLOW)
        return NULL;
    GString *why = g_string_new(ruling.why);
    /* They speak of a policy file that nobody wrote. */
    g_string_replace(why, "tools.ask covers it", "no rule matches", 0);
    g_string_replace(why, " on line 1", "", 0);
    return g_string_free(why, FALSE);
}
