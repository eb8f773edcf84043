#include "fronts/cli/parse.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "core/args.h"
#include "fronts/cli/commands.h"

static const fp_option json_option[] = { { "--json", .help = "Print the result as JSON" }, { 0 } };
static const fp_option common_options[] = {
    { "-C", "DIR", .help = "Act as if started in DIR" },
    { "--help", .help = "Show this help" },
    { 0 },
};

/* The words not yet read. */
typedef struct {
    char **next;
    char **end;
} words;

const fp_option *fp_command_option_at(const fp_command *command, size_t index)
{
    const fp_option *lists[] = { command->options, command->shared_options,
                                 command->reports ? json_option : NULL, common_options };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const fp_option *option = lists[i]; option && option->flag; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

const fp_arg *fp_option_arg(const fp_command *command, const fp_option *option)
{
    return option->arg ? fp_tool_arg(command->tool, option->arg) : NULL;
}

/* How many of the words spell `name`; 0 if they do not. */
static int words_in_name(const char *name, char *const *given, int count)
{
    for (int used = 0; used < count; name++) {
        size_t length = strcspn(name, " ");
        if (strncmp(given[used], name, length) != 0 || given[used++][length] != '\0')
            return 0;
        name += length;
        if (!*name)
            return used;
    }
    return 0;
}

/* After a family's name, only its own commands are offered. */
static void fail_unknown_command(const char *word, fp_error *err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_autoptr(GPtrArray) members = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_autofree char *family = g_strconcat(word, " ", NULL);
    for (const fp_command *const *command = fp_all_commands; *command; command++) {
        g_ptr_array_add(names, (void *)(*command)->name);
        if (g_str_has_prefix((*command)->name, family))
            g_ptr_array_add(members, (void *)((*command)->name + strlen(family)));
    }
    const char *nearest = fp_nearest(word, (const char *const *)names->pdata);
    if (members->len > 0) {
        g_autofree char *listed = g_strjoinv(", ", (char **)members->pdata);
        fp_error_set(err, FP_INVALID_ARGS, "after '%s' comes one of: %s", word, listed);
    } else if (nearest) {
        fp_error_set(err, FP_INVALID_ARGS, "unknown command '%.64s'; did you mean '%s'?", word,
                     nearest);
    } else {
        fp_error_set(err, FP_INVALID_ARGS, "unknown command '%.64s'; see `forkpen --help`", word);
    }
}

const fp_command *fp_command_find(char *const *given, int count, int *used, fp_error *err)
{
    const fp_command *found = NULL;
    *used = 0;
    for (const fp_command *const *command = fp_all_commands; *command; command++) {
        int length = words_in_name((*command)->name, given, count);
        if (length > *used) {
            *used = length;
            found = *command;
        }
    }
    if (!found)
        fail_unknown_command(given[0], err);
    return found;
}

static int fail_see_help(const fp_command *command, const char *fault, const char *word,
                         fp_error *err)
{
    return fp_fail(err, FP_INVALID_ARGS, "%s '%.64s'; see `forkpen %s%s--help`", fault, word,
                   command->name, *command->name ? " " : "");
}

static int fail_unknown_option(const fp_command *command, const char *flag, fp_error *err)
{
    g_autoptr(GPtrArray) flags = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (const fp_option *option; (option = fp_command_option_at(command, flags->len));)
        g_ptr_array_add(flags, (void *)option->flag);
    const char *nearest = strlen(flag) > 3 ? fp_nearest(flag, (const char **)flags->pdata) : NULL;
    if (nearest)
        return fp_fail(err, FP_INVALID_ARGS, "unknown option '%.64s'; did you mean '%s'?", flag,
                       nearest);
    return fail_see_help(command, "unknown option", flag, err);
}

static json_t *member(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, create());
    return json_object_get(object, key);
}

/* NAME=VALUE, or NAME for the caller's own value; if it has none, the variable stays unset. */
static int add_variable(fp_invocation *cli, const fp_option *option, const char *text,
                        fp_error *err)
{
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const char *rest = text + strlen(name);
    if (!*name || (!*rest && !strchr(option->value, '[')))
        return fp_fail(err, FP_INVALID_ARGS, "%s takes %s", option->flag, option->value);
    const char *value = *rest ? rest + 1 : g_environ_getenv(cli->caller.environment, name);
    if (value)
        json_object_set_new_nocheck(member(cli->args, option->arg, json_object), name,
                                    fp_json_bytes(value));
    return 0;
}

static json_t *typed(fp_arg_type type, const char *text)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    if ((type == FP_INTEGER || type == FP_NUMBER) && end > text && !*end && isfinite(number))
        return json_real(number);
    return type == FP_BOOLEAN ? json_true() : fp_json_bytes(text);
}

static int set_option(fp_invocation *cli, const fp_option *option, const char *text, fp_error *err)
{
    const fp_arg *arg = fp_option_arg(cli->command, option);
    /* Of other options the last wins, but here that would drop a guard. */
    if (g_str_equal(option->flag, "--policy") && fp_cli_option(cli, option->flag))
        return fp_fail(err, FP_INVALID_ARGS, "give only one --policy; merge the files");
    json_array_append_new(member(cli->options, option->flag, json_array), fp_json_bytes(text));
    if (!arg)
        return 0;
    if (arg->type == FP_STRING_MAP)
        return add_variable(cli, option, text, err);
    if (arg->type == FP_STRINGS)
        return json_array_append_new(member(cli->args, arg->name, json_array), fp_json_bytes(text));
    g_autoptr(json_t) value = typed(arg->type, text);
    return json_object_set_new(cli->args, arg->name, fp_arg_convert(arg, option->flag, value, err));
}

