/* Tools that keep the settings of providers and storage targets. None gives a credential back. */
#include "core/record.h"
#include "services/fields.h"
#include "services/kinds.h"
#include "services/loan.h"
#include "services/store.h"
#include "tools/tools.h"

#define NAME_ARG                                                                        \
    {                                                                                   \
        "name", FP_STRING, "The provider's name", .required = true, .for_tenants = true \
    }
#define TENANT_ARG                                                        \
    {                                                                     \
        "tenant", FP_STRING, "For this tenant, not for the administrator" \
    }

static int find_access(fp_call *call, fp_service_access *access, fp_error *err)
{
    const char *other = fp_arg_string(call, "tenant");
    g_auto(fp_tenant) found = { 0 };
    *access = (fp_service_access){ other ? other : call->caller->tenant,
                                   fp_caller_is_administrator(call->caller) };
    if (other && fp_tenant_find(other, &found, err) < 0)
        return -1;
    if (other)
        fp_record_concern(call, other);
    return call->tool->effect == FP_CHANGES_HOST ? fp_call_require_started(call, err) : 0;
}

static int add(fp_call *call, fp_error *err)
{
    fp_service_access access;
    const char *name = fp_arg_string(call, "name");
    const fp_service_kind *kind = fp_service_kind_named(fp_arg_string(call, "kind"), err);
    if (!kind || find_access(call, &access, err) < 0 ||
        fp_service_store(access, name, kind, json_object_get(call->args, "settings"), err) < 0)
        return -1;
    if (fp_arg_boolean(call, "default") &&
        fp_service_set_default(access.tenant, name, true, err) < 0)
        return -1;
    return json_object_update_new(call->result,
                                  json_pack("{ss ss}", "name", name, "kind", kind->name));
}

const fp_tool fp_tool_provider_add = {
    .name = "provider_add",
    .help = "Store or replace the settings of a place that runs sandboxes or keeps workspaces.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            NAME_ARG,
            { "kind", FP_STRING, "One that provider_kinds lists", .required = true,
              .for_tenants = true },
            { "settings", FP_STRING_MAP, "That kind's settings, credentials included",
              .secret = true, .for_tenants = true },
            { "default", FP_BOOLEAN, "Use it where none is named", .for_tenants = true },
            TENANT_ARG,
            { 0 },
        },
    .run = add,
};

static int test(fp_call *call, fp_error *err)
{
    fp_service_access access;
    g_autoptr(fp_service) service =
        find_access(call, &access, err) < 0
            ? NULL
            : fp_service_find(access.tenant, fp_arg_string(call, "name"), err);
    if (!service)
        return -1;
    bool is_remote = service->kind->purpose == FP_RUNS_SANDBOXES && !service->kind->administrators;
    g_auto(GStrv) lent = fp_loan_select(service->kind, call->caller->environment);
    if (fp_fields_complete(service, is_remote ? lent : call->caller->environment, err) < 0)
        return -1;
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++)
        if (field->secret)
            fp_call_add_secret(call, fp_service_text(service, field->name));
    json_object_update_new(
        call->result, json_pack("{ss ss}", "name", service->name, "kind", service->kind->name));
    return service->kind->test ? service->kind->test(service, call->result, err) : 0;
}

const fp_tool fp_tool_provider_test = {
    .name = "provider_test",
    .help = "Reach a provider with its settings, and say what is wrong or what was found.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ NAME_ARG, TENANT_ARG, { 0 } },
    .run = test,
};

static int list(fp_call *call, fp_error *err)
{
    fp_service_access access;
    return find_access(call, &access, err) < 0
               ? -1
               : json_object_set_new(call->result, "providers", fp_service_list(access, err));
}

const fp_tool fp_tool_provider_list = {
    .name = "provider_list",
    .help = "List the stored providers, of which there are at most 100, with credentials masked.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = (const fp_arg[]){ TENANT_ARG, { 0 } },
    .run = list,
};

static int set_default(fp_call *call, fp_error *err)
{
    fp_service_access access;
    return find_access(call, &access, err) < 0
               ? -1
               : fp_service_set_default(access.tenant, fp_arg_string(call, "name"),
                                        !fp_arg_boolean(call, "unset"), err);
}

const fp_tool fp_tool_provider_default = {
    .name = "provider_default",
    .help = "Make a provider the one that is used where none is named.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            NAME_ARG,
            { "unset", FP_BOOLEAN, "Make it the default no longer", .for_tenants = true },
            TENANT_ARG,
            { 0 },
        },
    .run = set_default,
};

static int remove_provider(fp_call *call, fp_error *err)
{
    fp_service_access access;
    return find_access(call, &access, err) < 0
               ? -1
               : fp_service_remove(access, fp_arg_string(call, "name"), err);
}

const fp_tool fp_tool_provider_remove = {
    .name = "provider_remove",
    .help = "Forget a provider and its credentials.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ NAME_ARG, TENANT_ARG, { 0 } },
    .run = remove_provider,
};

static json_t *describe_kind(const fp_service_kind *kind)
{
    json_t *fields = json_array();
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(kind, i)); i++)
        json_array_append_new(fields, json_pack("{ss ss? sb sb sb ss* ss*}", "name", field->name,
                                                "help", field->help, "required", field->required,
                                                "secret", field->secret, "administrator_only",
                                                fp_field_is_administrators(field), "variable",
                                                field->variable, "default", field->fallback));
    return json_pack("{ss ss? ss sb so}", "name", kind->name, "help", kind->help, "purpose",
                     fp_purpose_name(kind->purpose), "administrator_only", kind->administrators,
                     "settings", fields);
}

static int list_kinds(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "kind");
    if (name && !fp_service_kind_named(name, err))
        return -1;
    json_t *kinds = json_array();
    for (const fp_service_kind *const *kind = fp_service_kinds; *kind; kind++)
        if (!name || g_str_equal(name, (*kind)->name))
            json_array_append_new(kinds, describe_kind(*kind));
    return json_object_set_new(call->result, "kinds", kinds);
}

const fp_tool fp_tool_provider_kinds = {
    .name = "provider_kinds",
    .help = "List the kinds of provider, and the settings of each.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = (const fp_arg[]){ { "kind", FP_STRING, "Only this kind", .for_tenants = true }, { 0 } },
    .run = list_kinds,
};
