/* Commands for registered tools, and for the engine behind web_search. */
#include "base/bom.h"
#include "base/files.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

#define TENANT_OPTION             \
    {                             \
        "--tenant", "T", "tenant" \
    }

enum {
    LARGEST_FILE = 1 << 20
};

static json_t *read_manifest(const fp_caller *caller, const char *file, fp_error *err)
{
    g_autofree char *path = fp_caller_path(caller, file, err);
    if (!path)
        return NULL;
    fp_autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    g_autoptr(GString) text = fp_read_input(fd, LARGEST_FILE, file, err);
    if (!text)
        return NULL;
    json_error_t fault;
    size_t start = fp_bom_length(text->str);
    g_autoptr(json_t) manifest =
        json_loadb(text->str + start, text->len - start, JSON_REJECT_DUPLICATES, &fault);
    if (json_is_object(manifest))
        return g_steal_pointer(&manifest);
    fp_error_set(err, FP_INVALID_ARGS, "%s: line %d: %s; a manifest is one JSON object", file,
                 manifest ? 1 : fault.line, manifest ? "this is an array" : fault.text);
    return NULL;
}

static int add(fp_invocation *cli)
{
    fp_error err;
    g_autoptr(json_t) manifest = read_manifest(&cli->caller, fp_cli_operand(cli, 0), &err);
    if (!manifest)
        return fp_cli_fail(cli, "%s", err.message);
    /* As MCP spells them. */
    static const char *const spellings[][2] = { { "inputSchema", "input_schema" },
                                                { "outputSchema", "output_schema" } };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (json_object_set(cli->args, spellings[i][1],
                            json_object_get(manifest, spellings[i][0])) == 0)
            json_object_del(manifest, spellings[i][0]);
    json_object_update_missing(cli->args, manifest);
    return fp_cli_report(cli);
}

const fp_command fp_command_tool_add = {
    .name = "tool add",
    .usage = "MANIFEST",
    .summary = "Register a program or an HTTP callback as a tool",
    .details = "MANIFEST is a JSON file with name, description, input_schema, and command or url.",
    .examples =
        (const fp_example[]){ { "forkpen tool add word_count.json", "Every front then has it" },
                              { 0 } },
    .options = (const fp_option[]){ { "--replace", NULL, "replace" },
                                    { "--for-tenants", NULL, "for_tenants" },
                                    TENANT_OPTION,
                                    { 0 } },
    .tool = &fp_tool_tool_add,
    .min_operands = 1,
    .max_operands = 1,
    .reports = true,
    .run = add,
};

static const fp_column columns[] = {
    { "NAME", "name" },
    { "KIND", "kind" },
    { "FAMILY", "family" },
    { "DESCRIPTION", "description" },
    { 0 },
};

static const fp_listing listing = {
    "tools",
    columns,
    .none = "No registered tools. `forkpen tool add` registers one.",
};

const fp_command fp_command_tool_ls = {
    .name = "tool ls",
    .summary = "List the tools that are not built in",
    .examples = (const fp_example[]){ { "forkpen tool ls --json", "With their manifests" }, { 0 } },
    .options = (const fp_option[]){ TENANT_OPTION, { 0 } },
    .tool = &fp_tool_tool_list,
    .reports = true,
    .listing = &listing,
};

#define ON_ONE_WORD .min_operands = 1, .max_operands = 1, .reports = true

const fp_command fp_command_tool_rm = {
    .name = "tool rm",
    .usage = "NAME",
    .summary = "Remove a registered tool",
    .examples =
        (const fp_example[]){ { "forkpen tool rm word_count", "Calls under way finish" }, { 0 } },
    .options = (const fp_option[]){ TENANT_OPTION, { 0 } },
    .tool = &fp_tool_tool_remove,
    .operand_arg = "name",
    ON_ONE_WORD,
};

static const fp_example search_examples[] = {
    { "forkpen search set searxng --url https://search.example.org/search", "Your own instance" },
    { "forkpen search set brave --secret BRAVE_KEY", "After `forkpen secret set`" },
    { 0 },
};

const fp_command fp_command_search_set = {
    .name = "search set",
    .usage = "searxng|brave|none",
    .summary = "Choose the engine behind web_search",
    .examples = search_examples,
    .options = (const fp_option[]){ { "--url", "URL", "url" },
                                    { "--secret", "NAME", "secret" },
                                    { "--for-tenants", NULL, "for_tenants" },
                                    { "--from-inside", NULL, "from_inside" },
                                    { 0 } },
    .tool = &fp_tool_search_set,
    .operand_arg = "kind",
    ON_ONE_WORD,
};
