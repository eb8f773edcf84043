#include "fronts/cli/supplies/assets.h"

#include "base/units.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static const fp_option naming[] = {
    { "--app", "APP", "app" },
    { "--skill", "NAME", "skill_name" },
    { "--tenant", "TENANT", "tenant" },
    { 0 },
};

static const fp_option of_either[] = { { "--published", NULL, "published" }, { 0 } };

static void print_file(const fp_invocation *cli, json_t *result)
{
    const char *file = json_string_value(json_object_get(result, "file"));
    if (file)
        fp_cli_print(cli, "%s", file);
}

int fp_cli_list_sized(fp_invocation *cli, const char *list, const fp_column *columns)
{
    json_t *rows = fp_cli_call_paged(cli, list);
    for (size_t i = 0; !cli->json && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_int_t bytes = json_integer_value(json_object_get(row, "bytes"));
        json_object_set_new(row, "bytes", json_string(fp_format_size(bytes).text));
    }
    return fp_cli_show_rows(cli, &(fp_listing){ list, columns }, rows);
}

static int pack(fp_invocation *cli)
{
    if (!json_object_get(cli->args, "file"))
        json_object_set_new(cli->args, "file", json_string("."));
    return fp_cli_report(cli);
}

const fp_command fp_command_skill_pack = {
    .name = "skill pack",
    .usage = "[FILE]",
    .summary = "Pack a skill with its files and its lock as a zip",
    .details = "It prints the archive's path: by default NAME.zip in the current folder. `create "
               "--skill` and `skill import` take it.",
    .examples =
        (const fp_example[]){ { "forkpen skill pack research/", "Writes research.zip" },
                              { "forkpen skill pack --skill research -o r.tar", "A stored one" },
                              { 0 } },
    .options = (const fp_option[]){ { "-o", "FILE", "file",
                                      "Where to write it; a tar if it ends in .tar" },
                                    { "--published", NULL, "published" },
                                    { 0 } },
    .shared_options = naming,
    .tool = &fp_tool_skill_pack,
    .max_operands = 1,
    .operand_arg = "skill",
    .reports = true,
    .run = pack,
    .show = print_file,
};

static int import(fp_invocation *cli)
{
    json_object_set_new(cli->args, "as_skill", json_true());
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (result && !fp_cli_option(cli, "--draft")) {
        g_autoptr(json_t) draft = result;
        g_autoptr(json_t) args = json_pack(
            "{sO sO* sO*}", "skill_name", json_object_get(draft, "skill"), "app",
            json_object_get(draft, "app"), "tenant", json_object_get(cli->args, "tenant"));
        result = fp_cli_call_tool(cli, fp_tool_asset_publish.name, args, NULL);
    }
    return fp_cli_show(cli, result);
}

const fp_command fp_command_skill_import = {
    .name = "skill import",
    .usage = "FILE",
    .summary = "Store and publish a skill from a zip, a folder or a file",
    .details = "It prints the name to give `create --skill-name`.",
    .examples =
        (const fp_example[]){ { "forkpen skill import research.zip", "From `skill pack`" }, { 0 } },
    .options = (const fp_option[]){ { "--draft", .help = "Do not publish it" }, { 0 } },
    .shared_options = naming,
    .tool = &fp_tool_asset_upload,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "file",
    .reports = true,
    .run = import,
    .prints = "skill",
};

const fp_command fp_command_asset_upload = {
    .name = "asset upload",
    .usage = "FOLDER|ARCHIVE",
    .summary = "Replace the draft of an app's assets",
    .examples = (const fp_example[]){ { "forkpen asset upload --app shop templates/",
                                        "Try it with `create --app shop --draft`" },
                                      { 0 } },
    .shared_options = naming,
    .tool = &fp_tool_asset_upload,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "file",
    .reports = true,
};

const fp_command fp_command_asset_publish = {
    .name = "asset publish",
    .summary = "Give new sandboxes the draft of an app's assets, or of a skill",
    .examples =
        (const fp_example[]){ { "forkpen asset publish --app shop", "For `create --app shop`" },
                              { 0 } },
    .shared_options = naming,
    .tool = &fp_tool_asset_publish,
    .reports = true,
};

static int list(fp_invocation *cli)
{
    static const fp_column of_bundles[] = {
        { "APP", "app" },    { "SKILL", "skill" },     { "PUBLISHED", "published" },
        { "SIZE", "bytes" }, { "CHANGED", "changed" }, { 0 }
    };
    static const fp_column of_files[] = {
        { "TYPE", "type" }, { "SIZE", "bytes" }, { "PATH", "path" }, { 0 }
    };
    return json_object_get(cli->args, "app") || json_object_get(cli->args, "skill_name")
               ? fp_cli_list_sized(cli, "files", of_files)
               : fp_cli_list_sized(cli, "bundles", of_bundles);
}

const fp_command fp_command_asset_ls = {
    .name = "asset ls",
    .summary = "List the stored assets and skills, or the files of one",
    .examples =
        (const fp_example[]){ { "forkpen asset ls --app shop", "Its draft's files" }, { 0 } },
    .options = of_either,
    .shared_options = naming,
    .tool = &fp_tool_asset_list,
    .reports = true,
    .run = list,
};

const fp_command fp_command_asset_rm = {
    .name = "asset rm",
    .usage = "[PATH]",
    .summary = "Delete an app's assets or a stored skill, or a path of its draft",
    .examples =
        (const fp_example[]){ { "forkpen asset rm --skill research", "Draft and published" },
                              { 0 } },
    .shared_options = naming,
    .tool = &fp_tool_asset_delete,
    .max_operands = 1,
    .operand_arg = "path",
    .reports = true,
};
