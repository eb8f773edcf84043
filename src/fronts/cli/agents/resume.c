#include "fronts/cli/agents/resume.h"

#include "core/dispatch.h"
#include "fronts/cli/options.h"
#include "fronts/cli/supplies/skill.h"
#include "live/lifecycle.h"
#include "skills/skill.h"

#define OPTIONS_LABEL "forkpen.options"

enum {
    LONGEST_FOLDER_NAME = 32
};

static char *short_hash(const char *text, size_t length)
{
    char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    hash[length] = '\0';
    return hash;
}

/* Two projects may have folders of the same name. */
static char *default_name(const fp_scope *scope, bool is_empty, const fp_skill *skill)
{
    g_autofree char *hash = short_hash(scope->realm, 6);
    g_autofree char *folder = skill ? g_strconcat("skill-", skill->name, NULL)
                                    : g_path_get_basename(*scope->realm ? scope->realm : "none");
    g_strcanon(folder, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._", '-');
    return g_strdup_printf("mcp-%.*s-%s", LONGEST_FOLDER_NAME,
                           is_empty && !skill ? "empty" : folder, hash);
}

static int load_skill(const fp_invocation *cli, fp_skill **skill, fp_error *err)
{
    const char *file = json_string_value(json_object_get(cli->args, "skill"));
    g_autofree char *path = file ? fp_caller_path(&cli->caller, file, err) : NULL;
    return file && !(path && (*skill = fp_skill_load(path, err))) ? -1 : 0;
}

/* Those that the policy does not cover. Variables count by name, as their values are secret. */
static json_t *chosen_options(const fp_invocation *cli)
{
    const char *name;
    json_t *options = json_deep_copy(cli->args), *value;
    json_object_foreach (json_object_get(options, "env"), name, value)
        json_string_set(value, "");
    g_autoptr(fp_skill) skill = NULL;
    if (load_skill(cli, &skill, &(fp_error){ 0 }) == 0 &&
        skill) /* It may have been narrowed since. */
        json_object_set_new(options, "skill", json_string(skill->text));
    json_object_del(options, "name");
    json_object_del(options, "policy");
    json_object_del(options, "project");
    return options;
}

static char *fingerprint(json_t *options, const fp_scope *scope)
{
    g_autofree char *text = fp_json_text(options, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *all = g_strconcat(scope->policy->hash, text, NULL);
    return short_hash(all, 32);
}

static bool has_variables(const fp_settings *settings, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value)
        if (g_strcmp0(g_environ_getenv(settings->environment, name), json_string_value(value)))
            return false;
    return true;
}

/* A sandbox keeps the options that it was made with, and must not give more than is asked now. */
static int check_resumable(const fp_invocation *cli, const fp_scope *scope, const fp_sandbox *found,
                           fp_error *err)
{
    g_autoptr(json_t) options = chosen_options(cli);
    g_autofree char *wanted = fingerprint(options, scope);
    fp_caller agent = cli->caller;
    agent.role = FP_AGENT;
    agent.scope = scope;
    if (g_strcmp0(found->settings->project.path, scope->project.path) != 0)
        return fp_fail(err, FP_CONFLICT, "%s is not over this project; choose another --name",
                       found->name);
    if (g_str_equal(fp_cli_text(found->labels, OPTIONS_LABEL), wanted)
            ? has_variables(found->settings, json_object_get(cli->args, "env"))
            : json_object_size(options) == 0 && fp_caller_reaches(&agent, found->settings))
        return 0;
    return fp_fail(
        err, FP_CONFLICT,
        "%s was made with other options, or another policy or skill; choose another --name, "
        "`forkpen rm` it, or take it as it is with --sandbox",
        found->name);
}

static int create(fp_invocation *cli, const fp_scope *scope, const char *name, fp_error *err)
{
    g_autoptr(json_t) options = chosen_options(cli);
    g_autofree char *label = fingerprint(options, scope);
    g_autoptr(json_t) args = json_deep_copy(cli->args);
    g_autoptr(json_t) added =
        json_pack("{so s{ss}}", "name", fp_json_bytes(name), "labels", OPTIONS_LABEL, label);
    json_object_update_recursive(args, added);
    g_autoptr(json_t) envelope = fp_dispatch(&cli->caller, "sandbox_create", args);
    const json_t *error = json_object_get(envelope, "error");
    fp_cli_warn_of_skill(cli, json_object_get(envelope, "result"));
    return error ? fp_fail(err, fp_code_named(fp_cli_text(error, "code")), "%s",
                           fp_cli_text(error, "message"))
                 : 0;
}

/* Its maker takes the name first, and holds the sandbox until there is a record to find. */
static fp_sandbox *await_rivals(const char *name, fp_error *err)
{
    fp_sandbox *held = fp_sandbox_hold(name, err);
    if (!held)
        return NULL;
    fp_sandbox_free(held);
    return fp_sandbox_await(name, 0, err);
}

static char *resume_or_create(fp_invocation *cli, const fp_scope_request *request, fp_error *err)
{
    g_auto(fp_scope) scope = { 0 };
    g_autoptr(fp_skill) skill = NULL;
    if (fp_scope_open(&scope, &cli->caller, request, err) < 0 || load_skill(cli, &skill, err) < 0)
        return NULL;
    const char *chosen = json_string_value(json_object_get(cli->args, "name"));
    g_autofree char *name = chosen ? g_strdup(chosen) : default_name(&scope, request->empty, skill);
    g_autoptr(fp_sandbox) found = fp_sandbox_find(name, err);
    if (!found && create(cli, &scope, name, err) == 0)
        return g_steal_pointer(&name);
    /* Clients start several servers at once. */
    if (!found && err->code == FP_ALREADY_EXISTS)
        found = await_rivals(name, err);
    return found && check_resumable(cli, &scope, found, err) == 0 ? g_strdup(found->id.text) : NULL;
}

int fp_cli_open_agents_scope(fp_invocation *cli, fp_scope *scope)
{
    fp_error err;
    fp_scope_request request = { fp_cli_option(cli, "--empty"), fp_cli_option(cli, "--policy") };
    const char *given = fp_cli_option(cli, "--sandbox");
    if (given && json_object_size(cli->args) > (request.policy_file ? 1 : 0))
        return fp_cli_misuse(cli, "--sandbox takes a sandbox as it is; leave out its options");
    if (!given && fp_cli_choose_project(cli) < 0)
        return FP_EXIT_FAILURE;
    g_autofree char *sandbox = given ? g_strdup(given) : resume_or_create(cli, &request, &err);
    request.sandbox = sandbox;
    if (!sandbox || fp_scope_open(scope, &cli->caller, &request, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    return 0;
}
