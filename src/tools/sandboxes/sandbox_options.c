#include "tools/sandboxes/sandbox_options.h"

#include "base/path.h"
#include "core/confine.h"
#include "core/target.h"
#include "providers/admission.h"
#include "sandbox/names.h"
#include "tools/network/network.h"
#include "tools/sandboxes/hidden_paths.h"
#include "tools/supplies/furnish.h"
#include "tools/supplies/image_option.h"

const fp_arg fp_sandbox_options[] = {
    { "name", FP_STRING, "A name for the new sandbox, which is then kept" },
    { "project", FP_STRING,
      "A folder of the host. The sandbox sees the project that holds it, copy-on-write, and starts "
      "there. Without it the sandbox is empty",
      .role = FP_OPERATOR, .means = FP_IS_PROJECT },
    { "empty", FP_BOOLEAN, "Whether to leave out the project that the caller was given" },
    { "frozen", FP_BOOLEAN, "Copy the project once, so that later edits on the host are not seen" },
    { "image", FP_STRING,
      "An OCI image in place of the host's system folders. The administrator may name a registry "
      "reference, or the path of an OCI layout or `docker save` archive; others, an image that "
      "the administrator has shared" },
    { "provider", FP_STRING,
      "Where it runs: native, directory, host, docker, or a name from `provider add`",
      .role = FP_OPERATOR, .for_tenants = true },
    { "provider_options", FP_STRING_MAP, "Options of that provider, over the stored ones",
      .role = FP_OPERATOR },
    { "policy", FP_STRING, "A policy file of the host, read once; by default the operator's own",
      .role = FP_OPERATOR, .means = FP_IS_POLICY },
    { "env", FP_STRING_MAP, "Environment variables to add", .secret = true,
      .means = FP_IS_ENVIRONMENT, .most_entries = 4096, .most_bytes = 1 << 20 },
    { "ro", FP_STRINGS, "Host files or folders to share read-only", .role = FP_OPERATOR },
    { "hide", FP_STRINGS, "More of the project to hide, as paths or .gitignore patterns",
      .most_entries = 4096, .most_bytes = 256 << 10 },
    { "show", FP_STRINGS, "Paths of the project to show though they would be hidden",
      .role = FP_OPERATOR },
    { "account", FP_STRING,
      "Run as a user of this name, whose home is /home/NAME. It gets none of the caller's "
      "variables, toolchains or git identity" },
    { "offline", FP_BOOLEAN, "Let no connection out, whatever the rules allow" },
    FP_ALLOW_NET_ARG,
    { "publish", FP_STRINGS, "Its ports to open on the host's loopback, as [HOST_PORT:]PORT",
      .role = FP_OPERATOR },
    FP_SECRETS_ARG,
    { "labels", FP_STRING_MAP, "Labels to find it by", .most_entries = 1024,
      .most_bytes = 256 << 10 },
    { "user", FP_STRING, "The tenant's user whom it is for", .role = FP_OPERATOR,
      .means = FP_IS_OWNER, .for_tenants = true },
    { "app", FP_STRING, "The application that it belongs to, whose assets and skills it gets" },
    { "ttl_s", FP_DURATION, "Remove it, with its changes, this long after it was made" },
    { "timeout_s", FP_DURATION,
      "Wall time for a command. 120 s for a tool call; none from the command line",
      .means = FP_IS_RUN_TIME },
    { "idle_timeout_s", FP_DURATION, "How long a command may print nothing",
      .means = FP_IS_IDLE_TIME },
    { "cpu_time_s", FP_DURATION, "CPU time of all its processes together" },
    { "memory", FP_SIZE, "Memory in use" },
    { "pids", FP_INTEGER, "Processes and threads at once" },
    { "disk", FP_SIZE, "Disk space for all that it writes" },
    { "cpus", FP_NUMBER, "How many processors' worth of time it may use" },
    { "open_files", FP_INTEGER, "Open files for each process" },
    { "soft_cpus", FP_NUMBER, "A soft limit on the processors in use" },
    { "soft_memory", FP_SIZE, "A soft limit on memory" },
    { "soft_pids", FP_INTEGER, "A soft limit on processes and threads" },
    { "soft_disk", FP_SIZE, "A soft limit on disk space" },
    { "soft_action", FP_STRING,
      "What to do about a soft limit: log, warn (the default), stop or kill",
      .choices = fp_soft_actions },
    { "soft_after_s", FP_DURATION, "Act once it has been over a soft limit for this long" },
    { "soft_violations", FP_INTEGER, "Act once it has gone over a soft limit this many times" },
    { 0 },
};

