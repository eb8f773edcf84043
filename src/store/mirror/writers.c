#include "store/mirror/writers.h"

#include <signal.h>
#include <string.h>

#include "base/files.h"

bool fp_has_writer(int file)
{
    /* The kernel refuses a read lease on just those. A writer that comes meanwhile sends a signal:
     * this one is ignored by default. */
    if (fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_RDLCK) < 0)
        return true;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return false;
}

/* A line of `maps` is "ADDRESSES rw-s OFFSET DEVICE INODE PATH", with newlines in PATH escaped. */
static void add_mapping(GHashTable *names, char *line)
{
    const char *permissions = strchr(line, ' '), *slash = strrchr(line, '/');
    if (!permissions || !slash || slash < permissions + 4 || permissions[4] != 's')
        return;
    GString *name = g_string_new_len(slash + 1, (gssize)strcspn(slash + 1, "\n"));
    g_string_replace(name, "\\012", "\n", 0);
    g_hash_table_add(names, g_string_free(name, false));
}

GHashTable *fp_mapped_names(int proc)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(DIR) processes = fp_open_listing(proc, "");
    g_autofree char *line = NULL;
    size_t room = 0;
    for (const struct dirent *entry; processes && (entry = fp_next_entry(processes));) {
        g_autofree char *path = g_strconcat(entry->d_name, "/maps", NULL);
        int fd = g_ascii_isdigit(*path) ? openat(proc, path, O_RDONLY | O_CLOEXEC) : -1;
        g_autoptr(FILE) maps = fd < 0 ? NULL : fdopen(fd, "r");
        while (maps && getline(&line, &room, maps) > 0)
            add_mapping(names, line);
    }
    return names;
}
