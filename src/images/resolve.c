/* Looks up paths in an image's layers as overlayfs would, without mounting them. */
#include "base/overlay.h"
#include "base/state.h"
#include "images/config.h"
#include "images/layers.h"

enum {
    MOST_LINKS = 40,
    LARGEST_PASSWD = 1 << 20,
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

/* For a path with no link on the way. -1 if no layer has it; it may be a whiteout. */
static int find(char **folders, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", 0);
    int entry = -1;
    for (bool ends = false; entry < 0 && *folders && !ends; folders++)
        entry = look_in_layer(*folders, names, &ends);
    return entry;
}

/* Returns a link's target, or NULL. */
static char *look_up(char **folders, const char *path, mode_t *mode)
{
    struct stat st;
    char target[PATH_MAX];
    fp_autoclose int entry = find(folders, path);
    *mode = entry < 0 || fstat(entry, &st) < 0 || S_ISCHR(st.st_mode) ? 0 : st.st_mode;
    ssize_t size = S_ISLNK(*mode) ? readlinkat(entry, "", target, sizeof target) : -1;
    return size < 0 ? NULL : g_strndup(target, (size_t)size);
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

static GString *read_accounts(const fp_image_layers *layers)
{
    mode_t mode = 0;
    g_autofree char *path = fp_image_layers_resolve(layers, "/etc/passwd", &mode);
    g_auto(GStrv) folders = fp_image_layers_folders(layers);
    fp_autoclose int file = path && S_ISREG(mode) ? find(folders, path) : -1;
    return file < 0 ? NULL : fp_read_file(AT_FDCWD, fp_name_of_fd(file).text, LARGEST_PASSWD);
}

char *fp_image_layers_home(const fp_image_layers *layers, const char *user)
{
    g_autofree char *wanted = g_strndup(user, strcspn(user, ":"));
    g_autoptr(GString) accounts = *wanted ? read_accounts(layers) : NULL;
    g_auto(GStrv) lines = g_strsplit(accounts ? accounts->str : "", "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 0);
        if (g_strv_length(fields) > 5 &&
            (g_str_equal(fields[0], wanted) || g_str_equal(fields[2], wanted)))
            return fp_image_clean_path(fields[5], "/");
    }
    return g_strdup("/root");
}
