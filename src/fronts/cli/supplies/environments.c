#include "base/units.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "fronts/cli/supplies/assets.h"
#include "fronts/cli/supplies/skill.h"
#include "tools/tools.h"

static void print_lock(const fp_invocation *cli, json_t *result)
{
    fp_cli_note(cli, "forkpen: pinned %lld Python and %lld npm packages in %s",
                json_integer_value(json_object_get(result, "python")),
                json_integer_value(json_object_get(result, "npm")), fp_cli_text(result, "file"));
}

static int lock(fp_invocation *cli)
{
    fp_cli_listen(cli);
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (!result)
        return FP_EXIT_FAILURE;
    fp_cli_warn_of_skill(cli, result);
    return fp_cli_show(cli, result);
}

const fp_command fp_command_skill_lock = {
    .name = "skill lock",
    .usage = "FILE",
    .summary = "Pin a skill's packages to versions and hashes",
    .details = "It writes skill.lock in the skill's folder, or NAME.lock beside NAME.md. From then "
               "on a sandbox gets exactly those files, or fails to start.",
    .examples =
        (const fp_example[]){ { "forkpen skill lock SKILL.md", "Again, to move to newer releases" },
                              { 0 } },
    .options = (const fp_option[]){ { "--install-suggested", NULL, "install_suggested" }, { 0 } },
    .tool = &fp_tool_skill_lock,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "skill",
    .reports = true,
    .run = lock,
    .show = print_lock,
};

const fp_command fp_command_env_set = {
    .name = "env set",
    .summary = "Choose where skills get their packages",
    .details = "It prints the settings, so with no option it only shows them.",
    .examples =
        (const fp_example[]){
            { "forkpen env set --python-index https://example.org/simple", "A mirror" },
            { "forkpen env set --reset python-index", "The default again" },
            { 0 } },
    .options = (const fp_option[]){ { "--python-index", "URL", "python_index" },
                                    { "--npm-registry", "URL", "npm_registry" },
                                    { "--python-secret", "NAME", "python_secret" },
                                    { "--python-user", "USER", "python_user" },
                                    { "--npm-secret", "NAME", "npm_secret" },
                                    { "--allow-net", "HOST[:PORT]", "allow_net" },
                                    { "--allow-scripts", NULL, "allow_scripts" },
                                    { "--cache-size", "SIZE", "cache_size" },
                                    { "--reset", "SETTING", "reset" },
                                    { 0 } },
    .tool = &fp_tool_environment_configure,
    .reports = true,
    .show = fp_cli_print_fields,
};

static int list(fp_invocation *cli)
{
    static const fp_column columns[] = { { "KEY", "key" },     { "TENANT", "tenant" },
                                         { "SIZE", "bytes" },  { "IN USE", "in_use" },
                                         { "HOLDS", "label" }, { 0 } };
    return fp_cli_list_sized(cli, "cached", columns);
}

const fp_command fp_command_env_ls = {
    .name = "env ls",
    .summary = "List the cached environments, skills and assets",
    .examples = (const fp_example[]){ { "forkpen env ls", "The latest used first" }, { 0 } },
    .tool = &fp_tool_environment_list,
    .reports = true,
    .run = list,
};

static void print_freed(const fp_invocation *cli, json_t *result)
{
    fp_cli_note(cli, "forkpen: freed %s",
                fp_format_size(json_integer_value(json_object_get(result, "freed_bytes"))).text);
}

const fp_command fp_command_env_prune = {
    .name = "env prune",
    .summary = "Empty the cache of all that no sandbox or snapshot uses",
    .examples =
        (const fp_example[]){ { "forkpen env prune", "The next sandbox installs anew" }, { 0 } },
    .tool = &fp_tool_environment_prune,
    .reports = true,
    .show = print_freed,
};
