#include "core/dispatch.h"

#include <string.h>

#include "base/bom.h"
#include "base/text.h"
#include "base/units.h"
#include "core/args.h"
#include "core/gate.h"
#include "core/metrics.h"
#include "core/record.h"
#include "core/router.h"
#include "core/scope.h"
#include "core/tenancy.h"
#include "policy/tool_names.h"
#include "quota/quota.h"

static const fp_tool *const *registry = (const fp_tool *const[]){ NULL };

void fp_registry_set(const fp_tool *const *tools)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (registry = tools; *tools; tools++)
        g_strv_builder_add(names, (*tools)->name);
    fp_tool_names_register(g_strv_builder_end(names));
}

const fp_tool *const *fp_registry_tools(void)
{
    return registry;
}

const fp_tool *fp_registry_find(const char *name)
{
    const fp_tool *const *tool = registry;
    while (*tool && strcmp((*tool)->name, name) != 0)
        tool++;
    return *tool;
}

static const fp_router *router; /* atomic */

void fp_router_set(const fp_router *new_router)
{
    g_atomic_pointer_set(&router, new_router);
}

const fp_router *fp_router_get(void)
{
    return g_atomic_pointer_get(&router);
}

static const fp_tool_source *custom_tools;

void fp_registry_set_source(const fp_tool_source *source)
{
    custom_tools = source;
}

const fp_tool *fp_registry_find_for(const char *tenant, const char *name)
{
    const fp_tool *tool = fp_registry_find(name);
    return tool || !custom_tools ? tool : custom_tools->find(tenant, name);
}

void fp_tool_release(const fp_tool **tool)
{
    if (*tool && (*tool)->custom)
        (*tool)->custom->free(*tool);
}

static void release_listed(void *listed)
{
    const fp_tool *tool = listed;
    fp_tool_release(&tool);
}

GPtrArray *fp_registry_list_for(const char *tenant)
{
    GPtrArray *tools = g_ptr_array_new_with_free_func(release_listed);
    for (const fp_tool *const *tool = registry; *tool; tool++)
        g_ptr_array_add(tools, (void *)*tool);
    if (custom_tools)
        custom_tools->add_all(tenant, tools);
    return tools;
}

const char *fp_role_name(fp_role role)
{
    return role == FP_OPERATOR ? "operator" : "agent";
}

const char *fp_effect_name(fp_effect effect)
{
    static const char *const names[] = {
        [FP_READS] = "reads",
        [FP_CHANGES_SANDBOX] = "changes_sandbox",
        [FP_CHANGES_HOST] = "changes_host",
    };
    return names[effect];
}

const char *fp_family_name(fp_family family)
{
    static const char *const names[] = {
        [FP_FAMILY_NONE] = "operator",   [FP_FAMILY_COMMANDS] = "commands",
        [FP_FAMILY_READS] = "reads",     [FP_FAMILY_WRITES] = "writes",
        [FP_FAMILY_LUA] = "lua",         [FP_FAMILY_NETWORK] = "network",
        [FP_FAMILY_WEIGHTS] = "weights", [FP_FAMILY_CUSTOM] = "custom",
        [FP_FAMILY_JOBS] = "jobs",       [FP_FAMILY_SANDBOXES] = "sandboxes",
        [FP_FAMILY_INFO] = "info",
    };
    return names[family];
}

static int fail_unknown(const char *name, const fp_caller *caller, fp_error *err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) tools = fp_registry_list_for(caller->tenant);
    for (guint i = 0; i < tools->len; i++)
        if (fp_caller_may_call(caller, tools->pdata[i]))
            g_ptr_array_add(names, (void *)((const fp_tool *)tools->pdata[i])->name);
    g_ptr_array_add(names, NULL);
    const char *nearest = fp_nearest(name, (const char *const *)names->pdata);
    if (nearest)
        return fp_fail(err, FP_UNKNOWN_TOOL, "no tool is named '%.64s'; did you mean '%s'?", name,
                       nearest);
    return fp_fail(err, FP_UNKNOWN_TOOL, "no tool is named '%.64s'; `manifest` lists them", name);
}

static json_t *with_default_sandbox(const fp_call *call, json_t *args)
{
    const fp_scope *scope = call->caller->scope;
    const json_t *given = json_object_get(args, "sandbox");
    if (!scope || !scope->sandbox || !json_is_object(args) || !fp_tool_arg(call->tool, "sandbox") ||
        (given && !json_is_null(given)))
        return json_incref(args);
    json_t *all = json_copy(args);
    json_object_set_new(all, "sandbox", json_string(scope->sandbox));
    return all;
}

static int run_tool(fp_call *call, const char *name, json_t *args, fp_error *err)
{
    if (!call->tool)
        return fail_unknown(name, call->caller, err);
    if (call->caller->role < call->tool->role)
        return fp_fail(err, FP_DENIED, "only the operator may call %s", name);
    if (!fp_scope_offers(call->caller->scope, call->tool))
        return fp_fail(err, FP_DENIED,
                       "%s cannot be called from inside a sandbox; `manifest` lists what can",
                       name);
    if (!fp_caller_may_call(call->caller, call->tool))
        return fp_fail(err, FP_DENIED, "only the administrator may call %s", name);
    g_autoptr(json_t) all = with_default_sandbox(call, args);
    call->args = fp_args_validate(call->tool, call->caller->role, all, err);
    return call->args && fp_tenancy_check(call, err) == 0 ? fp_gate_pass(call, err) : -1;
}

