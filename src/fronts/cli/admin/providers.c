#include "base/files.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/network/secrets.h"
#include "services/fields.h"
#include "services/kinds.h"
#include "tools/tools.h"

#define TENANT_OPTION                \
    {                                \
        "--tenant", "NAME", "tenant" \
    }

enum {
    LARGEST_FILE = 64 << 10
};

static GString *read_host_file(fp_invocation *cli, const char *name)
{
    fp_error err;
    g_autofree char *path = fp_caller_path(&cli->caller, name, &err);
    fp_autoclose int file = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    GString *content = file < 0 ? NULL : fp_read_all(file, LARGEST_FILE);
    if (!content)
        fp_cli_fail(cli, "cannot read %s: %s", name, path ? g_strerror(errno) : err.message);
    return content;
}

/* NULL, having said why. */
static GString *read_source(fp_invocation *cli, const fp_field *field, const char *source)
{
    if (g_str_equal(source, "-"))
        return fp_cli_read_secret(cli);
    if (g_str_has_prefix(source, "file:"))
        return read_host_file(cli, source + strlen("file:"));
    if (g_str_has_prefix(source, "env:")) {
        const char *value = g_environ_getenv(cli->caller.environment, source + strlen("env:"));
        if (!value)
            fp_cli_fail(cli, "%s is not set", source + strlen("env:"));
        return value ? g_string_new(value) : NULL;
    }
    if (field && field->secret) {
        fp_cli_fail(cli,
                    "other users can read a command line; write %s=env:VARIABLE, %s=file:PATH, or "
                    "%s=- for stdin",
                    field->name, field->name, field->name);
        return NULL;
    }
    fp_error ignored; /* the tool then says what a path must be */
    g_autofree char *absolute = field && field->type == FP_FIELD_PATH
                                    ? fp_caller_path(&cli->caller, source, &ignored)
                                    : NULL;
    g_autofree char *path = absolute ? g_canonicalize_filename(absolute, NULL) : NULL;
    return g_string_new(path ? path : source);
}

static int add(fp_invocation *cli)
{
    fp_error err;
    const fp_service_kind *kind = fp_service_kind_named(fp_cli_operand(cli, 1), &err);
    if (!kind)
        return fp_cli_misuse(cli, "%s", err.message);
    json_t *settings = json_object();
    json_object_update_new(cli->args,
                           json_pack("{ss so}", "kind", kind->name, "settings", settings));
    const char *word;
    for (size_t i = 2; (word = fp_cli_operand(cli, i)); i++) {
        g_auto(GStrv) sides = g_strsplit(word, "=", 2);
        if (g_strv_length(sides) < 2)
            return fp_cli_misuse(cli, "write each setting as NAME=VALUE");
        g_autoptr(GString) value = read_source(cli, fp_field_named(kind, sides[0]), sides[1]);
        if (!value)
            return FP_EXIT_FAILURE;
        fp_cli_chomp(value);
        json_object_set_new_nocheck(settings, sides[0],
                                    json_stringn_nocheck(value->str, value->len));
    }
    return fp_cli_report(cli);
}

static const fp_example add_examples[] = {
    { "forkpen provider add build ssh host=build.example.org user=ci agent=true",
      "Sign in with your SSH agent, and check the host in ~/.ssh/known_hosts" },
    { "forkpen provider add cloud e2b api_key=env:E2B_API_KEY --tenant acme --default",
      "Where a tenant's sandboxes run unless they say otherwise" },
    { 0 },
};

const fp_command fp_command_provider_add = {
    .name = "provider add",
    .usage = "NAME KIND [SETTING=VALUE...]",
    .summary = "Store the settings of a place that runs sandboxes or keeps workspaces",
    .details = "A value may be env:VARIABLE, file:PATH, or - for stdin; a credential must be. "
               "`forkpen provider kinds` lists the kinds and their settings.",
    .examples = add_examples,
    .options = (const fp_option[]){ { "--default", NULL, "default" }, TENANT_OPTION, { 0 } },
    .tool = &fp_tool_provider_add,
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .operand_arg = "name",
    .reports = true,
    .run = add,
};

