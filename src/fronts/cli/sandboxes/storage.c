#include "fronts/cli/changes/patch.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"

static void set_from_operand(fp_invocation *cli, const char *arg, size_t index)
{
    if (fp_cli_operand(cli, index))
        json_object_set(cli->args, arg, json_array_get(cli->operands, index));
}

static int export(fp_invocation *cli)
{
    set_from_operand(cli, "file", 1);
    return fp_cli_report(cli);
}

const fp_command fp_command_export = {
    .name = "export",
    .usage = "NAME FILE",
    .summary = "Write a sandbox and its history to an archive",
    .details = "The archive also holds the project as the sandbox sees it, without hidden files. "
               "It holds none of the sandbox's options, variables or secrets.",
    .examples =
        (const fp_example[]){ { "forkpen export work work.tar.zst", "To hand it on" }, { 0 } },
    .tool = &fp_tool_sandbox_export,
    .min_operands = 2,
    .max_operands = 2,
    .operand_arg = "sandbox",
    .reports = true,
    .run = export,
};

static void print_name(const fp_invocation *cli, json_t *sandbox)
{
    if (!fp_cli_operand(cli, 1))
        fp_cli_print(cli, "%s", fp_cli_text(sandbox, "name"));
}

static int import(fp_invocation *cli)
{
    set_from_operand(cli, "name", 1);
    return fp_cli_choose_project(cli) < 0 ? FP_EXIT_FAILURE : fp_cli_report(cli);
}

const fp_command fp_command_import = {
    .name = "import",
    .usage = "FILE [NAME]",
    .summary = "Make a sandbox from an export",
    .details = "It has the files, steps and snapshots of the export, and the options that you give "
               "here. `forkpen apply` writes its changes to the current project.",
    .examples =
        (const fp_example[]){
            { "forkpen import work.tar.zst theirs", "In your own copy of the project" }, { 0 } },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_sandbox_import,
    .min_operands = 1,
    .max_operands = 2,
    .operand_arg = "file",
    .reports = true,
    .run = import,
    .show = print_name,
};

#define STORAGE_OPTION                 \
    {                                  \
        "--storage", "NAME", "storage" \
    }

static const fp_option storage_option[] = { STORAGE_OPTION, { 0 } };

static int list(fp_invocation *cli)
{
    static const fp_column columns[] = {
        { "WORKSPACE", "name" }, { "BYTES", "size" }, { "SAVED", "saved" }, { 0 }
    };
    g_autoptr(json_t) all = json_array();
    json_object_set_new(cli->args, "limit", json_integer(1000));
    for (bool more = true; more;) {
        g_autoptr(json_t) page = fp_cli_call(cli);
        if (!page)
            return FP_EXIT_FAILURE;
        json_array_extend(all, json_object_get(page, "workspaces"));
        more = json_object_set(cli->args, "after", json_object_get(page, "next_after")) == 0;
    }
    return fp_cli_show_rows(cli, &(fp_listing){ "workspaces", columns }, g_steal_pointer(&all));
}

const fp_command fp_command_workspace_ls = {
    .name = "workspace ls",
    .summary = "List saved workspaces",
    .examples = (const fp_example[]){ { "forkpen workspace ls", "In the default storage" }, { 0 } },
    .options = storage_option,
    .tool = &fp_tool_workspace_list,
    .reports = true,
    .run = list,
};

static int list_files(fp_invocation *cli)
{
    static const fp_column columns[] = { { "TYPE", "type" },
                                         { "BYTES", "size" },
                                         { "MODIFIED", "modified" },
                                         { "NAME", "name" },
                                         { 0 } };
    set_from_operand(cli, "path", 1);
    json_object_set_new(cli->args, "limit", json_integer(1000));
    return fp_cli_show_rows(cli, &(fp_listing){ "entries", columns },
                            fp_cli_call_paged(cli, "entries"));
}

#define IN_A_WORKSPACE .min_operands = 1, .max_operands = 2, .operand_arg = "workspace"

const fp_command fp_command_workspace_files = {
    .name = "workspace files",
    .usage = "WORKSPACE [FOLDER]",
    .summary = "List a folder of a saved workspace",
    .examples =
        (const fp_example[]){ { "forkpen workspace files notes src", "Starts nothing" }, { 0 } },
    .options = storage_option,
    .tool = &fp_tool_workspace_files,
    IN_A_WORKSPACE,
    .reports = true,
    .run = list_files,
};

static int print_file(fp_invocation *cli)
{
    set_from_operand(cli, "path", 1);
    g_autoptr(json_t) result = fp_cli_call_streamed(cli);
    return result ? 0 : FP_EXIT_FAILURE;
}

const fp_command fp_command_workspace_cat = {
    .name = "workspace cat",
    .usage = "WORKSPACE FILE",
    .summary = "Print a file of a saved workspace",
    .details = "It is exact when piped, and escaped on a terminal.",
    .examples =
        (const fp_example[]){ { "forkpen workspace cat notes todo.md", "Starts nothing" }, { 0 } },
    .options = storage_option,
    .tool = &fp_tool_workspace_read,
    IN_A_WORKSPACE,
    .run = print_file,
};

static int make_link(fp_invocation *cli)
{
    set_from_operand(cli, "path", 1);
    return fp_cli_report(cli);
}

const fp_command fp_command_workspace_link = {
    .name = "workspace link",
    .usage = "WORKSPACE [FILE]",
    .summary = "Make a download link that expires",
    .details = "That of a file is a path on `forkpen serve`. That of a whole workspace is a "
               "presigned URL of S3.",
    .examples = (const fp_example[]){ { "forkpen workspace link notes report.pdf --ttl 1h",
                                        "For someone with no token" },
                                      { 0 } },
    .options =
        (const fp_option[]){
            STORAGE_OPTION, { "--ttl", "D", "ttl_s" }, { "--upload", NULL, "upload" }, { 0 } },
    .tool = &fp_tool_workspace_link,
    .prints = "url",
    IN_A_WORKSPACE,
    .reports = true,
    .run = make_link,
};

static int save(fp_invocation *cli)
{
    return fp_cli_report(cli);
}

const fp_command fp_command_workspace_save = {
    .name = "workspace save",
    .usage = "SANDBOX",
    .summary = "Save a sandbox's workspace now",
    .examples = (const fp_example[]){ { "forkpen workspace save work", "It runs on" }, { 0 } },
    .options = (const fp_option[]){ { "--overwrite", NULL, "overwrite" }, { 0 } },
    .tool = &fp_tool_workspace_save,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .run = save,
};

const fp_command fp_command_workspace_rm = {
    .name = "workspace rm",
    .usage = "WORKSPACE...",
    .summary = "Delete saved workspaces",
    .examples = (const fp_example[]){ { "forkpen workspace rm notes", "For good" }, { 0 } },
    .options = storage_option,
    .tool = &fp_tool_workspace_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "workspace",
    .run = fp_cli_call_for_each,
};
