#include "tools/sandbox_options.h"

#include <errno.h>
#include <stdlib.h>

#include "base/path.h"

const fp_arg fp_sandbox_options[] = {
    { "project", FP_STRING,
      "A folder of the host. The sandbox sees the project that holds it, copy-on-write, and starts "
      "there. Without it the sandbox is empty",
      .role = FP_OPERATOR },
    { "env", FP_STRING_MAP, "Environment variables to add", .secret = true },
    { "ro", FP_STRINGS, "Host files or folders to share read-only", .role = FP_OPERATOR },
    { "hide", FP_STRINGS, "More of the project to hide, as .gitignore patterns" },
    { "show", FP_STRINGS, "Paths of the project to show though they would be hidden",
      .role = FP_OPERATOR },
    { "timeout_s", FP_DURATION,
      "Wall time for a command. 120 s for a tool call; none from the command line" },
    { "idle_timeout_s", FP_DURATION, "How long a command may print nothing" },
    { "cpu_time_s", FP_DURATION, "CPU time of all its processes together" },
    /* Each of these has a default that protects the host, which only an operator may change. */
    { "memory", FP_SIZE, "Memory in use", .role = FP_OPERATOR },
    { "pids", FP_INTEGER, "Processes and threads at once", .role = FP_OPERATOR },
    { "disk", FP_SIZE, "Disk space for all that it writes", .role = FP_OPERATOR },
    { "cpus", FP_NUMBER, "How many processors' worth of time it may use" },
    { "open_files", FP_INTEGER, "Open files for each process" },
    { 0 },
};

static char *resolve_host_path(const fp_call *call, const char *path, fp_error *err)
{
    g_autofree char *absolute = fp_caller_path(call->caller, path, err);
    if (!absolute || g_strcmp0(absolute, call->caller->cwd) == 0)
        return g_steal_pointer(&absolute);
    char *real = realpath(absolute, NULL);
    if (!real)
        fp_error_set_errno(err, "find %s", path);
    return real;
}

static int read_project(const fp_call *call, fp_settings *settings, char **folder, fp_error *err)
{
    const char *given = fp_arg_string(call, "project");
    *folder = given ? resolve_host_path(call, given, err) : g_strdup(FP_EMPTY_WORKSPACE);
    if (!*folder)
        return -1;
    return given ? fp_project_find(*folder, settings->home, &settings->project, err) : 0;
}

static int read_shared_paths(const fp_call *call, fp_settings *settings, fp_error *err)
{
    settings->read_only = fp_json_strv(json_object_get(call->args, "ro"));
    for (char **path = settings->read_only; *path; path++) {
        char *real = resolve_host_path(call, *path, err);
        if (!real)
            return fp_fail_prefix(err, "--ro");
        g_free(*path);
        *path = real;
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

static int read_variables(const fp_call *call, fp_settings *settings, fp_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(call->args, "env"), name, value) {
        if (!*name || strchr(name, '='))
            return fp_fail(err, FP_INVALID_ARGS,
                           "a name in env is empty or holds '='; write NAME=VALUE");
        settings->environment =
            g_environ_setenv(settings->environment, name, json_string_value(value), TRUE);
    }
    return 0;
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
    return fp_limits_complete(limits, err);
}

int fp_sandbox_options_read(const fp_call *call, fp_settings *settings, char **folder,
                            fp_error *err)
{
    fp_settings_adopt_caller(settings, call->caller->environment);
    settings->hide = fp_json_strv(json_object_get(call->args, "hide"));
    if (read_project(call, settings, folder, err) < 0 ||
        read_shared_paths(call, settings, err) < 0 ||
        read_shown_paths(call, settings, *folder, err) < 0 ||
        read_variables(call, settings, err) < 0)
        return -1;
    return read_limits(call, &settings->limits, err);
}

json_t *fp_sandbox_options_describe(const fp_call *call, const fp_settings *settings)
{
    const fp_limits *limits = &settings->limits;
    json_t *variables = json_array(), *value;
    const char *name;
    json_object_foreach (json_object_get(call->args, "env"), name, value)
        json_array_append_new(variables, fp_json_bytes(name));
    json_t *options =
        json_pack("{s:o, s:o, s:o, s:o, s:I, s:I, s:I}", "env", variables, "ro",
                  fp_json_strings(settings->read_only), "hide", fp_json_strings(settings->hide),
                  "show", fp_json_strings(settings->show), "memory", (json_int_t)limits->memory,
                  "pids", (json_int_t)limits->pids, "disk", (json_int_t)limits->disk);
    static const char *const as_given[] = { "timeout_s", "idle_timeout_s", "cpu_time_s", "cpus",
                                            "open_files" };
    for (size_t i = 0; i < G_N_ELEMENTS(as_given); i++)
        if ((value = json_object_get(call->args, as_given[i])))
            json_object_set_new(options, as_given[i], json_copy(value));
    return options;
}
