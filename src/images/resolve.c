/* Looks up paths in an image's layers as overlayfs would, without mounting them. */
#include "base/overlay.h"
#include "base/state.h"
#include "images/config.h"
#include "images/layers.h"

enum {
    MOST_LINKS = 40
};

/* The entry, or -1. `*ends` says that the layers below have no say in it. */
static int look_in_layer(const char *folder, char **names, bool *ends)
{
    int at = fp_open_beneath(fp_state.fd, folder, O_PATH, 0);
    for (; at >= 0 && *names; names++) {
        fp_autoclose int parent = at;
        *ends |= fp_is_opaque(parent);
        at = openat(parent, *names, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        *ends |= at < 0 && errno != ENOENT;
    }
    return at;
}

/* For a path with no link on the way. Returns a link's target, or NULL. */
static char *look_up(char **folders, const char *path, mode_t *mode)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", 0);
    *mode = 0;
    for (bool ends = false; *folders && !ends; folders++) {
        struct stat st;
        char target[PATH_MAX];
        fp_autoclose int entry = look_in_layer(*folders, names, &ends);
        if (entry < 0 || fstat(entry, &st) < 0)
            continue;
        *mode = S_ISCHR(st.st_mode) ? 0 : st.st_mode;
        ssize_t size = S_ISLNK(st.st_mode) ? readlinkat(entry, "", target, sizeof target) : -1;
        return size < 0 ? NULL : g_strndup(target, (size_t)size);
    }
    return NULL;
}

static char *follow(char **folders, const char *from, const char *path, mode_t *mode, int *links)
{
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    char *at = g_strdup(*path == '/' ? "/" : from);
    *mode = S_IFDIR | 0755;
    for (char **name = names; at && *name; name++) {
        if (!**name)
            continue;
        g_autofree char *parent = at;
        at = fp_image_clean_path(*name, parent);
        g_autofree char *target = look_up(folders, at, mode);
        if (target) {
            g_free(at);
            at = ++*links > MOST_LINKS ? NULL : follow(folders, parent, target, mode, links);
        }
    }
    return at;
}

char *fp_image_layers_resolve(const fp_image_layers *layers, const char *path, mode_t *mode)
{
    int links = 0;
    g_auto(GStrv) folders = fp_image_layers_folders(layers);
    return follow(folders, "/", path, mode, &links);
}
