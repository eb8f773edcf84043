/* Looks up paths in an image's layers as overlayfs would, without mounting them. */
#include "base/overlay.h"
#include "base/state.h"
#include "images/config.h"
#include "images/layers.h"

enum {
    MOST_LINKS = 40,
    LARGEST_PASSWD = 1 << 20,
};

/* A path with no link on the way. Each layer is read at most once for it, however often it is
 * asked. */
typedef struct {
    GArray *holders;     /* the positions of the layers that list it, oldest first */
    guint read;          /* of them */
    mode_t mode;         /* 0 for a whiteout */
    GHashTable *entries; /* of nodes by name, or NULL */
} node;

struct fp_image_tree {
    const fp_image_layers *layers;
    node *root;
};

static node *new_node(void)
{
    return g_memdup2(&(node){ g_array_new(FALSE, FALSE, sizeof(guint)) }, sizeof(node));
}

static void free_node(void *data)
{
    node *freed = data;
    g_array_unref(freed->holders);
    g_clear_pointer(&freed->entries, g_hash_table_unref);
    g_free(freed);
}

fp_image_tree *fp_image_tree_new(const fp_image_layers *layers)
{
    return g_memdup2(&(fp_image_tree){ layers, new_node() }, sizeof(fp_image_tree));
}

void fp_image_tree_free(fp_image_tree *tree)
{
    free_node(tree->root);
    g_free(tree);
}

/* As the latest layer that has been read for it has it. */
static int open_node(const fp_image_tree *tree, const node *at, const char *path)
{
    guint holder = g_array_index(at->holders, guint, at->read - 1);
    g_autofree char *location =
        g_strconcat(FP_IMAGES_FOLDER "/", g_array_index(tree->layers, fp_id, holder).text,
                    "/" FP_IMAGE_LAYER_ROOT, path, NULL);
    return fp_open_beneath(fp_state.fd, location, O_PATH, 0);
}

static void add_entries(node *folder, int fd, guint holder)
{
    if (!folder->entries)
        folder->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_node);
    g_autoptr(DIR) listing = fp_open_listing(fd, "");
    for (const struct dirent *found; listing && (found = fp_next_entry(listing));) {
        node *entry = g_hash_table_lookup(folder->entries, found->d_name);
        if (!entry)
            g_hash_table_insert(folder->entries, g_strdup(found->d_name), entry = new_node());
        g_array_append_val(entry->holders, holder);
    }
}

static void catch_up(const fp_image_tree *tree, node *at, const char *path, size_t length)
{
    while (at->read < at->holders->len) {
        struct stat st;
        guint holder = g_array_index(at->holders, guint, at->read++);
        g_autofree char *own = g_strndup(path, length);
        fp_autoclose int fd = open_node(tree, at, own);
        at->mode = fd < 0 || fstat(fd, &st) < 0 || S_ISCHR(st.st_mode) ? 0 : st.st_mode;
        if (!S_ISDIR(at->mode) || fp_is_opaque(fd))
            g_clear_pointer(&at->entries, g_hash_table_unref);
        if (S_ISDIR(at->mode))
            add_entries(at, fd, holder);
    }
}

/* For a path with no link on the way. NULL if no layer has it. */
static const node *find(fp_image_tree *tree, const char *path)
{
    node *at = tree->root;
    for (guint added = at->holders->len; added < tree->layers->len; added++)
        g_array_append_val(at->holders, added);
    for (const char *end = path; at;) {
        catch_up(tree, at, path, (size_t)(end - path));
        if (!*end || !end[1])
            break;
        g_autofree char *name = g_strndup(end + 1, strcspn(end + 1, "/"));
        end += 1 + strlen(name);
        at = at->entries ? g_hash_table_lookup(at->entries, name) : NULL;
    }
    return at;
}

/* Returns a link's target, or NULL. */
static char *look_up(fp_image_tree *tree, const char *path, mode_t *mode)
{
    char target[PATH_MAX];
    const node *found = find(tree, path);
    *mode = found ? found->mode : 0;
    fp_autoclose int link = found && S_ISLNK(*mode) ? open_node(tree, found, path) : -1;
    ssize_t size = link < 0 ? -1 : readlinkat(link, "", target, sizeof target);
    return size < 0 ? NULL : g_strndup(target, (size_t)size);
}

static char *follow(fp_image_tree *tree, const char *from, const char *path, mode_t *mode,
                    int *links)
{
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    char *at = g_strdup(*path == '/' ? "/" : from);
    *mode = S_IFDIR | 0755;
    for (char **name = names; at && *name; name++) {
        if (!**name)
            continue;
        g_autofree char *parent = at;
        at = fp_image_clean_path(*name, parent);
        g_autofree char *target = look_up(tree, at, mode);
        if (target) {
            g_free(at);
            at = ++*links > MOST_LINKS ? NULL : follow(tree, parent, target, mode, links);
        }
    }
    return at;
}

char *fp_image_tree_resolve(fp_image_tree *tree, const char *path, mode_t *mode)
{
    int links = 0;
    return follow(tree, "/", path, mode, &links);
}

char *fp_image_layers_resolve(const fp_image_layers *layers, const char *path, mode_t *mode)
{
    g_autoptr(fp_image_tree) tree = fp_image_tree_new(layers);
    return fp_image_tree_resolve(tree, path, mode);
}

static GString *read_accounts(const fp_image_layers *layers)
{
    mode_t mode = 0;
    g_autoptr(fp_image_tree) tree = fp_image_tree_new(layers);
    g_autofree char *path = fp_image_tree_resolve(tree, "/etc/passwd", &mode);
    const node *found = path && S_ISREG(mode) ? find(tree, path) : NULL;
    fp_autoclose int file = found ? open_node(tree, found, path) : -1;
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