static int read_shared_paths(const fp_call *call, fp_settings *settings, fp_error *err)
{
    settings->read_only = fp_json_strv(json_object_get(call->args, "ro"));
    for (char **path = settings->read_only; *path; path++) {
        char *real = fp_caller_real_path(call->caller, *path, err);
        if (!real)
            return fp_fail_prefix(err, "--ro");
        g_free(*path);
        *path = real;
        if (!g_file_test(real, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
            return fp_fail(err, FP_INVALID_ARGS, "--ro shares files and folders, and %s is neither",
                           real);
    }
    return 0;
}

/* They are typed like any path, from the folder where commands start. */
static int read_shown_paths(const fp_call *call, fp_settings *settings, const char *folder,
                            fp_error *err)
{
    const char *root = settings->project.path;
    settings->show = fp_json_strv(json_object_get(call->args, "show"));
    for (char **path = settings->show; *path; path++) {
        g_autofree char *absolute = g_canonicalize_filename(*path, folder);
        if (!root || !fp_path_within(absolute, root) || g_str_equal(absolute, root))
            return fp_fail(err, FP_INVALID_ARGS,
                           "--show takes a path inside the project, which %s is not; to share "
                           "something else use --ro",
                           *path);
        g_free(*path);
        *path = g_strdup(absolute + strlen(root) + 1);
    }
    return 0;
}

int fp_add_variables(const fp_call *call, GStrv *environment, fp_error *err)
{
    const char *name;
    json_t *value, *added = json_object_get(call->args, "env");
    if (!added)
        return 0;
    g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (char **variable = *environment; variable && *variable; variable++)
        if (!json_object_getn(added, *variable, strcspn(*variable, "=")))
            g_ptr_array_add(all, g_strdup(*variable));
    json_object_foreach (added, name, value) {
        if (!*name || strchr(name, '='))
            return fp_fail(err, FP_INVALID_ARGS,
                           "a name in env is empty or holds '='; write NAME=VALUE");
        g_ptr_array_add(all, g_strconcat(name, "=", json_string_value(value), NULL));
    }
    g_strfreev(*environment);
    *environment = (GStrv)g_ptr_array_free(g_steal_pointer(&all), FALSE);
    return 0;
}

static GStrv list_added_names(const fp_call *call)
{
    const char *name;
    json_t *value;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    json_object_foreach (json_object_get(call->args, "env"), name, value)
        g_strv_builder_add(names, name);
    return g_strv_builder_end(names);
}

static int read_limits(const fp_call *call, fp_limits *limits, fp_error *err)
{
    if (fp_arg_integer(call, "pids", 1) == 0 || fp_arg_integer(call, "open_files", 1) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "pids and open_files must be at least 1");
    *limits = (fp_limits){ .timeout_s = fp_arg_number(call, "timeout_s", 0),
                           .idle_timeout_s = fp_arg_number(call, "idle_timeout_s", 0),
                           .cpu_time_s = fp_arg_number(call, "cpu_time_s", 0),
                           .cpus = fp_arg_number(call, "cpus", 0),
                           .memory = fp_arg_integer(call, "memory", 0),
                           .pids = fp_arg_integer(call, "pids", 0),
                           .open_files = fp_arg_integer(call, "open_files", 0),
                           .disk = fp_arg_integer(call, "disk", 0) };
    return 0;
}

static int read_soft_limits(const fp_call *call, fp_settings *settings, fp_error *err)
{
    fp_soft_limits *soft = &settings->soft;
    if (fp_arg_integer(call, "soft_pids", 1) == 0 ||
        fp_arg_integer(call, "soft_violations", 1) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "soft_pids and soft_violations must be at least 1");
    fp_amounts amounts = { fp_arg_number(call, "soft_cpus", 0),
                           fp_arg_integer(call, "soft_memory", 0),
                           fp_arg_integer(call, "soft_pids", 0),
                           fp_arg_integer(call, "soft_disk", 0) };
    *soft = (fp_soft_limits){ amounts, g_strdup(fp_arg_string(call, "soft_action")),
                              fp_arg_number(call, "soft_after_s", 0),
                              fp_arg_integer(call, "soft_violations", 0) };
    if (!soft->action && (amounts.cpus > 0 || amounts.memory || amounts.pids || amounts.disk))
        soft->action = g_strdup("warn");
    return fp_soft_limits_check(soft, &settings->limits, err);
}

static int read_owner(const fp_call *call, fp_owner *owner, fp_error *err)
{
    const fp_caller *caller = call->caller;
    *owner = (fp_owner){ g_strdup(caller->tenant),
                         g_strdup(caller->user ? caller->user : fp_arg_string(call, "user")),
                         g_strdup(fp_arg_string(call, "app")),
                         caller->tenant ? g_strdup(fp_id_new().text) : NULL };
    return fp_owner_name_check(owner->user, err) < 0 ? -1 : fp_owner_name_check(owner->app, err);
}

static int read_provider(const fp_call *call, const char *provider, fp_settings *settings,
                         fp_error *err)
{
    if (fp_provider_assign(settings, provider, json_object_get(call->args, "provider_options"),
                           call->caller->environment, err) < 0)
        return -1;
    if (fp_is_native(settings))
        return fp_image_option_apply(call, settings, err);
    /* An engine would pull anything, and holds images that were never shared. */
    return settings->image.reference && !fp_caller_is_administrator(call->caller)
               ? fp_fail(err, FP_DENIED, "on this provider the administrator chooses the image")
               : 0;
}

static fp_settings *read_options(const fp_call *call, const char *provider, char **folder,
                                 fp_error *err)
{
    g_autofree char *start = NULL;
    const char *account = fp_arg_string(call, "account");
    if (account && fp_name_check(account, err) < 0)
        return NULL;
    g_autoptr(fp_settings) settings =
        account ? fp_settings_new_guest(account) : fp_settings_new(call->caller->environment);
    settings->offline = fp_arg_boolean(call, "offline");
    settings->umask = call->caller->umask;
    settings->added_names = list_added_names(call);
    settings->image.reference = g_strdup(fp_arg_string(call, "image"));
    if (read_owner(call, &settings->owner, err) < 0 ||
        fp_call_project(call, &settings->project, &start, err) < 0 ||
        !(settings->hide = fp_hidden_paths_read(call, settings->project.path, start, err)) ||
        read_shared_paths(call, settings, err) < 0 ||
        read_shown_paths(call, settings, start, err) < 0 ||
        read_provider(call, provider, settings, err) < 0 ||
        fp_network_options_read(call, settings, err) < 0 ||
        fp_add_variables(call, &settings->environment, err) < 0 ||
        read_limits(call, &settings->limits, err) < 0 || fp_confine(call, settings, err) < 0 ||
        fp_limits_complete(&settings->limits, err) < 0 ||
        read_soft_limits(call, settings, err) < 0 || fp_furnish_app(call, settings, err) < 0 ||
        fp_provider_admit(settings, err) < 0)
        return NULL;
    settings->frozen =
        settings->project.path && (fp_arg_boolean(call, "frozen") || !fp_is_native(settings));
    if (folder)
        *folder = g_strdup(settings->image.workdir ? settings->image.workdir : start);
    return g_steal_pointer(&settings);
}

fp_settings *fp_sandbox_options_read(const fp_call *call, char **folder, fp_error *err)
{
    return read_options(call, fp_arg_string(call, "provider"), folder, err);
}

fp_settings *fp_sandbox_options_peek(const fp_call *call, fp_error *err)
{
    return read_options(call, "native", NULL, err);
}

fp_sandbox_spec fp_sandbox_options_spec(const fp_call *call, fp_settings *settings)
{
    return (fp_sandbox_spec){ fp_arg_string(call, "name"), settings,
                              json_object_get(call->args, "labels"), fp_confined_ttl(call) };
}

int fp_refuse_creation_options(const fp_call *call, fp_error *err)
{
    static const char *const per_command[] = { "env", "timeout_s", "idle_timeout_s", NULL };
    static const char *const keeping[] = { "keep", "rm", NULL };
    const char *given = NULL;
    for (const fp_arg *option = fp_sandbox_options; option->name; option++)
        if (json_object_get(call->args, option->name) &&
            !g_strv_contains(per_command, option->name))
            given = option->name;
    for (const char *const *name = keeping; *name; name++)
        given = json_object_get(call->args, *name) ? *name : given;
    return given ? fp_fail(err, FP_INVALID_ARGS,
                           "%s is chosen when a sandbox is made; leave out either it or sandbox",
                           given)
                 : 0;
}
