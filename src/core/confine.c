#include "core/confine.h"

#include "base/path.h"
#include "base/units.h"
#include "core/args.h"
#include "core/caps.h"
#include "core/scope.h"
#include "images/store.h"

static int hold_down(double *limit, double ceiling, fp_limit which, fp_error *err)
{
    if (*limit == 0)
        *limit = ceiling;
    if (ceiling == 0 || *limit <= ceiling)
        return 0;
    g_autofree char *most = which == FP_LIMIT_MEMORY || which == FP_LIMIT_DISK
                                ? g_strdup(fp_format_size((int64_t)ceiling).text)
                                : g_strdup_printf("%.15g", ceiling);
    return fp_fail(err, FP_DENIED, "%s may be %s at most under this policy; ask for less",
                   fp_limit_name(which), most);
}

static int hold_count_down(int64_t *limit, int64_t ceiling, fp_limit which, fp_error *err)
{
    double amount = (double)*limit;
    int status = hold_down(&amount, (double)ceiling, which, err);
    *limit = (int64_t)amount;
    return status;
}

static int hold_limits_down(fp_limits *has, const fp_limits *most, fp_error *err)
{
    bool failed =
        hold_down(&has->timeout_s, most->timeout_s, FP_LIMIT_TIMEOUT, err) < 0 ||
        hold_down(&has->idle_timeout_s, most->idle_timeout_s, FP_LIMIT_IDLE_TIMEOUT, err) < 0 ||
        hold_down(&has->cpu_time_s, most->cpu_time_s, FP_LIMIT_CPU_TIME, err) < 0 ||
        hold_down(&has->cpus, most->cpus, FP_LIMIT_CPUS, err) < 0 ||
        hold_count_down(&has->memory, most->memory, FP_LIMIT_MEMORY, err) < 0 ||
        hold_count_down(&has->pids, most->pids, FP_LIMIT_PIDS, err) < 0 ||
        hold_count_down(&has->open_files, most->open_files, FP_LIMIT_OPEN_FILES, err) < 0 ||
        hold_count_down(&has->disk, most->disk, FP_LIMIT_DISK, err) < 0;
    return failed ? -1 : 0;
}

/* Where the policy is silent, the defaults that protect the host are an agent's ceilings. */
static fp_limits ceilings_for(const fp_call *call)
{
    fp_limits most = call->policy->limits;
    const fp_limits *usual =
        fp_caller_is_administrator(call->caller) ? &most : fp_limits_defaults();
    most.memory = most.memory ? most.memory : usual->memory;
    most.pids = most.pids ? most.pids : usual->pids;
    most.disk = most.disk ? most.disk : usual->disk;
    if (call->tenant) {
        most.memory = (int64_t)fp_tighter((double)most.memory, (double)call->tenant->quotas.memory);
        most.disk = (int64_t)fp_tighter((double)most.disk, (double)call->tenant->quotas.disk);
    }
    return most;
}

static bool gives_something(const json_t *value)
{
    bool is_container = json_is_array(value) || json_is_object(value);
    return is_container ? json_array_size(value) + json_object_size(value) > 0
                        : value && !json_is_false(value);
}

/* By the declarations, so that an option that is added later counts too. */
static bool widens(const fp_call *call)
{
    const char *name;
    json_t *value;
    json_object_foreach (call->args, name, value) {
        const fp_arg *arg = fp_tool_arg(call->tool, name);
        /* One that the tool does not declare was put there by forkpen. */
        bool is_right = arg && (arg->means == FP_IS_ENVIRONMENT ||
                                (arg->role == FP_OPERATOR && arg->means == FP_IS_PLAIN));
        if (is_right && gives_something(value))
            return true;
    }
    return false;
}

static bool has_private_image(const fp_settings *settings)
{
    return settings->image.reference && !(settings->image.held && settings->image.held->is_shared);
}

