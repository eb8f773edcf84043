#include "limits/own_cgroup.h"

#include <string.h>

#include "base/files.h"
#include "limits/kernel_text.h"

static GStrv read_lines(const char *path)
{
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, 64 << 20);
    return g_strsplit(text ? text->str : "", "\n", -1);
}

static char *path_in_hierarchy(const char *controller)
{
    g_auto(GStrv) lines = read_lines("/proc/self/cgroup");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 && *fields[2] == '/' &&
            (controller ? fp_kernel_lists(fields[1], controller) : !*fields[1]))
            return g_strdup(fields[2]);
    }
    return NULL;
}

/* A container's mount often shows only the part of the hierarchy under its own cgroup. */
static char *folder_through_mount(const char *mount, const char *path)
{
    g_auto(GStrv) fields = g_strsplit(mount, " ", 6);
    if (g_strv_length(fields) < 6)
        return NULL;
    g_autofree char *root = g_strcompress(fields[3]);
    g_autofree char *mount_point = g_strcompress(fields[4]);
    if (!fp_path_within(path, root) || strstr(path, "/.."))
        return NULL;
    return g_build_filename(mount_point, path + strlen(root), NULL);
}

char *fp_own_cgroup(const char *controller)
{
    g_autofree char *path = path_in_hierarchy(controller);
    if (!path)
        return NULL;
    g_auto(GStrv) mounts = read_lines("/proc/self/mountinfo");
    for (char **mount = mounts; *mount; mount++) {
        const char *type = strstr(*mount, controller ? " - cgroup " : " - cgroup2 ");
        if (!type || (controller && !fp_kernel_lists(strrchr(type, ' '), controller)))
            continue;
        char *folder = folder_through_mount(*mount, path);
        if (folder)
            return folder;
    }
    return NULL;
}

int64_t fp_own_memory_limit(void)
{
    g_autofree char *v1 = fp_own_cgroup("memory");
    g_autofree char *folder = v1 ? g_strdup(v1) : fp_own_cgroup(NULL);
    int64_t tightest = INT64_MAX;
    for (char *end = folder ? strchr(folder, '\0') : NULL; end; end = strrchr(folder, '/')) {
        *end = '\0';
        g_autofree char *file =
            g_build_filename(folder, v1 ? "memory.limit_in_bytes" : "memory.max", NULL);
        int64_t limit = fp_kernel_number(AT_FDCWD, file, INT64_MAX);
        tightest = MIN(tightest, limit);
    }
    return tightest;
}
