#include "core/target.h"

#include "base/path.h"
#include "core/args.h"
#include "core/scope.h"
#include "core/tenancy.h"
#include "providers/admission.h"
#include "sandbox/shell_state.h"

void fp_target_clear(fp_target *target)
{
    g_clear_pointer(&target->settings, fp_settings_unref);
    fp_policy_cleanup(&target->policy);
    fp_project_clear(&target->project);
    g_free(target->account);
    g_free(target->start);
    g_free(target->shell_folder);
}

char *fp_target_realm(const fp_target *target, const fp_caller *caller)
{
    return target->settings ? g_strdup(target->settings->realm)
                            : fp_caller_realm(caller, &target->project);
}

/* A command that names no sandbox gets an empty one unless it says otherwise. */
static bool wants_scope_project(const fp_call *call)
{
    const json_t *empty = json_object_get(call->args, "empty");
    return empty ? json_is_false(empty) : call->tool && !fp_tool_arg(call->tool, "sandbox");
}

int fp_call_project(const fp_call *call, fp_project *project, char **start, fp_error *err)
{
    const fp_caller *caller = call->caller;
    const char *given = fp_arg_string(call, "project");
    if (given && fp_arg_boolean(call, "empty"))
        return fp_fail(err, FP_INVALID_ARGS, "give either project or empty");
    if (given)
        return (*start = fp_caller_real_path(caller, given, err))
                   ? fp_project_find(*start, g_environ_getenv(caller->environment, "HOME"), project,
                                     err)
                   : -1;
    if (caller->scope && wants_scope_project(call))
        *project = (fp_project){ g_strdup(caller->scope->project.path),
                                 g_strdup(caller->scope->project.git_dir) };
    *start = g_strdup(project->path ? project->path : FP_EMPTY_WORKSPACE);
    return 0;
}

static int follow(fp_target *target, fp_call *call, const fp_arg *arg, fp_error *err)
{
    fp_id id = { "" };
    const char *text = fp_arg_string(call, arg->name);
    bool is_owned = arg->find_owner != NULL;
    bool is_known = !is_owned || arg->find_owner(call, text, &id, err) == 0;
    const fp_scope *scope = call->caller->scope;
    const char *only = scope && scope->is_inside ? scope->sandbox : NULL;
    if (is_owned && is_known && !*id.text && !only)
        return 0;
    g_autofree char *key =
        is_owned ? g_strdup(id.text) : fp_sandbox_key(call->caller->tenant, text);
    g_autoptr(fp_settings) settings = is_known ? fp_sandbox_settings(key, &id, err) : NULL;
    if (!settings && (fp_caller_is_administrator(call->caller) || err->code == FP_UNAVAILABLE))
        return -1;
    if (!settings || (only && !g_str_equal(only, id.text)) ||
        !fp_caller_reaches(call->caller, settings))
        return fp_fail_out_of_scope(arg->name, text, err);
    /* From here on a name cannot come to mean another sandbox. */
    if (!is_owned)
        json_object_set_new(call->args, arg->name, json_string(id.text));
    if (!target->settings || is_owned) {
        g_clear_pointer(&target->settings, fp_settings_unref);
        target->settings = g_steal_pointer(&settings);
        target->sandbox = id;
    }
    return 0;
}

static int follow_all(fp_target *target, fp_call *call, fp_error *err)
{
    const fp_arg *lists[] = { call->tool->args, call->tool->shared_args };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const fp_arg *arg = lists[i]; arg && arg->name; arg++)
            if ((arg->find_owner || g_str_equal(arg->name, "sandbox")) &&
                fp_arg_string(call, arg->name) && follow(target, call, arg, err) < 0)
                return -1;
    return 0;
}

static int choose_policy(fp_target *target, const fp_call *call, fp_error *err)
{
    const fp_caller *caller = call->caller;
    const char *file = json_string_value(fp_arg_meaning(call, FP_IS_POLICY));
    const fp_policy *own = caller->scope && !file ? caller->scope->policy : NULL;
    g_autofree char *default_file = own || file ? NULL : fp_operator_policy_file(caller);
    if (!file && !default_file && (!own || own == fp_policy_default())) {
        target->policy = fp_policy_default();
        return 0;
    }
    if (!target->start && fp_call_project(call, &target->project, &target->start, err) < 0)
        return -1;
    target->policy =
        own ? fp_policy_ref(own) : fp_operator_policy(caller, file, target->project.path, err);
    return target->policy ? 0 : -1;
}

