#include "sandbox/shell_state.h"

#include "base/files.h"
#include "isolate/protocol.h"
#include "sandbox/belongings.h"

#define FILE_NAME "shell"
#define NEW_FILE_NAME "shell.new"
#define FORMAT "# forkpen shell state 1\n"

char *fp_shell_state_load(const fp_id *sandbox)
{
    fp_autoclose int folder = fp_belongings_open(sandbox, false);
    g_autoptr(GString) text =
        folder < 0 ? NULL : fp_read_file(folder, FILE_NAME, 2 * FP_LARGEST_SHELL_STATE);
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

/* An exchange, because ext4 answers a rename over a file by writing it out at once. */
static int put_in_place(int folder)
{
    if (renameat2(folder, NEW_FILE_NAME, folder, FILE_NAME, RENAME_EXCHANGE) == 0)
        return unlinkat(folder, NEW_FILE_NAME, 0);
    return renameat(folder, NEW_FILE_NAME, folder, FILE_NAME);
}

int fp_shell_state_save(const fp_id *sandbox, const char *state, fp_error *err)
{
    g_autofree char *text = g_strconcat(FORMAT, state, NULL);
    fp_autoclose int folder = fp_belongings_open(sandbox, true);
    fp_autoclose int file =
        folder < 0 ? -1
                   : fp_open_beneath(folder, NEW_FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || fp_write_all(file, text, strlen(text)) < 0 || put_in_place(folder) < 0)
        return fp_fail_errno(err, "save the shell's state");
    return 0;
}

int fp_shell_state_copy(const fp_id *from, const fp_id *to, fp_error *err)
{
    g_autofree char *state = fp_shell_state_load(from);
    return *state ? fp_shell_state_save(to, state, err) : 0;
}
