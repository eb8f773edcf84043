#include "view/shipped.h"

#include "view/system/plan.h"

GStrv fp_shipped_files(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_canonicalize_filename("../../lib/forkpen/tools", self ? self : "/");
    GStrv paths = fp_plan_list(folder);
    for (char **path = paths; *path; path++) {
        g_autofree char *name = *path;
        *path = g_build_filename(folder, name, NULL);
    }
    return paths;
}
