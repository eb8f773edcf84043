/* Registered tools. The administrator's rows have "" as their tenant. */
#include "core/args.h"
#include "history/query.h"
#include "tools/custom/custom.h"
#include "tools/page.h"
#include "tools/tools.h"

/* A tenant's own tool comes before a shared one that was later given the same name. */
#define VISIBLE_TO_TENANT                                                           \
    "FROM custom_tools AS t WHERE (tenant = ?1 OR (tenant = '' AND shared AND NOT " \
    "EXISTS (SELECT 1 FROM custom_tools WHERE tenant = ?1 AND name = t.name)))"

enum {
    MOST_TOOLS = 200 /* for each tenant */
};

static json_t *next_manifest(fp_query *query, fp_error *err)
{
    return query && fp_query_step(query, err) > 0
               ? json_loads(fp_query_text(query, 0), JSON_ALLOW_NUL, NULL)
               : NULL;
}

static const fp_tool *find(const char *tenant, const char *name)
{
    fp_error ignored;
    json_t *shipped = json_object_get(fp_shipped_manifests(), name);
    if (shipped)
        return fp_custom_tool_new(shipped, true);
    g_autoptr(fp_query) query =
        fp_select_rows(&ignored, "SELECT manifest " VISIBLE_TO_TENANT " AND name = ?2", "tt",
                       tenant ? tenant : "", name);
    g_autoptr(json_t) manifest = next_manifest(query, &ignored);
    return manifest ? fp_custom_tool_new(manifest, false) : NULL;
}

static void add_all(const char *tenant, GPtrArray *tools)
{
    fp_error ignored;
    const char *name;
    json_t *manifest, *shipped = fp_shipped_manifests();
    json_object_foreach (shipped, name, manifest)
        g_ptr_array_add(tools, (void *)fp_custom_tool_new(manifest, true));
    g_autoptr(fp_query) query = fp_select_rows(
        &ignored, "SELECT manifest " VISIBLE_TO_TENANT " ORDER BY name", "t", tenant ? tenant : "");
    for (; (manifest = next_manifest(query, &ignored)); json_decref(manifest)) {
        name = json_string_value(json_object_get(manifest, "name"));
        if (!fp_registry_find(name) && !json_object_get(shipped, name))
            g_ptr_array_add(tools, (void *)fp_custom_tool_new(manifest, false));
    }
}

const fp_tool_source fp_custom_tools = { find, add_all };

/* NULL if the administrator names a tenant that does not exist. */
static const char *owner_for(const fp_call *call, fp_error *err)
{
    g_auto(fp_tenant) found = { 0 };
    const char *named = fp_arg_string(call, "tenant");
    if (named)
        return fp_tenant_find(named, &found, err) < 0 ? NULL : named;
    return call->caller->tenant ? call->caller->tenant : "";
}

/* A tool is offered to all of a tenant's users. */
static int check_not_narrowed(const fp_call *call, fp_error *err)
{
    return call->caller->user
               ? fp_fail(err, FP_DENIED, "%s needs a token for the whole tenant, not for one user",
                         call->tool->name)
               : 0;
}

typedef struct {
    const char *owner, *name, *text;
    bool is_shared, replaces;
} registration;

static int insert(void *context, fp_error *err)
{
    const registration *new = context;
    int exists = fp_execute(err, "SELECT 1 FROM custom_tools WHERE tenant = ? AND name = ?", "tt",
                            new->owner, new->name);
    int is_full = fp_execute(err, "SELECT 1 FROM custom_tools WHERE tenant = ? LIMIT 1 OFFSET ?",
                             "ti", new->owner, (int64_t)MOST_TOOLS - 1);
    if (exists < 0 || is_full < 0)
        return -1;
    if (exists && !new->replaces)
        return fp_fail(err, FP_ALREADY_EXISTS, "a tool is named %s already; pass replace",
                       new->name);
    if (is_full && !exists)
        return fp_fail(err, FP_TOO_LARGE, "there are %d tools already; remove one", MOST_TOOLS);
    return fp_execute(err, "INSERT OR REPLACE INTO custom_tools VALUES (?, ?, ?, ?)", "ttft",
                      new->owner, new->name, new->is_shared, new->text);
}

static json_t *manifest_of(const fp_call *call, fp_error *err)
{
    g_autoptr(json_t) given = json_copy(call->args);
    json_object_del(given, "tenant");
    json_object_del(given, "replace");
    /* Else a tenant whose ceiling has no commands would get them by registering one. */
    if (call->caller->tenant)
        json_object_set_new(given, "family", json_string(fp_family_name(FP_FAMILY_COMMANDS)));
    return fp_manifest_prepare(given, err);
}

