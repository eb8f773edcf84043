#include "core/scope.h"

#include "core/router.h"
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/state.h"
#include "core/visitors.h"

static const char *variable(const fp_caller *caller, const char *name)
{
    const char *value = g_environ_getenv(caller->environment, name);
    return value && *value ? value : NULL;
}

static char *place_of_default(const fp_caller *caller, const char *name)
{
    const char *config = variable(caller, "XDG_CONFIG_HOME"), *home = variable(caller, "HOME");
    if (variable(caller, "FORKPEN_HOME"))
        return g_strconcat(fp_state.path, "/", name, NULL);
    if (config && *config == '/')
        return g_strconcat(config, "/forkpen/", name, NULL);
    return home && *home == '/' ? g_strconcat(home, "/.config/forkpen/", name, NULL) : NULL;
}

static char *find_default(const fp_caller *caller, const char *name)
{
    struct stat st;
    g_autofree char *path = place_of_default(caller, name);
    /* One that may be there and cannot be read has to fail, and not pass for no policy. */
    bool absent = !path || (lstat(path, &st) < 0 && (errno == ENOENT || errno == ENOTDIR));
    return absent ? NULL : g_steal_pointer(&path);
}

char *fp_operator_policy_file(const fp_caller *caller)
{
    char *path = find_default(caller, "policy.yaml");
    return path ? path : find_default(caller, "policy.yml");
}

const fp_policy *fp_operator_policy(const fp_caller *caller, const char *file, const char *project,
                                    fp_error *err)
{
    g_autofree char *path =
        file ? fp_caller_path(caller, file, err) : fp_operator_policy_file(caller);
    if (!path)
        return file ? NULL : fp_policy_default();
    g_autofree char *real = file || !project ? NULL : realpath(path, NULL);
    if (!real || !(fp_path_within(real, project) || fp_path_within(path, project)))
        return fp_policy_load(path, err);
    fp_error_set(err, FP_DENIED,
                 "the default policy, %s, lies in the project; move it, or name it with --policy",
                 real);
    return NULL;
}

static fp_project project_around(const fp_caller *caller)
{
    fp_error ignored;
    fp_project project = { 0 };
    if (caller->cwd)
        fp_project_find(caller->cwd, variable(caller, "HOME"), &project, &ignored);
    return project;
}

char *fp_caller_realm(const fp_caller *caller, const fp_project *project)
{
    if (!fp_caller_is_administrator(caller))
        return g_strdup(caller->scope ? caller->scope->realm : "");
    if (project->path)
        return g_strdup(project->path);
    g_auto(fp_project) here = project_around(caller);
    return g_strdup(here.path ? here.path : "");
}

static int give_sandbox(fp_scope *scope, const char *name, fp_error *err)
{
    fp_id id;
    const fp_router *cluster = fp_router_get();
    g_autoptr(fp_settings) given = name ? fp_sandbox_settings(name, &id, err) : NULL;
    if (name && !given && cluster)
        given = cluster->find_elsewhere(name, &id, err);
    if (!given)
        return name ? -1 : 0;
    scope->sandbox = g_strdup(id.text);
    scope->given = fp_settings_ref(given);
    scope->sandbox_settings = fp_settings_encode_original(given);
    scope->lineage = g_strdup(given->owner.lineage);
    return 0;
}

int fp_scope_open(fp_scope *scope, const fp_caller *giver, const fp_scope_request *request,
                  fp_error *err)
{
    *scope = (fp_scope){ .project = project_around(giver) };
    scope->realm = g_strdup(scope->project.path ? scope->project.path : "");
    scope->policy = fp_operator_policy(giver, request->policy_file, scope->project.path, err);
    if (request->empty)
        fp_project_clear(&scope->project);
    return scope->policy ? give_sandbox(scope, request->sandbox, err) : -1;
}

char *fp_tenant_realm(const char *tenant)
{
    return tenant ? g_strconcat("@", tenant, NULL) : NULL;
}

int fp_scope_open_for_tenant(fp_scope *scope, const char *tenant, const char *only, fp_error *err)
{
    g_auto(fp_tenant) found = { 0 };
    *scope = (fp_scope){ .realm = fp_tenant_realm(tenant) };
    if (fp_tenant_find(tenant, &found, err) < 0)
        return -1;
    scope->policy = g_steal_pointer(&found.policy);
    return give_sandbox(scope, only, err);
}

int fp_scope_open_inside(fp_scope *scope, const fp_id *sandbox, fp_settings *settings,
                         fp_error *err)
{
    const char *tenant = settings->owner.tenant;
    if (settings->on_trial)
        return fp_fail(err, FP_DENIED, "no tool is called from a review or an installation");
    if (!tenant)
        *scope = (fp_scope){ .realm = g_strdup(settings->realm) };
    else if (fp_scope_open_for_tenant(scope, tenant, NULL, err) < 0)
        return -1;
    scope->is_inside = true;
    scope->sandbox = g_strdup(sandbox->text);
    scope->given = fp_settings_ref(settings);
    return tenant || (scope->policy = fp_visitors_policy(sandbox, settings->policy, err)) ? 0 : -1;
}

