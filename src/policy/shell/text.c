#include "policy/shell/text.h"

#include <glib.h>

const char *fp_system_name(const char *program)
{
    static const char *const folders[] = { "/bin/",      "/sbin/",          "/usr/bin/",
                                           "/usr/sbin/", "/usr/local/bin/", "/usr/local/sbin/" };
    const char *name = fp_base_name(program);
    for (size_t i = 0; name != program && i < G_N_ELEMENTS(folders); i++)
        if (strlen(folders[i]) == (size_t)(name - program) && g_str_has_prefix(program, folders[i]))
            return name;
    return program;
}

bool fp_is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);
    if (length == 0 || strchr(word, ' '))
        return false;
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}