static int add(fp_call *call, fp_error *err)
{
    const char *owner = owner_for(call, err), *name = fp_arg_string(call, "name");
    g_autoptr(json_t) manifest =
        owner && check_not_narrowed(call, err) == 0 ? manifest_of(call, err) : NULL;
    if (!manifest || fp_custom_check_callback(manifest, err) < 0)
        return -1;
    if (fp_registry_find(name) || json_object_get(fp_shipped_manifests(), name))
        return fp_fail(err, FP_ALREADY_EXISTS,
                       "%s is one of forkpen's own tools; choose another name", name);
    if (*owner && fp_arg_boolean(call, "for_tenants"))
        return fp_fail(err, FP_INVALID_ARGS, "give either tenant or for_tenants");
    g_autofree char *text = fp_json_text(manifest, JSON_COMPACT);
    registration new = { owner, name, text, fp_arg_boolean(call, "for_tenants"),
                         fp_arg_boolean(call, "replace") };
    if (fp_call_require_started(call, err) < 0 || fp_db_transaction(insert, &new, err) < 0)
        return -1;
    return json_object_set_new(call->result, "name", json_string(name));
}

#define TENANT_ARG                                   \
    {                                                \
        "tenant", FP_STRING, "For this tenant alone" \
    }

const fp_tool fp_tool_tool_add = {
    .name = "tool_add",
    .help = "Register a program or an HTTP callback as a tool. The arguments are its manifest.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = fp_manifest_args,
    .shared_args = (const fp_arg[]){ { "replace", FP_BOOLEAN, "Replace a tool of that name",
                                       .for_tenants = true },
                                     TENANT_ARG,
                                     { 0 } },
    .run = add,
};

static json_t *describe(const fp_call *call, const fp_custom_tool *custom)
{
    json_t *shown = json_deep_copy(custom->manifest);
    const char *kind = custom->part.is_shipped ? "installed"
                       : custom->part.argv     ? "program"
                                               : "callback";
    json_object_update_new(
        shown, json_pack("{ss ss}", "kind", kind, "family", fp_family_name(custom->tool.family)));
    if (call->caller->tenant) {
        json_object_del(shown, "url");
        json_object_del(shown, "secret");
    }
    return shown;
}

static int list(fp_call *call, fp_error *err)
{
    const char *owner = owner_for(call, err);
    if (!owner)
        return -1;
    g_autoptr(GPtrArray) tools = fp_registry_list_for(*owner ? owner : NULL);
    int64_t offset = fp_arg_integer(call, "offset", 0),
            limit = MAX(fp_arg_integer(call, "limit", 100), 1), seen = 0;
    json_t *page = json_array();
    for (guint i = 0; i < tools->len; i++)
        if (((const fp_tool *)tools->pdata[i])->custom && seen++ >= offset &&
            seen <= offset + limit)
            json_array_append_new(page, describe(call, tools->pdata[i]));
    if (seen > offset + limit)
        json_object_set_new(call->result, "next_offset", json_integer(offset + limit));
    return json_object_set_new(call->result, "tools", page);
}

const fp_tool fp_tool_tool_list = {
    .name = "tool_list",
    .help = "List the manifests of the tools that are not built in.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args =
        (const fp_arg[]){
            { "tenant", FP_STRING, "Those that this tenant has" },
            FP_OFFSET_ARG,
            { "limit", FP_INTEGER, "How many to return: 100", .for_tenants = true },
            { 0 },
        },
    .run = list,
};

static int remove_tool(fp_call *call, fp_error *err)
{
    const char *owner = owner_for(call, err), *name = fp_arg_string(call, "name");
    if (!owner || check_not_narrowed(call, err) < 0 || fp_call_require_started(call, err) < 0)
        return -1;
    int removed =
        fp_execute(err, "DELETE FROM custom_tools WHERE tenant = ? AND name = ? RETURNING 1", "tt",
                   owner, name);
    if (removed == 0)
        return fp_fail(err, FP_NOT_FOUND,
                       "you have registered no tool '%.64s'; tool_list shows them", name);
    return removed < 0 ? -1 : json_object_set_new(call->result, "name", json_string(name));
}

const fp_tool fp_tool_tool_remove = {
    .name = "tool_remove",
    .help = "Remove a registered tool.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ { "name", FP_STRING, "The tool's", .required = true,
                                .for_tenants = true },
                              TENANT_ARG,
                              { 0 } },
    .run = remove_tool,
};