/* The shell is not, because it may be the very thing that waits for the call. */
bool fp_scope_offers(const fp_scope *scope, const fp_tool *tool)
{
    static const char *const describing[] = { "manifest", "sandbox_info", "sandbox_log", NULL };
    return !scope || !scope->is_inside || g_strv_contains(describing, tool->name) ||
           ((fp_family_binds_operator(tool->family) || tool->family == FP_FAMILY_JOBS) &&
            !g_str_equal(tool->name, "shell"));
}

const fp_grant *fp_scope_grant(const fp_scope *scope)
{
    const fp_grant *grant = scope && scope->given ? &scope->given->skill.grant : NULL;
    return grant && fp_grant_limits(grant) ? grant : NULL;
}

void fp_scope_clear(fp_scope *scope)
{
    g_free(scope->realm);
    fp_project_clear(&scope->project);
    fp_policy_cleanup(&scope->policy);
    g_free(scope->sandbox);
    g_clear_pointer(&scope->given, fp_settings_unref);
    g_free(scope->sandbox_settings);
    g_free(scope->lineage);
}

static bool has_all(GStrv held, GStrv wanted)
{
    /* In order and at the end, because a later pattern with `!` can undo an earlier one. */
    guint have = g_strv_length(held), want = g_strv_length(wanted);
    return have >= want &&
           g_strv_equal((const char *const *)held + have - want, (const char *const *)wanted);
}

static bool entries_equal(const GArray *left, const GArray *right)
{
    for (guint i = 0; left->len == right->len && i < left->len; i++)
        if (!g_str_equal(g_array_index(left, fp_policy_entry, i).text,
                         g_array_index(right, fp_policy_entry, i).text))
            return false;
    return left->len == right->len;
}

static bool network_is_within(const fp_policy *own, const fp_policy *ceiling)
{
    if (own->network.allow->len == 0 && !own->network.asks_unlisted)
        return true;
    return entries_equal(own->network.allow, ceiling->network.allow) &&
           entries_equal(own->network.deny, ceiling->network.deny) &&
           own->network.asks_unlisted <= ceiling->network.asks_unlisted;
}

static bool under(double limit, double ceiling)
{
    return ceiling == 0 || (limit > 0 && limit <= ceiling);
}

/* Only what is fixed when a sandbox is made. The rest of a policy is applied to each call. */
static bool is_within(const fp_settings *settings, const fp_policy *ceiling)
{
    const fp_limits *has = &settings->limits, *most = &ceiling->limits;
    return !settings->widened && has_all(settings->hide, ceiling->paths.hide) &&
           has_all(settings->policy->paths.read_only, ceiling->paths.read_only) &&
           /* A tenant's ceiling is applied to each connection. */
           (settings->owner.tenant || network_is_within(settings->policy, ceiling)) &&
           under(has->cpu_time_s, most->cpu_time_s) && under(has->cpus, most->cpus) &&
           under((double)has->memory, (double)most->memory) &&
           under((double)has->pids, (double)most->pids) &&
           under((double)has->open_files, (double)most->open_files) &&
           under((double)has->disk, (double)most->disk);
}

/* Forks and snapshots of the sandbox that was given have the very same settings. */
static bool is_like_the_given(const fp_scope *scope, const fp_settings *settings)
{
    if (settings == scope->given)
        return true;
    g_autofree char *stored = scope->sandbox ? fp_settings_encode_original(settings) : NULL;
    return stored && g_str_equal(stored, scope->sandbox_settings);
}

bool fp_caller_owns(const fp_caller *caller, const char *tenant, const char *user)
{
    return fp_caller_is_administrator(caller) ||
           (g_strcmp0(caller->tenant, tenant) == 0 &&
            (!caller->user || g_strcmp0(caller->user, user) == 0));
}

bool fp_caller_reaches(const fp_caller *caller, const fp_settings *settings)
{
    const fp_scope *scope = caller->scope;
    const char *project = settings->project.path;
    if (settings->on_trial || !fp_caller_owns(caller, settings->owner.tenant, settings->owner.user))
        return false;
    if (caller->role == FP_OPERATOR)
        return true;
    if (!scope)
        return false;
    if (scope->is_inside) {
        g_autofree char *own = fp_settings_encode_original(scope->given);
        g_autofree char *other = fp_settings_encode_original(settings);
        return g_str_equal(own, other); /* core/target.c tells it from its forks */
    }
    if (fp_scope_grant(scope) && !scope->lineage)
        return is_like_the_given(scope, settings);
    if (scope->lineage)
        return g_strcmp0(scope->lineage, settings->owner.lineage) == 0;
    return (g_str_equal(settings->realm, scope->realm) &&
            (!project || g_strcmp0(project, scope->project.path) == 0) &&
            is_within(settings, scope->policy)) ||
           is_like_the_given(scope, settings);
}

int fp_fail_out_of_scope(const char *argument, const char *name, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "%s: there is no '%.80s' within your scope", argument, name);
}

static bool admits(const fp_settings *settings, const void *caller)
{
    return fp_caller_reaches(caller, settings);
}

void fp_caller_narrow(const fp_caller *caller, fp_sandbox_filter *filter)
{
    filter->admits = fp_caller_is_administrator(caller) ? NULL : admits;
    filter->context = caller;
    filter->tenant = caller->tenant;
}
