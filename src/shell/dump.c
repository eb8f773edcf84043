#include "shell/dump.h"

#include <stdbool.h>
#include <string.h>

/* Bash keeps these itself, or they describe one process or one terminal. */
static const char *const unsaved_variables[] = {
    "BASH",
    "BASH_ALIASES",
    "BASHOPTS",
    "BASHPID",
    "BASH_ARGC",
    "BASH_ARGV",
    "BASH_ARGV0",
    "BASH_CMDS",
    "BASH_COMMAND",
    "BASH_LINENO",
    "BASH_MONOSECONDS",
    "BASH_REMATCH",
    "BASH_SOURCE",
    "BASH_SUBSHELL",
    "BASH_VERSINFO",
    "BASH_VERSION",
    "BASH_XTRACEFD",
    "COLUMNS",
    "COMP_WORDBREAKS",
    "DIRSTACK",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "EUID",
    "FUNCNAME",
    "GROUPS",
    "HISTCMD",
    "LINENO",
    "LINES",
    "OLDPWD",
    "PIPESTATUS",
    "POSIXLY_CORRECT",
    "PPID",
    "PWD",
    "RANDOM",
    "SECONDS",
    "SHELLOPTS",
    "SHLVL",
    "SRANDOM",
    "UID",
    "_",
    NULL,
};

/* These would end a new shell, or change how it reads its commands. */
static const char *const unsaved_options[] = {
    "emacs",  "histexpand", "history", "ignoreeof",   "monitor",          "noexec",
    "onecmd", "privileged", "vi",      "login_shell", "restricted_shell", NULL,
};

/* Functions parse only without aliases, and perhaps only with extglob. */
static const char opening[] = "shopt -u ${BASHOPTS//:/ }; shopt -s extglob; "
                              "shopt -uo braceexpand hashall\n";

/* Just past the first line break that is outside quotes, or NULL. */
static const char *end_of_declaration(const char *text)
{
    char quote = 0;
    bool escapes = true;
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && escapes && at[1]) {
            at++;
        } else if (quote && *at == quote) {
            quote = 0;
            escapes = true;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
            escapes = quote == '"' || at[-1] == '$';
        } else if (!quote && *at == '\n') {
            return at + 1;
        }
    }
    return NULL;
}

/* `value` is as in ="a:b". */
static void add_options(GString *options, const char *flags, const char *value)
{
    value += strspn(value, "=\"");
    g_autofree char *list = g_strndup(value, strcspn(value, "\"\n"));
    g_auto(GStrv) names = g_strsplit(list, ":", -1);
    g_string_append_printf(options, "; \\builtin shopt %s", flags);
    for (char **name = names; *name; name++)
        if (!g_strv_contains(unsaved_options, *name))
            g_string_append(g_string_append_c(options, ' '), *name);
}

static void add_unsets(GString *script, char **environment, GHashTable *declared)
{
    for (char **variable = environment; *variable; variable++) {
        g_autofree char *name = g_strndup(*variable, strcspn(*variable, "="));
        g_autofree char *quoted =
            g_hash_table_contains(declared, name) ? NULL : g_shell_quote(name);
        if (quoted)
            g_string_append_printf(script, "unset -v %s\n", quoted);
    }
}

char *fp_shell_state_from_dump(const char *dump, char **environment)
{
    static const char command[] = "declare -";
    g_autoptr(GString) script = g_string_new(opening);
    g_autoptr(GString) options = g_string_new("\\builtin shopt -u extglob");
    g_autoptr(GHashTable) declared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *end; g_str_has_prefix(dump, command); dump = end) {
        const char *start = dump + strlen(command) + strcspn(dump + strlen(command), " \n");
        if (*start++ != ' ' || !(end = end_of_declaration(dump)))
            return NULL;
        size_t length = strcspn(start, "=\n");
        char *name = g_strndup(start, length);
        if (g_str_equal(name, "BASHOPTS") || g_str_equal(name, "SHELLOPTS"))
            add_options(options, *name == 'B' ? "-s" : "-so", start + length);
        if (!g_strv_contains(unsaved_variables, name))
            g_string_append_len(script, dump, end - dump);
        g_hash_table_add(declared, name);
    }
    if (!g_str_has_prefix(dump, "umask "))
        return NULL;
    add_unsets(script, environment, declared);
    return g_strconcat(script->str, dump, options->str, "\n", NULL);
}
