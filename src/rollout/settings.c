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

/* A trajectory is taken up with its own messages and tools, so others would have no effect. */
static int require_same_opening(const fp_call *call, const json_t *settings, fp_error *err)
{
    for (const char *const *name = (const char *[]){ "system", "tools", NULL }; *name; name++) {
        const json_t *given = json_object_get(call->args, *name);
        if (given && !json_equal(given, json_object_get(settings, *name)))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "a trajectory keeps the system prompt and tools that it had; leave out '%s'",
                *name);
    }
    return 0;
}

int fp_run_inherit(fp_call *call, const char *folder, fp_error *err)
{
    static const char *const inherited[] = {
        "tasks",
        "skill",
        "app",
        "image",
        "offline",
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
        "soft_cpus",
        "soft_memory",
        "soft_pids",
        "soft_disk",
        "soft_action",
        "soft_after_s",
        "soft_violations",
        "model",
        "sampling",
        "max_turns",
        "token_budget",
    };
    static const char *const repeated[] = { "project", "policy",    "ro",
                                            "show",    "allow_net", "secrets" };
    g_autoptr(json_t) settings = fp_run_settings(folder, err);
    if (!settings || require_same_opening(call, settings, err) < 0)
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
        if (!arg || !value)
            continue;
        g_autoptr(json_t) then = fp_arg_convert(arg, arg->name, value, err);
        json_t *given = json_object_get(call->args, arg->name);
        if (!then)
            return fp_fail_prefix(err, "run.json");
        if (given) /* Another temperature leaves the rest of `sampling` as it was. */
            json_object_update_missing(given, then);
        else
            json_object_set(call->args, arg->name, then);
    }
    return fp_arg_string(call, "tasks")
               ? 0
               : fp_fail(err, FP_MISSING_ARGS,
                         "that folder has no run.json to say where its tasks are; name them");
}
