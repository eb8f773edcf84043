#include "drive/actor.h"

#include "core/args.h"
#include "core/dispatch.h"
#include "core/gate.h"
#include "core/tenancy.h"
#include "live/visit.h"

enum {
    OUTPUT_BYTES = 16 << 10,
    USUAL_TIMEOUT_S = 120,
};

typedef struct {
    const char *tool;
    const char *const *args;
} offer;

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Other tools are offered with all their arguments. */
static const offer short_offers[] = {
    { "shell", ARGS("command", "timeout_s") },
    { "run", ARGS("argv", "cwd", "env", "stdin", "timeout_s") },
    { "read_file", ARGS("path", "start_line", "end_line", "offset") },
    { "write_file", ARGS("path", "content", "executable") },
    { "edit_file", ARGS("path", "old", "new", "all") },
    { "list_files", ARGS("path", "glob", "depth", "offset") },
    { "codebase_search", ARGS("pattern", "path", "glob", "literal", "ignore_case", "offset") },
};

static const char *const usual_tools[] = { "shell",     "read_file",  "write_file",
                                           "edit_file", "list_files", "codebase_search",
                                           NULL };

static bool is_offered(const fp_tool *tool, const char *arg)
{
    for (size_t i = 0; i < G_N_ELEMENTS(short_offers); i++)
        if (g_str_equal(short_offers[i].tool, tool->name))
            return g_strv_contains(short_offers[i].args, arg);
    return !g_str_equal(arg, "sandbox");
}

static json_t *describe(const fp_caller *agent, const fp_tool *tool)
{
    json_t *schema = fp_caller_schema(agent, tool);
    json_t *required = json_object_get(schema, "required");
    json_t *properties = json_object_get(schema, "properties");
    for (void *at = json_object_iter(properties), *next; at; at = next) {
        next = json_object_iter_next(properties, at);
        if (!is_offered(tool, json_object_iter_key(at)))
            json_object_del(properties, json_object_iter_key(at));
    }
    for (size_t i = json_array_size(required); i-- > 0;)
        if (!is_offered(tool, json_string_value(json_array_get(required, i))))
            json_array_remove(required, i);
    return json_pack("{ss s{ss ss so}}", "type", "function", "function", "name", tool->name,
                     "description", tool->help, "parameters", schema);
}

int fp_actor_check_tools(const char *tenant, const char *const *tools, fp_error *err)
{
    for (const char *const *name = tools; name && *name; name++) {
        fp_autotool tool = fp_registry_find_for(tenant, *name);
        if (!tool || tool->role != FP_AGENT || tool->propose ||
            (tool->family == FP_FAMILY_SANDBOXES && !fp_tool_arg(tool, "sandbox")))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%.64s' is not a tool that an agent can call in its sandbox; see "
                           "`forkpen call manifest --agent`",
                           *name);
    }
    return 0;
}

static int open_scope(fp_scope *scope, const fp_caller *giver, const fp_id *sandbox,
                      fp_settings *settings, fp_error *err)
{
    if (giver->tenant)
        return fp_scope_open_for_tenant(scope, giver->tenant, sandbox->text, err);
    /* A realm that no sandbox has, so that only the one given is in reach. */
    *scope = (fp_scope){ .realm = g_strdup(sandbox->text),
                         .policy = giver->scope ? fp_policy_ref(giver->scope->policy)
                                                : fp_policy_default(),
                         .sandbox = g_strdup(sandbox->text),
                         .given = fp_settings_ref(settings),
                         .sandbox_settings = fp_settings_encode_original(settings) };
    return 0;
}

/* The usual ones, and what else a skill declares, such as a tool of its own. */
static GStrv choose_tools(const char *tenant, const fp_grant *grant)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GPtrArray) all = grant->lists_tools ? fp_registry_list_for(tenant) : NULL;
    g_strv_builder_addv(names, (const char **)usual_tools);
    for (guint i = 0; all && i < all->len; i++) {
        const fp_tool *tool = all->pdata[i];
        bool is_covered = tool->family <= FP_FAMILY_WRITES && !g_str_equal(tool->name, "run_code");
        if (fp_family_binds_operator(tool->family) && (tool->custom || !is_covered) &&
            fp_grant_has(grant, tool->name))
            g_strv_builder_add(names, tool->name);
    }
    return g_strv_builder_end(names);
}

