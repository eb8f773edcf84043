#include "sandbox/shell_state.h"

#include "isolate/protocol.h"
#include "sandbox/belongings.h"

#define FILE_NAME "shell"
#define FORMAT "# forkpen shell state 1\n"

char *fp_shell_state_load(const fp_id *sandbox)
{
    g_autoptr(GString) text = fp_belongings_read(sandbox, FILE_NAME, 2 * FP_LARGEST_SHELL_STATE);
    return g_strdup(text && g_str_has_prefix(text->str, FORMAT) ? text->str + strlen(FORMAT) : "");
}

/* A word as `declare -p` prints it: "..." or $'...'. */
static char *first_word(const char *text)
{
    bool has_escapes = g_str_has_prefix(text, "$'");
    const char *open = text + has_escapes, *close = open + 1;
    if (*text != '"' && !has_escapes)
        return NULL;
    while (*close && *close != *open)
        close += *close == '\\' && close[1] ? 2 : 1;
    if (!*close)
        return NULL;
    g_autofree char *word = has_escapes ? g_strndup(open + 1, (size_t)(close - open - 1))
                                        : g_strndup(open, (size_t)(close - open + 1));
    return has_escapes ? g_strcompress(word) : g_shell_unquote(word, NULL);
}

char *fp_shell_state_folder(const fp_id *sandbox)
{
    static const char second[] = " [1]=";
    g_autofree char *state = fp_shell_state_load(sandbox);
    const char *place = strstr(state, "\ndeclare -a " FP_SHELL_PLACE "=([0]=\"");
    const char *word = place ? strstr(place, second) : NULL;
    g_autofree char *folder = word ? first_word(word + strlen(second)) : NULL;
    return folder && *folder == '/' ? g_steal_pointer(&folder) : NULL;
}

int fp_shell_state_save(const fp_id *sandbox, const char *state, fp_error *err)
{
    g_autofree char *text = g_strconcat(FORMAT, state, NULL);
    if (fp_belongings_write(sandbox, FILE_NAME, text) < 0)
        return fp_fail_errno(err, "save the shell's state");
    return 0;
}

int fp_shell_state_copy(const fp_id *from, const fp_id *to, fp_error *err)
{
    g_autofree char *state = fp_shell_state_load(from);
    return *state ? fp_shell_state_save(to, state, err) : 0;
}
