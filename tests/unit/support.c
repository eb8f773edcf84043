#include "support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/state.h"

int scratch_enter(void **state)
{
    fp_error err;
    char *folder = g_dir_make_tmp("forkpen-unit-XXXXXX", NULL);
    *state = folder;
    if (!folder || chdir(folder) < 0)
        return -1;
    g_autofree char *home = g_build_filename(folder, "state", NULL);
    return fp_state_open(home, &err);
}

int scratch_leave(void **state)
{
    g_autofree char *folder = *state;
    return chdir("/") < 0 ? -1 : fp_remove_tree(AT_FDCWD, folder);
}

void sh(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *script = g_strdup_vprintf(format, args);
    va_end(args);
    if (system(script) != 0)
        fail_msg("script failed: %s", script);
}