static json_t *describe_permitted(const fp_actor *actor, const char *const *names)
{
    json_t *tools = json_array();
    fp_call call = { .caller = &actor->caller,
                     .policy = actor->scope->given->policy,
                     .caller_policy = actor->scope->policy };
    for (; *names; names++) {
        fp_autotool tool = fp_registry_find_for(actor->caller.tenant, *names);
        if (tool && fp_gate_tool_verdict(&call, tool) != FP_VERDICT_DENY)
            json_array_append_new(tools, describe(&actor->caller, tool));
    }
    return tools;
}

fp_actor *fp_actor_new(const fp_caller *giver, const char *sandbox, const char *const *tools,
                       fp_error *err)
{
    fp_id id;
    g_autoptr(fp_settings) settings = fp_sandbox_settings(sandbox, &id, err);
    g_autoptr(fp_actor) actor = g_new0(fp_actor, 1);
    actor->scope = g_new0(fp_scope, 1);
    if (!settings || fp_actor_check_tools(giver->tenant, tools, err) < 0 ||
        open_scope(actor->scope, giver, &id, settings, err) < 0)
        return NULL;
    actor->scope->is_lent = true;
    actor->caller = (fp_caller){ .front = giver->front,
                                 .role = FP_AGENT,
                                 .tenant = giver->tenant,
                                 .user = giver->user,
                                 .token = giver->token,
                                 .uid = giver->uid,
                                 .pid = giver->pid,
                                 .environment = giver->environment,
                                 .umask = giver->umask,
                                 .connection = giver->connection,
                                 .scope = actor->scope };
    actor->caller.ignores_skill = giver->ignores_skill;
    g_auto(GStrv) usual = tools ? NULL : choose_tools(giver->tenant, &settings->skill.grant);
    actor->tools = describe_permitted(actor, tools ? tools : (const char *const *)usual);
    return g_steal_pointer(&actor);
}

void fp_actor_free(fp_actor *actor)
{
    fp_scope_clear(actor->scope);
    g_free(actor->scope);
    json_decref(actor->tools);
    g_free(actor);
}

static json_t *refusal(const char *tool, const fp_error *err)
{
    return json_pack("{sb so s{ss so}}", "ok", false, "tool", fp_json_bytes(tool), "error", "code",
                     fp_code_name(err->code), "message", fp_json_bytes(err->message));
}

static int check_offer(const fp_actor *actor, const char *name, json_t *args, fp_error *err)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const json_t *properties = NULL;
    for (size_t i = 0; i < json_array_size(actor->tools); i++) {
        const json_t *function = json_object_get(json_array_get(actor->tools, i), "function");
        const char *offered = json_string_value(json_object_get(function, "name"));
        g_string_append_printf(names, "%s%s", i ? ", " : "", offered);
        if (g_str_equal(offered, name))
            properties = json_object_get(json_object_get(function, "parameters"), "properties");
    }
    if (!properties)
        return fp_fail(err, FP_UNKNOWN_TOOL, "no tool is named '%.64s'; you have %s", name,
                       names->len ? names->str : "none");
    if (!json_is_object(args))
        return fp_fail(err, FP_INVALID_ARGS, "the arguments must be a JSON object");
    const char *key;
    json_t *value;
    json_object_foreach (args, key, value)
        if (!json_object_get(properties, key))
            return fp_fail(err, FP_INVALID_ARGS, "%s has no argument '%.64s'", name, key);
    return 0;
}

static void shorten_run(const fp_actor *actor, const fp_arg *arg, json_t *args)
{
    fp_error ignored;
    json_t *given = json_object_get(args, arg->name);
    g_autoptr(json_t) asked = given ? fp_arg_convert(arg, arg->name, given, &ignored) : NULL;
    double own_s = actor->scope->given->limits.timeout_s;
    double usual_s = own_s > 0 ? own_s : USUAL_TIMEOUT_S;
    if ((asked ? json_number_value(asked) : usual_s) > actor->timeout_s)
        json_object_set_new(args, arg->name, json_real(actor->timeout_s));
}

