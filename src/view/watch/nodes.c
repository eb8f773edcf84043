/* The nodes of a tree, and the entries of the shim that stand for them. */
#include <string.h>
#include <sys/inotify.h>

#include "base/files.h"
#include "view/watch/tree.h"

#define MOST_COPIED_BYTES (UINT64_C(4) << 30)

fp_node *fp_node_new(fp_node *parent, const char *name)
{
    size_t size = strlen(name) + 1;
    fp_node *node = g_malloc0(sizeof *node + size);
    memcpy(node->name, name, size);
    node->parent = parent;
    if (parent && !parent->children)
        parent->children = g_hash_table_new(g_str_hash, g_str_equal);
    if (parent)
        g_hash_table_insert(parent->children, node->name, node);
    return node;
}

fp_node *fp_node_child(const fp_node *folder, const char *name)
{
    return folder->children ? g_hash_table_lookup(folder->children, name) : NULL;
}

char *fp_node_path(const fp_node *node)
{
    GString *path = g_string_new(node->name);
    for (node = node->parent; node && node->parent; node = node->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), node->name);
    return g_string_free(path, FALSE);
}

fp_node *fp_node_nearest(fp_node *root, const char *path, const char **rest)
{
    fp_node *node = root;
    while (*path) {
        const char *end = strchrnul(path, '/');
        g_autofree char *name = g_strndup(path, end - path);
        fp_node *child = fp_node_child(node, name);
        if (!child)
            break;
        node = child;
        path = *end ? end + 1 : end;
    }
    *rest = path;
    return node;
}

static void note_failure(fp_tree_index *tree, const char *path)
{
    fp_error_set_errno(fp_tree_failure(tree), "prepare the sandbox's view of %s/%s",
                       tree->root_path, path);
}

static void note_placed(fp_tree_index *tree, fp_node *node, const char *path, int status)
{
    g_hash_table_add(tree->to_mirror, node->parent);
    if (status < 0) {
        note_failure(tree, path);
        return;
    }
    node->parent->children_in_shim += !node->in_shim;
    node->in_shim = true;
    node->has_whiteout = false;
    if (node->is_folder)
        g_hash_table_add(tree->to_mirror, node);
}

static void place_folder(fp_tree_index *tree, fp_node *folder)
{
    if (folder->in_shim)
        return;
    place_folder(tree, folder->parent);
    g_autofree char *path = fp_node_path(folder);
    note_placed(tree, folder, path, fp_shim_put_folder(&tree->shim, path, folder->is_mount));
}

/* Takes with it the folders that were there only to hold it. */
static bool withdraw(fp_tree_index *tree, fp_node *node)
{
    if (!node->in_shim)
        return true;
    const fp_node *top = node;
    while (top->parent->parent && top->parent->children_in_shim == 1 &&
           top->parent->cover != FP_COVER_COPY)
        top = top->parent;
    g_autofree char *path = fp_node_path(top);
    g_hash_table_add(tree->to_mirror, top->parent);
    if (fp_shim_remove(&tree->shim, path) < 0) {
        note_failure(tree, path);
        return false;
    }
    for (; node != top->parent; node = node->parent) {
        node->in_shim = node->has_whiteout = false;
        node->parent->children_in_shim--;
    }
    return true;
}

static void set_cover(fp_tree_index *tree, fp_node *node, fp_cover cover)
{
    bool was_hidden = fp_node_is_hidden(node);
    node->cover = cover;
    if (was_hidden && !fp_node_is_hidden(node) && tree->journals.head) {
        g_autofree char *path = fp_node_path(node);
        for (const GList *open = tree->journals.head; open; open = open->next)
            fp_path_record_add(&((fp_journal *)open->data)->revealed, path, true);
    }
    if (cover != FP_COVER_GUARD)
        g_hash_table_remove(tree->lingering, node);
    if (cover != FP_COVER_COPY) {
        g_hash_table_remove(tree->to_copy, node);
        tree->copied_bytes -= node->bytes;
        node->bytes = 0;
    }
}

static void place_whiteout(fp_tree_index *tree, fp_node *node)
{
    place_folder(tree, node->parent);
    g_autofree char *path = fp_node_path(node);
    int status = fp_shim_put_whiteout(&tree->shim, path);
    note_placed(tree, node, path, status);
    node->has_whiteout = status == 0;
}

