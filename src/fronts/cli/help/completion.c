/* Each shell's script only asks `forkpen completion -- WORDS`, so none of them lists a command. */
#include "core/dispatch.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/parse.h"

static const char *const scripts[][2] = {
    { "bash", "_forkpen() {\n"
              "    mapfile -t COMPREPLY < <(forkpen completion -- \"${COMP_WORDS[@]:1:COMP_CWORD}\""
              " 2>/dev/null)\n"
              "}\n"
              "complete -o default -F _forkpen forkpen\n" },
    { "zsh", "#compdef forkpen\n"
             "local -a found\n"
             "found=(${(f)\"$(forkpen completion -- \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
             "compadd -a found || _files\n" },
    { "fish", "function __forkpen_complete\n"
              "    set -l word (commandline -ct)\n"
              "    forkpen completion -- (commandline -opc)[2..] \"$word\" 2>/dev/null | string "
              "match -r '.+'\n"
              "    or __fish_complete_path \"$word\"\n"
              "end\n"
              "complete -c forkpen -f -a '(__forkpen_complete)'\n" },
};

static void offer(const fp_invocation *cli, const char *candidate, const char *typed)
{
    if (candidate && g_str_has_prefix(candidate, typed))
        fp_cli_print(cli, "%s", candidate);
}

/* The words that can follow `family`, which is "" or a command's first word and a space. */
static void offer_commands(const fp_invocation *cli, const char *family, const char *typed)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const fp_command *const *command = fp_all_commands; *command; command++) {
        if (!g_str_has_prefix((*command)->name, family))
            continue;
        const char *rest = (*command)->name + strlen(family);
        char *word = g_strndup(rest, strcspn(rest, " "));
        if (g_hash_table_add(seen, word))
            offer(cli, word, typed);
    }
}

static void offer_listed(const fp_invocation *cli, const char *tool, const char *list, json_t *args,
                         const char *typed)
{
    g_autoptr(json_t) own = args, envelope = fp_dispatch(&cli->caller, tool, own);
    const json_t *found = json_object_get(json_object_get(envelope, "result"), list);
    for (size_t i = 0; i < json_array_size(found); i++)
        offer(cli, json_string_value(json_object_get(json_array_get(found, i), "name")), typed);
}

/* Returns whether the next word is the value of an option, having offered what that may be. */
static bool offer_options(const fp_invocation *cli, const fp_command *command, const char *previous,
                          const char *typed)
{
    const fp_option *option;
    for (size_t i = 0; (option = fp_command_option_at(command, i)); i++) {
        const fp_arg *arg = fp_option_arg(command, option);
        if (*typed == '-')
            offer(cli, option->flag, typed);
        if (*typed == '-' || !option->value || !g_str_equal(previous, option->flag))
            continue;
        for (const char *const *choice = arg ? arg->choices : NULL; choice && *choice; choice++)
            offer(cli, *choice, typed);
        return true;
    }
    return *typed == '-';
}

static void complete(const fp_invocation *cli, char **words, int count)
{
    fp_error ignored;
    int used = 0;
    const char *typed = words[count];
    g_autofree char *family = count == 1 ? g_strconcat(words[0], " ", NULL) : g_strdup("");
    const fp_command *command = count ? fp_command_find(words, count, &used, &ignored) : NULL;
    if (count <= 1)
        offer_commands(cli, command == &fp_command_help ? "" : family, typed);
    for (int i = 0; i < count; i++)
        command = g_str_equal(words[i], "--") ? NULL : command;
    if (!command || offer_options(cli, command, words[count - 1], typed))
        return;
    bool is_first = count == used || command->max_operands == SIZE_MAX;
    if (is_first && g_strcmp0(command->operand_arg, "sandbox") == 0)
        offer_listed(cli, "sandbox_list", "sandboxes",
                     json_pack("{sb si}", "brief", 1, "limit", 1000), typed);
    else if (count == used && command == &fp_command_call)
        offer_listed(cli, "manifest", "tools", json_object(), typed);
}

static int run(fp_invocation *cli)
{
    g_auto(GStrv) words = fp_json_strv(json_object_get(cli->args, "words"));
    if (*words) {
        complete(cli, words, (int)g_strv_length(words) - 1);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        if (g_strcmp0(fp_cli_operand(cli, 0), scripts[i][0]) == 0)
            return fputs(scripts[i][1], cli->session->out) < 0;
    return fp_cli_misuse(cli, "name the shell: bash, zsh or fish");
}

const fp_command fp_command_completion = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print a shell's completion script",
    .details = "It completes commands, options, sandboxes and tools. For zsh, save it as _forkpen "
               "in a folder of $fpath. The Debian package installs all three.",
    .examples =
        (const fp_example[]){ { "source <(forkpen completion bash)", "In ~/.bashrc" }, { 0 } },
    .max_operands = 1,
    .rest_arg = "words",
    .run = run,
};
