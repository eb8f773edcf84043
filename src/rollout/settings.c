#include "rollout/settings.h"

#include "core/args.h"
#include "rollout/output/folder.h"

void fp_run_settle_paths(fp_call *call)
{
    static const char *const names[] = { "tasks", "project", "policy", "skill", "image" };
    fp_error ignored;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *given = fp_arg_string(call, names[i]);
        /* An image is a path only if it is written as one. */
        bool is_path = given && (!g_str_equal(names[i], "image") || *given == '.');
        g_autofree char *path = is_path ? fp_caller_real_path(call->caller, given, &ignored) : NULL;
        if (path)
            json_object_set_new(call->args, names[i], fp_json_bytes(path));
    }
}

json_t *fp_run_settings_of(const fp_call *call)
{
    static const char *const passing[] = {
        "out",           "n",    "jobs",     "keep",   "ttl_s",       "shard",
        "generate",      "from", "endpoint", "stream", "api_key_env", "model_timeout_s",
        "model_retries", "env",  "empty",    "frozen"
    };
    json_t *settings = json_copy(call->args);
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        json_object_del(settings, passing[i]);
    for (const fp_arg *arg = call->tool->args; arg->name; arg++)
        if (g_str_has_prefix(arg->name, "cluster"))
            json_object_del(settings, arg->name);
    return settings;
}

int fp_run_inherit(fp_call *call, const char *folder, fp_error *err)
{
    static const char *const inherited[] = {
        "tasks",
        "skill",

        "image",
        "hide",
        "tools",
        "system",
        "agent_timeout_s",
        "verify_timeout_s",
        "protect",
        "trust",
        "timeout_s",
        "idle_timeout_s",
        "cpu_time_s",
        "memory",
        "pids",
        "disk",
        "cpus",
        "open_files",
        "model",
        "sampling",
        "max_turns",
        "token_budget",
    };
    static const char *const repeated[] = { "project", "policy",    "ro",
                                            "show",    "allow_net", "secrets" };
    g_autoptr(json_t) settings = fp_run_settings(folder, err);
    if (!settings)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(repeated); i++) {
        json_t *then = json_object_get(settings, repeated[i]);
        g_autofree char *shown = then ? fp_json_text(then, 0) : NULL;
        if (then && !json_object_get(call->args, repeated[i]))
            return fp_fail(err, FP_MISSING_ARGS,
                           "that run had %s %.300s, which its folder cannot grant; pass it again",
                           repeated[i], shown);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++) {
        const fp_arg *arg = fp_tool_arg(call->tool, inherited[i]);
        json_t *value = json_object_get(settings, inherited[i]);
        if (arg && value && !json_object_get(call->args, arg->name) &&
            json_object_set_new(call->args, arg->name, fp_arg_convert(arg, arg->name, value, err)) <
                0)
            return fp_fail_prefix(err, "run.json");
    }
    return fp_arg_string(call, "tasks")
               ? 0
               : fp_fail(err, FP_MISSING_ARGS,
                         "that folder has no run.json to say where its tasks are; name them");
}