/* Last, so that no `!` among the caller's own patterns undoes one. */
static void add_hidden(fp_settings *settings, const fp_policy *policy)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)settings->hide);
    g_strv_builder_addv(all, (const char **)policy->paths.hide);
    g_strfreev(settings->hide);
    settings->hide = g_strv_builder_end(all);
}

/* In a pattern the first slash is the project's top, so a host's path would match nothing. */
static int refuse_host_paths(char **patterns, const char *root, fp_error *err)
{
    for (; root && *patterns; patterns++) {
        if (!fp_path_within(*patterns, root))
            continue;
        const char *inside = *patterns + strlen(root);
        g_autofree char *nested = g_strconcat(root, root, NULL); /* such as /app/app */
        if (!g_file_test(nested, G_FILE_TEST_EXISTS))
            return fp_fail(err, FP_INVALID_ARGS,
                           "the policy's paths start at the project, so '%.200s' would match "
                           "nothing; write '%.200s'",
                           *patterns, *inside && inside[1] ? inside : "**");
    }
    return 0;
}

/* The pattern with its leading folders' links followed; NULL if that changes nothing in `root`. */
static char *past_links(const char *pattern, const char *root)
{
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?[\\"));
    if (!slash || *pattern == '!')
        return NULL;
    g_autofree char *folder = g_strdup_printf("%s/%.*s", root, (int)(slash - pattern), pattern);
    g_autofree char *named = g_canonicalize_filename(folder, NULL), *real = realpath(folder, NULL);
    if (!real || g_str_equal(real, named) || !fp_path_within(real, root))
        return NULL;
    return g_strconcat(real + strlen(root), slash, NULL);
}

/* Patterns match the names that files really have, so one that leads through a link guards none. */
static int refuse_links(char **patterns, const char *root, fp_error *err)
{
    for (char **each = patterns; root && *each; each++) {
        g_autofree char *real = past_links(*each, root);
        if (real && !g_strv_contains((const char **)patterns, real) &&
            !g_strv_contains((const char **)patterns, real + 1))
            return fp_fail(err, FP_INVALID_ARGS,
                           "the policy's '%.200s' leads through a link, so it would match nothing; "
                           "add '%.200s'",
                           *each, real);
    }
    return 0;
}

static int check_patterns(char **patterns, const char *root, fp_error *err)
{
    return refuse_host_paths(patterns, root, err) < 0 ? -1 : refuse_links(patterns, root, err);
}

int fp_confine(const fp_call *call, fp_settings *settings, fp_error *err)
{
    const fp_caller *caller = call->caller;
    if (!call->policy) /* forkpen's own trial run, which is no call */
        return 0;
    if (caller->scope && caller->scope->lineage)
        return fp_fail(err, FP_DENIED, "this token is for one sandbox; use or fork that");
    if (caller->role == FP_AGENT && caller->scope &&
        (caller->scope->is_inside || fp_scope_grant(caller->scope)))
        return fp_fail(err, FP_DENIED,
                       "this caller has one sandbox, and can make no other; use that");
    if (check_patterns(call->policy->paths.hide, settings->project.path, err) < 0 ||
        check_patterns(call->policy->paths.read_only, settings->project.path, err) < 0)
        return -1;
    settings->policy = fp_policy_ref(call->policy);
    g_free(settings->realm);
    settings->realm = fp_caller_realm(caller, &settings->project);
    settings->on_trial = call->on_trial;
    settings->offline |= call->on_trial;
    settings->widened =
        caller->role == FP_OPERATOR && (widens(call) || has_private_image(settings));
    if (*call->policy->paths.hide)
        add_hidden(settings, call->policy);
    fp_limits most = ceilings_for(call);
    return hold_limits_down(&settings->limits, &most, err);
}

double fp_confined_ttl(const fp_call *call)
{
    if (call->on_trial) /* It lasts as long as its request. */
        return 0;
    double ttl_s =
        fp_tighter(fp_arg_number(call, "ttl_s", 0), call->policy ? call->policy->ttl_s : 0);
    return fp_tighter(ttl_s, call->caller_policy ? call->caller_policy->ttl_s : 0);
}