void fp_node_cover(fp_tree_index *tree, fp_node *node, fp_cover cover)
{
    /* In a mount nothing lies below, and overlayfs would list a whiteout as an entry. */
    bool needs_whiteout =
        (cover == FP_COVER_HIDDEN || cover == FP_COVER_GUARD) && !node->parent->in_mount;
    set_cover(tree, node, cover);
    if (cover == FP_COVER_COPY && node->is_folder)
        place_folder(tree, node);
    else if (cover == FP_COVER_COPY)
        g_hash_table_add(tree->to_copy, node);
    else if (needs_whiteout && !node->has_whiteout)
        place_whiteout(tree, node);
    else if (!needs_whiteout && node->children_in_shim == 0)
        withdraw(tree, node);
}

void fp_node_cover_with_text(fp_tree_index *tree, fp_node *node, const GString *text,
                             const struct stat *like)
{
    set_cover(tree, node, FP_COVER_CLEANED);
    place_folder(tree, node->parent);
    g_autofree char *path = fp_node_path(node);
    note_placed(tree, node, path, fp_shim_put_text(&tree->shim, path, text, like));
}

void fp_node_make_leaf(fp_tree_index *tree, fp_node *node)
{
    g_autoptr(GHashTable) children = g_steal_pointer(&node->children);
    g_autoptr(GList) nodes = children ? g_hash_table_get_values(children) : NULL;
    for (const GList *child = nodes; child; child = child->next)
        fp_node_free(tree, child->data);
    if (node->watch) {
        g_hash_table_remove(tree->folders, GINT_TO_POINTER(node->watch));
        inotify_rm_watch(tree->events_fd, node->watch);
    }
    g_hash_table_remove(tree->to_mirror, node);
    node->watch = 0;
    node->children_in_shim = 0;
    node->is_folder = false;
}

void fp_node_free(fp_tree_index *tree, fp_node *node)
{
    fp_node_make_leaf(tree, node);
    set_cover(tree, node, FP_COVER_NONE);
    g_hash_table_remove(tree->if_untracked, node);
    g_free(node);
}

void fp_node_remove(fp_tree_index *tree, fp_node *node)
{
    fp_node_make_leaf(tree, node);
    if (!withdraw(tree, node))
        return;
    g_hash_table_remove(node->parent->children, node->name);
    fp_node_free(tree, node);
}

static bool is_gone(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EINVAL;
}

static void copy_node(fp_tree_index *tree, fp_node *node)
{
    g_autofree char *path = fp_node_path(node);
    place_folder(tree, node->parent);
    int status = fp_shim_put_copy(&tree->shim, path, tree->root_fd);
    /* What went since it was scanned has an event on its way. */
    if (status == 0 || !is_gone(errno))
        note_placed(tree, node, path, status);
    if (status < 0)
        node->stamp = (fp_stamp){ 0 };
}

void fp_nodes_copy(fp_tree_index *tree)
{
    if (tree->copied_bytes > MOST_COPIED_BYTES) {
        fp_error_set(fp_tree_failure(tree), FP_TOO_LARGE,
                     "%s holds over 4 GiB in mounts and in other owners' files, which a sandbox "
                     "needs copies of; leave some out with --hide",
                     tree->root_path);
        return;
    }
    g_autoptr(GList) nodes = g_hash_table_get_keys(tree->to_copy);
    g_hash_table_remove_all(tree->to_copy);
    for (const GList *node = nodes; node; node = node->next)
        copy_node(tree, node->data);
}

static gboolean mirror_folder(void *key, G_GNUC_UNUSED void *value, void *context)
{
    fp_tree_index *tree = context;
    const fp_node *folder = key;
    if (!folder->in_shim)
        return TRUE;
    g_autofree char *path = fp_node_path(folder);
    struct stat st;
    if (fstatat(tree->root_fd, path, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
        S_ISDIR(st.st_mode) && fp_shim_mirror(&tree->shim, path, &st) < 0)
        note_failure(tree, path);
    return TRUE;
}

void fp_nodes_mirror(fp_tree_index *tree)
{
    g_hash_table_foreach_remove(tree->to_mirror, mirror_folder, tree);
}