json_t *fp_actor_call(const fp_actor *actor, const char *tool, json_t *args)
{
    fp_error err;
    if (check_offer(actor, tool, args, &err) < 0)
        return refusal(tool, &err);
    const fp_tool *built_in = fp_registry_find(tool);
    const fp_arg *size = built_in ? fp_tool_arg_meaning(built_in, FP_IS_OUTPUT_SIZE) : NULL;
    const fp_arg *time = built_in ? fp_tool_arg_meaning(built_in, FP_IS_RUN_TIME) : NULL;
    g_autoptr(json_t) all = json_copy(args);
    json_object_set(all, "env", actor->env);
    if (size && !json_object_get(all, size->name))
        json_object_set_new(all, size->name, json_integer(OUTPUT_BYTES));
    if (time && actor->timeout_s > 0)
        shorten_run(actor, time, all);
    return fp_dispatch(&actor->caller, tool, all);
}

json_t *fp_actor_answer(const fp_actor *actor, const json_t *tool_call)
{
    const json_t *function = json_object_get(tool_call, "function");
    const char *name = json_string_value(json_object_get(function, "name"));
    const json_t *text = json_object_get(function, "arguments");
    json_error_t fault;
    g_autoptr(json_t) args = json_string_length(text) == 0
                                 ? json_object()
                                 : json_loadb(json_string_value(text), json_string_length(text),
                                              JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (args)
        return fp_actor_call(actor, name ? name : "", args);
    fp_error err;
    fp_error_set(&err, FP_INVALID_ARGS, "the arguments are not JSON: %s", fault.text);
    return refusal(name, &err);
}

json_t *fp_observation(json_t *envelope)
{
    static const char *const incidental[] = {
        "usage",        "step",      "job_id",    "changed", "changed_count", "stdout_bytes",
        "stderr_bytes", "log_error", "new_shell", "pooled",  "approval_id",   "elapsed_ms",
    };
    json_t *result = json_object_get(envelope, "result");
    g_autoptr(json_t) shown = json_copy(result ? result : json_object_get(envelope, "error"));
    for (size_t i = 0; i < G_N_ELEMENTS(incidental); i++)
        json_object_del(shown, incidental[i]);
    for (const char *const *flag = ARGS("timed_out", "truncated", "shell_ended"); *flag; flag++)
        if (json_is_false(json_object_get(shown, *flag)))
            json_object_del(shown, *flag);
    g_autoptr(json_t) whole = result ? json_incref(shown) : json_pack("{sO}", "error", shown);
    g_autofree char *text = fp_json_text(whole, JSON_COMPACT);
    return json_string(text);
}

bool fp_actor_was_let_down(const fp_actor *actor, const json_t *envelope, fp_error *err)
{
    const json_t *error = json_object_get(envelope, "error");
    if (!error)
        return false;
    fp_code code = fp_code_named(json_string_value(json_object_get(error, "code")));
    const char *name = json_string_value(json_object_get(envelope, "tool"));
    const fp_tool *tool = name ? fp_registry_find(name) : NULL;
    fp_error_set(err, code, "%s", json_string_value(json_object_get(error, "message")));
    if (code == FP_FULL || code == FP_CORRUPT || code == FP_OVER_QUOTA ||
        (code == FP_UNAVAILABLE && ((tool && tool->family == FP_FAMILY_COMMANDS) ||
                                    strstr(err->message, g_strerror(ENOSPC)))))
        return true;
    /* A file tool also says these of a loop of links, or a missing file: ask the sandbox itself. */
    if (code != FP_UNAVAILABLE && code != FP_INTERRUPTED && code != FP_NOT_FOUND)
        return false;
    g_autoptr(fp_visit) visit = fp_visit_begin(actor->scope->sandbox, NULL, NULL, err);
    return !visit;
}
