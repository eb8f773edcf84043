#include "fronts/mcp/catalog.h"

#include "core/dispatch.h"
#include "core/gate.h"
#include "core/scope.h"
#include "core/tenancy.h"

enum {
    /* Clients cut a result at about 10,000 to 25,000 tokens, and not where its reader would. */
    OUTPUT_BYTES = 32 << 10
};

typedef struct {
    const char *tool;
    const char *args;   /* those that are listed, beside `sandbox` */
    const char *advice; /* follows the tool's help */
    bool only_without_default;
} entry;

static const entry short_list[] = {
    { "shell", "command timeout_s",
      "Use it for builds, tests, git and any other command. The result lists the files that it "
      "changed. One that takes long goes on as a job: follow its job_id with job_output." },
    { "run", "argv cwd env stdin timeout_s detach",
      "With detach it starts a server or a watcher as a job. It also works while the shell is "
      "busy." },
    { "run_code", "code language context timeout_s",
      "Give a context to keep variables for later calls. Figures come back as pictures." },
    { "read_file", "path start_line end_line offset",
      "A PNG, JPEG, GIF or WebP file comes back as a picture." },
    { "edit_file", "path old new all" },
    { "write_file", "path content executable" },
    { "list_files", "path glob depth ignored offset" },
    { "codebase_search", "pattern path glob literal ignore_case context files_only offset" },
    { "job_output", "job_id stream offset wait_s" },
    { "job_status", "job_id wait_s" },
    { "job_kill", "job_id" },
    { "sandbox_diff", "paths format offset" },
    { "sandbox_undo", "step" },
    { "sandbox_apply", "paths",
      "The user has to approve it. Call it when the work is done, not after each change." },
    { "sandbox_create", "name", "Pass its name to the other tools.", .only_without_default = true },
    { "sandbox_list", "offset", .only_without_default = true },
    { "sandbox_remove", "", .only_without_default = true },
};

static bool has_default_sandbox(const fp_mcp_service *service)
{
    return service->sandbox || service->agent.scope->sandbox;
}

fp_settings *fp_mcp_skill_settings(const fp_mcp_service *service)
{
    fp_id id;
    fp_error ignored;
    fp_settings *given = service->agent.scope->given;
    g_autofree char *key =
        service->sandbox ? fp_sandbox_key(service->agent.tenant, service->sandbox) : NULL;
    g_autoptr(fp_settings) settings = key     ? fp_sandbox_settings(key, &id, &ignored)
                                      : given ? fp_settings_ref(given)
                                              : NULL;
    return settings && settings->skill.name && fp_caller_reaches(&service->agent, settings)
               ? g_steal_pointer(&settings)
               : NULL;
}

json_t *fp_mcp_instructions(const fp_mcp_service *service)
{
    g_autoptr(fp_settings) skilled = fp_mcp_skill_settings(service);
    if (skilled)
        return json_sprintf("%s\n\nThese tools work in a sandbox. What they change reaches the "
                            "user's project only when the user applies it.",
                            skilled->skill.prompt);
    return json_sprintf(
        "These tools work in a sandbox that holds a copy-on-write view of the user's project, at "
        "the project's own path. %sUse them for every command, read and edit: no other tool sees "
        "what they change. Each change is a step that sandbox_undo can take back, and none reaches "
        "the real project until the user approves sandbox_apply or runs `forkpen apply`. The "
        "network is closed except where the user opened it. If a call needs approval, tell the "
        "user, and repeat it once they have given it. If the project has an AGENTS.md or CLAUDE.md "
        "that you have not been shown, read it first.",
        has_default_sandbox(service) ? "" : "Make one with sandbox_create first. ");
}

static bool is_among(const char *name, const char *words)
{
    g_auto(GStrv) names = g_strsplit(words, " ", -1);
    return g_strv_contains((const char *const *)names, name);
}

static json_t *input_schema(const fp_mcp_service *service, const fp_tool *tool, const entry *brief)
{
    const char *name;
    void *next;
    json_t *schema = fp_caller_schema(&service->agent, tool), *property;
    json_t *properties = json_object_get(schema, "properties");
    json_t *required = json_object_get(schema, "required");
    bool has_default = has_default_sandbox(service);
    json_object_foreach_safe(properties, next, name,
                             property) if (!service->all_tools &&
                                           (g_str_equal(name, "sandbox")
                                                ? has_default
                                                : brief && !is_among(name, brief->args)))
        json_object_del(properties, name);
    for (size_t i = json_array_size(required); has_default && i-- > 0;)
        if (g_str_equal(json_string_value(json_array_get(required, i)), "sandbox"))
            json_array_remove(required, i);
    if (has_default && json_object_get(properties, "sandbox"))
        json_object_set_new(json_object_get(properties, "sandbox"), "description",
                            json_string("A sandbox's name or id; by default this session's"));
    if (has_default && fp_tool_arg(tool, "detach_after_s"))
        json_object_set_new(json_object_get(properties, "timeout_s"), "description",
                            json_string("End it after this many seconds"));
    return schema;
}

