#include "base/units.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static const fp_option terms_options[] = {
    { "--policy", "FILE", "policy" },
    { "--sandboxes", "N", "sandboxes" },
    { "--running", "N", "running" },
    { "--memory", "SIZE", "memory" },
    { "--disk", "SIZE", "disk" },
    { "--calls-per-s", "N", "calls_per_s" },
    { 0 },
};

const fp_command fp_command_tenant_add = {
    .name = "tenant add",
    .usage = "NAME",
    .summary = "Add a tenant, with a ceiling policy and quotas",
    .examples =
        (const fp_example[]){
            { "forkpen tenant add acme --running 4 --disk 10g", "With two quotas" }, { 0 } },
    .options = terms_options,
    .tool = &fp_tool_tenant_add,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "tenant",
    .reports = true,
};

const fp_command fp_command_tenant_set = {
    .name = "tenant set",
    .usage = "NAME",
    .summary = "Change a tenant's ceiling policy or quotas",
    .examples = (const fp_example[]){ { "forkpen tenant set acme --memory 8g --lift disk",
                                        "Set one quota, and end another" },
                                      { 0 } },
    .options = (const fp_option[]){ { "--lift", "QUOTA", "lift" }, { 0 } },
    .shared_options = terms_options,
    .tool = &fp_tool_tenant_set,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "tenant",
    .reports = true,
};

static fp_quantity amount(const json_t *value, bool is_size)
{
    fp_quantity count;
    g_snprintf(count.text, sizeof count.text, "%lld", json_integer_value(value));
    return is_size ? fp_format_size(json_integer_value(value)) : count;
}

static void add_share(fp_table *table, const json_t *tenant, const char *name, bool is_size)
{
    const json_t *most = json_object_get(json_object_get(tenant, "quotas"), name);
    fp_table_add(table, "%s%s%s",
                 amount(json_object_get(json_object_get(tenant, "usage"), name), is_size).text,
                 json_is_null(most) ? "" : " of ",
                 json_is_null(most) ? "" : amount(most, is_size).text);
}

static void print_tenants(const fp_invocation *cli, json_t *tenants)
{
    static const char *const headings[] = { "TENANT", "SANDBOXES", "RUNNING", "MEMORY",
                                            "DISK",   "CALLS",     "CPU" };
    g_autoptr(fp_table) table = fp_table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        fp_table_add(table, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(tenants); i++) {
        const json_t *tenant = json_array_get(tenants, i), *used = json_object_get(tenant, "usage");
        fp_table_add(table, "%s", fp_cli_text(tenant, "tenant"));
        add_share(table, tenant, "sandboxes", false);
        add_share(table, tenant, "running", false);
        add_share(table, tenant, "memory", true);
        add_share(table, tenant, "disk", true);
        fp_table_add(table, "%s", amount(json_object_get(used, "calls"), false).text);
        fp_table_add(
            table, "%s",
            fp_format_duration(json_number_value(json_object_get(used, "cpu_time_s"))).text);
    }
    fp_table_print_whole(table, cli);
}

static const fp_listing listing = {
    "tenants",
    .print = print_tenants,
    .none = "No tenants. `forkpen tenant add NAME` adds one.",
};

const fp_command fp_command_tenant_ls = {
    .name = "tenant ls",
    .summary = "List the tenants",
    .examples =
        (const fp_example[]){ { "forkpen tenant ls", "With what each uses of its quotas" }, { 0 } },
    .tool = &fp_tool_tenant_list,
    .reports = true,
    .listing = &listing,
};

static void print_usage(const fp_invocation *cli, json_t *tenant)
{
    g_autoptr(json_t) one = json_pack("[O]", tenant);
    print_tenants(cli, one);
}

const fp_command fp_command_tenant_usage = {
    .name = "tenant usage",
    .usage = "NAME",
    .summary = "Report a tenant's calls, CPU time and disk",
    .examples = (const fp_example[]){ { "forkpen tenant usage acme --json", "For a bill" }, { 0 } },
    .tool = &fp_tool_tenant_usage,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "tenant",
    .reports = true,
    .show = print_usage,
};

const fp_command fp_command_tenant_rm = {
    .name = "tenant rm",
    .usage = "NAME...",
    .summary = "Remove tenants, and erase their data",
    .details = "This cannot be undone. The ledger keeps only the hashes of their rows, and still "
               "verifies.",
    .examples =
        (const fp_example[]){ { "forkpen tenant rm acme", "Its tokens stop working at once" },
                              { 0 } },
    .tool = &fp_tool_tenant_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "tenant",
    .run = fp_cli_call_for_each,
};