static int run_for_tenant(fp_call *call, const char *name, json_t *args, fp_error *err)
{
    g_auto(fp_tenant) tenant = { 0 };
    if (fp_quota_begin_call(call->caller->tenant, &tenant, err) < 0)
        return -1;
    call->tenant = &tenant;
    int status = run_tool(call, name, args, err);
    call->tenant = NULL;
    fp_quota_end_call(tenant.name);
    return status;
}

static json_t *error_object(const fp_error *err, json_t *details)
{
    json_t *error = json_pack("{ss so}", "code", fp_code_name(err->code), "message",
                              fp_json_bytes(err->message));
    if (err->code == FP_OVER_QUOTA || err->code == FP_FULL)
        json_object_set_new(error, "retry_after_s", json_integer(err->retry_after_s));
    json_object_update_missing(error, details);
    return error;
}

/* Success is not claimed for a call with no row. What it did is in the error. */
static json_t *unrecorded(const fp_call *call, bool ok, json_t *output, fp_error *err)
{
    g_autoptr(json_t) details = json_pack("{sO}", ok ? "result" : "error", output);
    if (ok)
        fp_error_prefix(err, "%s finished, but is not in the ledger", call->tool->name);
    else
        fp_error_set(err, FP_UNAVAILABLE, "%.900s (and the ledger could not record this)",
                     json_string_value(json_object_get(output, "message")));
    err->code = FP_UNAVAILABLE;
    json_t *error = error_object(err, details);
    fp_record_set_output(call, false, error);
    return error;
}

/* With no `args`, the call is refused and `err` says why. */
static json_t *dispatch(const fp_caller *caller, const char *name, json_t *args, fp_error *err)
{
    g_auto(fp_record) record = { 0 };
    g_autoptr(json_t) result = json_object();
    g_autoptr(json_t) details = json_object();
    fp_autotool tool = fp_registry_find_for(caller->tenant, name);
    fp_call call = { .tool = tool,
                     .caller = caller,
                     .request_id = fp_id_new(),
                     .result = result,
                     .details = details,
                     .record = &record };
    if (args && fp_args_check_size(args, err) < 0)
        args = NULL;
    const fp_router *cluster = args && tool ? fp_router_get() : NULL;
    json_t *answered_elsewhere = NULL;
    bool may_run =
        args && (!cluster || cluster->before(caller, tool, args, &answered_elsewhere, err) == 0);
    if (answered_elsewhere)
        return answered_elsewhere;
    fp_record_begin(&record, &call, name, args);
    bool ok = may_run &&
              (caller->tenant ? run_for_tenant : run_tool)(&call, name, args, err) >= 0 &&
              (!cluster || cluster->after(&call, err) == 0);
    G_GNUC_UNUSED g_autoptr(json_t) valid_args = call.args;

    if (fp_caller_is_inside(caller)) /* Its refusals too belong to its sandbox. */
        fp_id_parse(caller->scope->sandbox, &call.sandbox);
    g_autoptr(json_t) output = ok ? json_incref(result) : error_object(err, details);
    g_autoptr(json_t) failure = NULL;
    if (fp_record_finish(&call, ok, output, err) < 0) {
        failure = unrecorded(&call, ok, output, err);
        ok = false;
    }
    fp_metrics_count(call.tool, ok ? "ok" : fp_code_name(err->code), record.elapsed_ms / 1000);
    return json_pack("{sb so ss ss ss sf sO}", "ok", ok, "tool", fp_json_bytes(name), "request_id",
                     call.request_id.text, "input_sha256", record.input_hash.text, "output_sha256",
                     record.output_hash.text, "elapsed_ms", record.elapsed_ms,
                     ok ? "result" : "error", failure ? failure : output);
}

json_t *fp_dispatch(const fp_caller *caller, const char *tool, json_t *args)
{
    fp_error err = { FP_UNAVAILABLE };
    g_autoptr(json_t) given = args && !json_is_null(args) ? json_incref(args) : json_object();
    return dispatch(caller, tool, given, &err);
}

static json_t *parse_args(const char *text, size_t size, fp_error *err)
{
    if (size > FP_ARGS_MAX_BYTES) {
        fp_error_set(err, FP_TOO_LARGE, "the arguments are larger than %s",
                     fp_format_size(FP_ARGS_MAX_BYTES).text);
        return NULL;
    }
    if (fp_json_check_weight(text, size, err) < 0)
        return NULL;
    size_t start = fp_bom_length(text);
    if (start + strspn(text + start, " \t\r\n") == size)
        return json_object();
    json_error_t fault;
    json_t *args = json_loadb(text + start, size - start,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    if (!args) {
        char *excerpt = strstr(fault.text, " near '"); /* It may quote a secret. */
        if (excerpt)
            *excerpt = '\0';
        fp_error_set(err, FP_INVALID_ARGS, "the arguments are not JSON: %s at line %d, column %d",
                     fault.text, fault.line, fault.column);
    }
    return args;
}

json_t *fp_dispatch_text(const fp_caller *caller, const char *tool, const char *text, size_t size)
{
    fp_error err = { FP_INVALID_ARGS };
    g_autoptr(json_t) args = parse_args(text, size, &err);
    return args ? fp_dispatch(caller, tool, args) : dispatch(caller, tool, NULL, &err);
}
