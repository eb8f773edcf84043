#include "git/library.h"

#include <git2.h>
#include <glib.h>

void fp_git_library_start(void)
{
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        git_libgit2_init();
        g_once_init_leave(&ready, 1);
    }
}