/* The policy names the project and the home folder as a native sandbox has them. */
static char *shell_folder_of(const fp_target *target)
{
    static const char project[] = FP_ANY_SITE "/project", home[] = FP_ANY_SITE "/home";
    g_autofree char *folder = fp_shell_state_folder(&target->sandbox);
    if (folder && fp_path_within(folder, project))
        return g_strconcat(fp_settings_root(target->settings), folder + strlen(project), NULL);
    if (folder && fp_path_within(folder, home))
        return g_strconcat(target->settings->home, folder + strlen(home), NULL);
    return g_steal_pointer(&folder);
}

static int find_provider(fp_target *target, const fp_call *call, fp_error *err)
{
    g_auto(fp_provider_choice) choice = { 0 };
    if (call->tool->family != FP_FAMILY_COMMANDS || !fp_tool_arg(call->tool, "provider"))
        return 0;
    if (fp_provider_choose(call->caller->tenant, fp_arg_string(call, "provider"),
                           call->caller->environment, &choice, err) < 0)
        return -1;
    target->account = fp_provider_account(&choice);
    return target->account ? fp_call_project(call, &target->project, &target->start, err) : 0;
}

static void find_shell(fp_target *target, const fp_call *call)
{
    const fp_scope *scope = call->caller->scope;
    bool is_judged = target->account || target->policy != fp_policy_default() ||
                     (scope && scope->policy != fp_policy_default()) ||
                     fp_grant_limits(&target->settings->skill.grant);
    if (is_judged && fp_arg_meaning(call, FP_IS_SCRIPT))
        target->shell_folder = shell_folder_of(target);
}

int fp_target_find(fp_target *target, fp_call *call, fp_error *err)
{
    const fp_tool *tool = call->tool;
    if (follow_all(target, call, err) < 0)
        return -1;
    if (target->settings && fp_arg_meaning(call, FP_IS_POLICY))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a sandbox keeps the policy that it was made with; leave out policy");
    if (target->settings) {
        target->policy = fp_policy_ref(target->settings->policy);
        target->account = fp_provider_account_of(target->settings);
        find_shell(target, call);
        return 0;
    }
    bool is_agent = fp_caller_judged_as(call->caller, tool) == FP_AGENT;
    bool stands_alone = fp_tool_arg_meaning(tool, FP_IS_POLICY);
    if (is_agent && !stands_alone && !tool->keeps_to_scope)
        return fp_fail(err, FP_MISSING_ARGS, "%s needs the argument 'sandbox'", tool->name);
    if (find_provider(target, call, err) < 0)
        return -1;
    bool is_judged = fp_family_binds_operator(tool->family);
    return is_agent || stands_alone || is_judged ? choose_policy(target, call, err) : 0;
}

const char *fp_target_folder(const fp_target *target, const fp_call *call)
{
    const fp_caller *caller = call->caller;
    const char *given = json_string_value(fp_arg_meaning(call, FP_IS_FOLDER));
    if (given || !(fp_arg_meaning(call, FP_IS_ARGV) || fp_arg_meaning(call, FP_IS_SCRIPT)))
        return given;
    if (!target->settings)
        return target->start;
    const char *root = target->settings->project.path;
    bool stands_inside =
        caller->is_watching && caller->cwd && root && fp_path_within(caller->cwd, root);
    return stands_inside ? caller->cwd : NULL;
}

void fp_call_enter(fp_call *call, const fp_id *sandbox, const fp_settings *settings)
{
    call->sandbox = *sandbox;
    call->isolation = settings ? fp_provider_of(settings)->name : NULL;
    g_autoptr(json_t) values = settings ? fp_settings_added_values(settings) : NULL;
    for (size_t i = 0; i < json_array_size(values); i++)
        fp_call_add_secret(call, json_string_value(json_array_get(values, i)));
}