const fp_command fp_command_provider_test = {
    .name = "provider test",
    .usage = "NAME",
    .summary = "Check that a provider can be reached and used",
    .examples =
        (const fp_example[]){ { "forkpen provider test build", "Exits 1 with the cause if not" },
                              { 0 } },
    .options = (const fp_option[]){ TENANT_OPTION, { 0 } },
    .tool = &fp_tool_provider_test,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "name",
    .reports = true,
    .show = fp_cli_print_fields,
};

static void add_row(fp_table *table, const json_t *provider)
{
    g_autoptr(GString) settings =
        g_string_new(json_string_value(json_object_get(provider, "problem")));
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(provider, "settings"), key, value)
        g_string_append_printf(settings, "%s%s=%s", settings->len ? " " : "", key,
                               json_string_value(value));
    fp_table_add(table, "%s", fp_cli_text(provider, "name"));
    fp_table_add(table, "%s", fp_cli_text(provider, "kind"));
    fp_table_add(table, "%s",
                 json_is_true(json_object_get(provider, "default"))
                     ? fp_cli_text(provider, "purpose")
                     : "-");
    fp_table_add(table, "%s", settings->str);
}

static void print_providers(const fp_invocation *cli, json_t *result)
{
    const json_t *providers = json_object_get(result, "providers");
    g_autoptr(fp_table) table = fp_table_new(4);
    static const char *const headings[] = { "NAME", "KIND", "DEFAULT FOR", "SETTINGS" };
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        fp_table_add(table, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(providers); i++)
        add_row(table, json_array_get(providers, i));
    if (json_array_size(providers) > 0)
        fp_table_print(table, cli);
    else
        fp_cli_hint(
            cli, "No providers. `forkpen provider add` stores one, and --tenant lists a tenant's.");
}

const fp_command fp_command_provider_ls = {
    .name = "provider ls",
    .summary = "List the stored providers, with credentials masked",
    .examples =
        (const fp_example[]){ { "forkpen provider ls --tenant acme", "Those of one tenant" },
                              { 0 } },
    .options = (const fp_option[]){ TENANT_OPTION, { 0 } },
    .tool = &fp_tool_provider_list,
    .reports = true,
    .show = print_providers,
};

const fp_command fp_command_provider_default = {
    .name = "provider default",
    .usage = "NAME",
    .summary = "Use a provider where none is named",
    .examples =
        (const fp_example[]){
            { "forkpen provider default build --unset", "Go back to native sandboxes" }, { 0 } },
    .options = (const fp_option[]){ { "--unset", NULL, "unset" }, TENANT_OPTION, { 0 } },
    .tool = &fp_tool_provider_default,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "name",
    .reports = true,
};

const fp_command fp_command_provider_rm = {
    .name = "provider rm",
    .usage = "NAME...",
    .summary = "Forget providers and their credentials",
    .examples = (const fp_example[]){ { "forkpen provider rm build", "By name" }, { 0 } },
    .options = (const fp_option[]){ TENANT_OPTION, { 0 } },
    .tool = &fp_tool_provider_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "name",
    .run = fp_cli_call_for_each,
};

static void print_kinds(const fp_invocation *cli, json_t *result)
{
    static const fp_column kind_columns[] = {
        { "KIND", "name" }, { "FOR", "purpose" }, { "ABOUT", "help" }, { 0 }
    };
    static const fp_column setting_columns[] = { { "SETTING", "name" },
                                                 { "REQUIRED", "required" },
                                                 { "SECRET", "secret" },
                                                 { "DEFAULT", "default" },
                                                 { "VARIABLE", "variable" },
                                                 { "ABOUT", "help" },
                                                 { 0 } };
    json_t *kinds = json_object_get(result, "kinds");
    if (fp_cli_operand(cli, 0))
        fp_cli_print_rows(cli, setting_columns,
                          json_object_get(json_array_get(kinds, 0), "settings"));
    else
        fp_cli_print_rows(cli, kind_columns, kinds);
}

const fp_command fp_command_provider_kinds = {
    .name = "provider kinds",
    .usage = "[KIND]",
    .summary = "List the kinds of provider, or the settings of one",
    .examples = (const fp_example[]){ { "forkpen provider kinds ssh", "Its settings" }, { 0 } },
    .tool = &fp_tool_provider_kinds,
    .max_operands = 1,
    .operand_arg = "kind",
    .reports = true,
    .show = print_kinds,
};