/* --flag, --flag VALUE, --flag=VALUE, -f, -f VALUE or -fVALUE */
static int read_option(fp_invocation *cli, words *line, fp_error *err)
{
    const char *word = *line->next++;
    if (strcmp(word, "-h") == 0)
        word = "--help";
    bool is_long = word[1] == '-';
    g_autofree char *flag = g_strndup(word, is_long ? strcspn(word, "=") : 2);
    const char *rest = word + strlen(flag), *value = *rest ? rest + is_long : NULL;
    const fp_option *option;
    for (size_t i = 0; (option = fp_command_option_at(cli->command, i)); i++)
        if (strcmp(option->flag, flag) == 0)
            break;
    if (!option)
        return fail_unknown_option(cli->command, is_long ? flag : word, err);
    if (!option->value && value)
        return fp_fail(err, FP_INVALID_ARGS, "%s takes no value", flag);
    if (option->value && !value) {
        if (line->next == line->end || strcmp(*line->next, "--") == 0)
            return fp_fail(err, FP_INVALID_ARGS, "%s needs a value: %s %s", flag, flag,
                           option->value);
        value = *line->next++;
    }
    return set_option(cli, option, value ? value : "", err);
}

static bool at_option(const words *line)
{
    if (line->next == line->end)
        return false;
    const char *word = *line->next;
    return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

static int read_words(fp_invocation *cli, words *line, fp_error *err)
{
    const fp_command *command = cli->command;
    while (line->next < line->end) {
        if (at_option(line)) {
            if (read_option(cli, line, err) < 0)
                return -1;
        } else if (strcmp(*line->next, "--") == 0) {
            line->next++;
            break;
        } else if (command->runs_command &&
                   json_array_size(cli->operands) == command->max_operands) {
            break;
        } else {
            json_array_append_new(cli->operands, fp_json_bytes(*line->next++));
        }
    }
    for (; line->next < line->end; line->next++)
        json_array_append_new(command->rest_arg ? member(cli->args, command->rest_arg, json_array)
                                                : cli->operands,
                              fp_json_bytes(*line->next));
    return 0;
}

/* The word may be a misspelt subcommand. */
static int fail_extra(const fp_command *command, const char *word, fp_error *err)
{
    g_autofree char *family = g_strconcat(command->name, " ", NULL);
    for (const fp_command *const *other = fp_all_commands; *other; other++)
        if (g_str_has_prefix((*other)->name, family) &&
            fp_nearest(word, (const char *[]){ (*other)->name + strlen(family), NULL }))
            return fp_fail(err, FP_INVALID_ARGS, "unexpected '%.64s'; did you mean '%s'?", word,
                           (*other)->name);
    if (command->rest_arg)
        return fp_fail(err, FP_INVALID_ARGS, "unexpected '%.64s'; usage: forkpen %s %s", word,
                       command->name, command->usage);
    return fail_see_help(command, "unexpected", word, err);
}

static int check_operands(fp_invocation *cli, fp_error *err)
{
    const fp_command *command = cli->command;
    const char *usage = command->usage ? command->usage : "";
    const char *extra = fp_cli_operand(cli, command->max_operands);
    if (extra)
        return fail_extra(command, extra, err);
    if (json_array_size(cli->operands) < command->min_operands)
        return fp_fail(err, FP_INVALID_ARGS, "too few arguments; usage: forkpen %s %s",
                       command->name, usage);
    if (command->runs_command && command->rest_arg &&
        !json_object_get(cli->args, command->rest_arg))
        return fp_fail(err, FP_INVALID_ARGS, "no command to run; usage: forkpen %s %s",
                       command->name, usage);
    if (command->operand_arg && fp_cli_operand(cli, 0))
        json_object_set(cli->args, command->operand_arg, json_array_get(cli->operands, 0));
    return 0;
}

int fp_cli_parse(int argc, char **argv, fp_invocation *cli, fp_error *err)
{
    static const fp_option version_option[] = { { "--version" }, { "-V" }, { 0 } };
    static const fp_command before_any = { "", .options = version_option };
    words line = { argv, argv + argc };
    cli->args = json_object();
    cli->options = json_object();
    cli->operands = json_array();
    cli->command = &before_any;
    while (at_option(&line))
        if (read_option(cli, &line, err) < 0)
            return -1;

    int used;
    if (fp_cli_option(cli, "--version") || fp_cli_option(cli, "-V")) {
        cli->command = &fp_command_version;
        return 0;
    }
    if (line.next == line.end) {
        cli->command = NULL;
        return 0;
    }
    if (!(cli->command = fp_command_find(line.next, (int)(line.end - line.next), &used, err)))
        return -1;
    line.next += used;
    if (read_words(cli, &line, err) < 0)
        return -1;
    cli->json = fp_cli_option(cli, "--json") != NULL;
    return fp_cli_option(cli, "--help") ? 0 : check_operands(cli, err);
}

void fp_invocation_clear(fp_invocation *cli)
{
    json_decref(cli->args);
    json_decref(cli->options);
    json_decref(cli->operands);
}

const char *fp_cli_option(const fp_invocation *cli, const char *flag)
{
    const json_t *values = json_object_get(cli->options, flag);
    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

const char *fp_cli_operand(const fp_invocation *cli, size_t index)
{
    return json_string_value(json_array_get(cli->operands, index));
}