/* A step can be undone, so what is destructive is what leaves the sandbox's history. */
static json_t *annotations(const fp_tool *tool)
{
    bool reads = tool->effect == FP_READS;
    bool destroys = tool->effect == FP_CHANGES_HOST || g_str_has_suffix(tool->name, "_remove");
    bool reaches_out = tool->family == FP_FAMILY_COMMANDS || tool->family == FP_FAMILY_NETWORK;
    return json_pack("{sb sb sb sb}", "readOnlyHint", reads, "destructiveHint", destroys,
                     "idempotentHint", reads, "openWorldHint", reaches_out);
}

static void add_tool(json_t *list, const fp_mcp_service *service, const fp_grant *grant,
                     const fp_tool *tool, const entry *brief)
{
    fp_call call = { .caller = &service->agent, .policy = service->agent.scope->policy };
    if (fp_gate_tool_verdict(&call, tool) == FP_VERDICT_DENY || !fp_grant_has(grant, tool->name))
        return;
    g_autofree char *description = g_strjoin(" ", tool->help, brief ? brief->advice : NULL, NULL);
    json_array_append_new(list,
                          json_pack("{ss ss so so}", "name", tool->name, "description", description,
                                    "inputSchema", input_schema(service, tool, brief),
                                    "annotations", annotations(tool)));
}

static bool is_in_short_list(const fp_tool *tool)
{
    for (size_t i = 0; i < G_N_ELEMENTS(short_list); i++)
        if (g_str_equal(short_list[i].tool, tool->name))
            return true;
    return false;
}

json_t *fp_mcp_catalog(const fp_mcp_service *service)
{
    json_t *list = json_array();
    g_autoptr(fp_settings) skilled = fp_mcp_skill_settings(service);
    const fp_grant *grant = skilled ? &skilled->skill.grant : &(fp_grant){ 0 };
    for (const entry *brief = short_list; brief < short_list + G_N_ELEMENTS(short_list); brief++)
        if (service->all_tools || !(brief->only_without_default && has_default_sandbox(service)))
            add_tool(list, service, grant, fp_registry_find(brief->tool), brief);
    g_autoptr(GPtrArray) tools = fp_registry_list_for(service->agent.tenant);
    for (guint i = 0; i < tools->len; i++) {
        const fp_tool *tool = tools->pdata[i];
        bool was_asked_for = grant->lists_tools || (tool->custom && !tool->custom->is_shipped);
        if ((service->all_tools || was_asked_for) && !is_in_short_list(tool))
            add_tool(list, service, grant, tool, NULL);
    }
    return list;
}

/* Takes over the value. Models write null for what they mean to leave out. */
static void fill_in(json_t *args, const fp_arg *arg, json_t *value)
{
    const json_t *given = arg ? json_object_get(args, arg->name) : NULL;
    if (arg && (!given || json_is_null(given)))
        json_object_set(args, arg->name, value);
    json_decref(value);
}

static void shorten_wait(json_t *args, const fp_arg *arg, double patience_s)
{
    fp_error ignored;
    json_t *given = arg ? json_object_get(args, arg->name) : NULL;
    g_autoptr(json_t) seconds = given ? fp_arg_convert(arg, arg->name, given, &ignored) : NULL;
    if (seconds && json_number_value(seconds) > patience_s)
        json_object_set_new(args, arg->name, json_real(patience_s));
}

json_t *fp_mcp_complete_args(const fp_mcp_service *service, const fp_tool *tool, json_t *given)
{
    json_t *args = given ? json_copy(given) : json_object();
    if (!tool)
        return args;
    if (service->sandbox)
        fill_in(args, fp_tool_arg(tool, "sandbox"), fp_json_bytes(service->sandbox));
    fill_in(args, fp_tool_arg_meaning(tool, FP_IS_OUTPUT_SIZE), json_integer(OUTPUT_BYTES));
    /* The tools take no duration of 0. */
    fill_in(args, fp_tool_arg(tool, "detach_after_s"), json_real(MAX(service->patience_s, 1e-3)));
    shorten_wait(args, fp_tool_arg(tool, "wait_s"), service->patience_s);
    return args;
}
