/* Looks at the host's entries and decides how the shim covers each. */
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "view/git_credentials.h"
#include "view/watch/tree.h"

enum {
    /* A folder with a longer path could hold entries that no system call can name. */
    LONGEST_FOLDER_PATH = PATH_MAX - NAME_MAX - 2,
    /* A larger file of another owner stays readable, but cannot be changed. */
    LARGEST_OPTIONAL_COPY = 256 << 20,
};

typedef struct {
    fp_tree_index *tree;
    bool deep;
    GPtrArray *unlisted; /* paths of the folders still to list */
} scan;

typedef struct {
    fp_node *folder; /* NULL for the root */
    int dir;
    const char *name;
    const char *path;
    struct stat st;
    bool is_mount;
} entry;

static int look_at(entry *found)
{
    struct statx sx;
    if (statx(found->dir, found->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH,
              STATX_BASIC_STATS, &sx) < 0)
        return -1;
    found->is_mount = found->folder && sx.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    found->st = (struct stat){ .st_dev = makedev(sx.stx_dev_major, sx.stx_dev_minor),
                               .st_ino = sx.stx_ino,
                               .st_mode = sx.stx_mode,
                               .st_uid = sx.stx_uid,
                               .st_gid = sx.stx_gid,
                               .st_blocks = (blkcnt_t)sx.stx_blocks,
                               .st_atim = { sx.stx_atime.tv_sec, sx.stx_atime.tv_nsec },
                               .st_mtim = { sx.stx_mtime.tv_sec, sx.stx_mtime.tv_nsec },
                               .st_ctim = { sx.stx_ctime.tv_sec, sx.stx_ctime.tv_nsec } };
    return 0;
}

static bool may_access(const fp_tree_index *tree, const entry *found, int mode)
{
    if (tree->privileged)
        return true;
    if (found->st.st_uid == tree->mapped_uid)
        return (int)(found->st.st_mode >> 6 & (unsigned)mode) == mode;
    return faccessat(found->dir, *found->name ? found->name : ".", mode, 0) == 0;
}

static bool is_writable(const fp_tree_index *tree, const entry *found)
{
    return found->st.st_uid == tree->mapped_uid ||
           (!S_ISLNK(found->st.st_mode) && may_access(tree, found, W_OK));
}

static bool is_foreign(const fp_tree_index *tree, const entry *found)
{
    return found->st.st_uid != tree->mapped_uid || found->st.st_gid != tree->mapped_gid;
}

static bool can_be_copied(const fp_tree_index *tree, const entry *found)
{
    mode_t mode = found->st.st_mode;
    return S_ISDIR(mode) || S_ISLNK(mode) || (S_ISREG(mode) && may_access(tree, found, R_OK));
}

/* Overlayfs copies up neither an entry whose owner or group is unmapped, nor anything below one. */
static bool needs_copy(const fp_tree_index *tree, const entry *found)
{
    const fp_node *folder = found->folder;
    if (tree->copy_all || folder->in_mount || found->is_mount)
        return can_be_copied(tree, found);
    bool blocked =
        is_foreign(tree, found) || (folder->is_foreign && folder->cover != FP_COVER_COPY);
    return blocked && (folder->is_writable || is_writable(tree, found)) &&
           can_be_copied(tree, found) && found->st.st_blocks <= LARGEST_OPTIONAL_COPY / 512;
}

static bool mount_can_be_copied(const fp_tree_index *tree, const entry *found)
{
    struct statfs fs;
    fp_autoclose int fd = fp_open_beneath(found->dir, found->name, O_PATH, 0);
    return fd >= 0 && fstatfs(fd, &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC &&
           fs.f_type != SYSFS_MAGIC && can_be_copied(tree, found);
}

/* What cannot be searched for secrets is hidden whole. */
static bool is_opaque_to_us(const fp_tree_index *tree, const entry *found)
{
    if (found->is_mount && !(tree->privileged && mount_can_be_copied(tree, found)))
        return true;
    return S_ISDIR(found->st.st_mode) &&
           (strlen(found->path) > LONGEST_FOLDER_PATH || !may_access(tree, found, R_OK | X_OK));
}

static fp_node *node_for(const entry *found)
{
    fp_node *node = fp_node_child(found->folder, found->name);
    node = node ? node : fp_node_new(found->folder, found->name);
    node->seen_in_scan = found->folder->scan_count;
    return node;
}

/* Returns whether what decides the covers below it has changed. */
static bool take_attributes(const fp_tree_index *tree, fp_node *folder, const entry *found)
{
    bool writable = is_writable(tree, found);
    bool changed = !folder->is_folder || folder->is_writable != writable ||
                   folder->uid != found->st.st_uid || folder->gid != found->st.st_gid;
    folder->is_folder = true;
    folder->is_writable = writable;
    folder->uid = found->st.st_uid;
    folder->gid = found->st.st_gid;
    folder->stamp = fp_stamp_of(&found->st);
    return changed;
}

static void take_folder(const scan *run, const entry *found)
{
    fp_tree_index *tree = run->tree;
    fp_node *node = node_for(found);
    if (!node->is_folder || node->is_mount != found->is_mount ||
        !fp_stamp_same_file(node->stamp, fp_stamp_of(&found->st))) {
        fp_node_make_leaf(tree, node);
        fp_node_cover(tree, node, FP_COVER_NONE);
        g_hash_table_remove(tree->if_untracked, node);
        if (node->in_shim)
            return;
    }
    if (take_attributes(tree, node, found) || run->deep)
        g_ptr_array_add(run->unlisted, g_strdup(found->path));
    node->is_mount = found->is_mount;
    node->in_mount = found->is_mount || found->folder->in_mount;
    node->is_foreign = is_foreign(tree, found);
    fp_node_cover(tree, node, needs_copy(tree, found) ? FP_COVER_COPY : FP_COVER_NONE);
    if (node->in_shim)
        g_hash_table_add(tree->to_mirror, node);
}

static void take_copy(fp_tree_index *tree, fp_node *node, const entry *found)
{
    fp_stamp stamp = fp_stamp_of(&found->st);
    if (node->cover != FP_COVER_COPY || !fp_stamp_equal(node->stamp, stamp))
        fp_node_cover(tree, node, FP_COVER_COPY);
    node->stamp = fp_stamp_is_fresh(stamp) ? (fp_stamp){ 0 } : stamp;
    tree->copied_bytes -= node->bytes;
    node->bytes = (uint64_t)found->st.st_blocks * 512;
    tree->copied_bytes += node->bytes;
    /* Writes to a mounted file go through another folder, which may not be watched. */
    tree->is_blind |= found->is_mount;
}

static fp_cover cover_for_settings(const entry *found, GString *cleaned)
{
    if (!S_ISREG(found->st.st_mode))
        return FP_COVER_NONE;
    fp_settings_verdict verdict = fp_git_remove_credentials(found->dir, found->name, cleaned);
    /* A submodule's branch may be called `config`. */
    bool may_be_ref =
        strstr(found->path, "/refs/") && faccessat(found->dir, "objects", F_OK, 0) < 0;
    if (verdict == FP_SETTINGS_HARMLESS || may_be_ref)
        return FP_COVER_NONE;
    return verdict == FP_SETTINGS_CLEANED ? FP_COVER_CLEANED : FP_COVER_HIDDEN;
}

/* Where a secret is most likely to appear mid-command: git writes its settings through a lock. */
static bool is_guarded(const fp_tree_index *tree, const entry *found)
{
    if (g_str_equal(found->path, ".env"))
        return !tree->is_git_dir && fp_secret_judge(tree->rules, ".env", false) != FP_SECRET_NO;
    const fp_node *settings =
        g_str_equal(found->name, "config.lock") ? fp_node_child(found->folder, "config") : NULL;
    return settings && settings->cover == FP_COVER_CLEANED;
}

static void take_leaf(fp_tree_index *tree, const entry *found, fp_secrecy secrecy)
{
    g_autoptr(GString) cleaned = secrecy == FP_SECRET_IN_PART ? g_string_new(NULL) : NULL;
    fp_cover cover = FP_COVER_NONE;
    if (secrecy == FP_SECRET_YES || (cleaned && is_guarded(tree, found)) ||
        (secrecy == FP_SECRET_UNLESS_TRACKED &&
         !fp_tracker_tracks(&tree->tracker, tree->root_path, found->path)))
        cover = FP_COVER_HIDDEN;
    else if (cleaned)
        cover = cover_for_settings(found, cleaned);
    if (cover == FP_COVER_NONE && needs_copy(tree, found))
        cover = FP_COVER_COPY;

    if (cover == FP_COVER_NONE && secrecy != FP_SECRET_UNLESS_TRACKED) {
        fp_node *needless = fp_node_child(found->folder, found->name);
        if (needless)
            fp_node_remove(tree, needless);
        return;
    }
    fp_node *node = node_for(found);
    if (node->is_folder) {
        fp_node_make_leaf(tree, node);
        node->stamp = (fp_stamp){ 0 };
    }
    if (secrecy == FP_SECRET_UNLESS_TRACKED)
        g_hash_table_add(tree->if_untracked, node);
    if (cover == FP_COVER_COPY)
        take_copy(tree, node, found);
    else if (cover == FP_COVER_CLEANED)
        fp_node_cover_with_text(tree, node, cleaned, &found->st);
    else
        fp_node_cover(tree, node, cover);
}

/* An editor saves by removing a file and creating it again, so a whiteout outlasts the commands. */
static void take_absence(fp_tree_index *tree, const entry *found)
{
    fp_node *node = fp_node_child(found->folder, found->name);
    bool guarded = is_guarded(tree, found);
    if (guarded || (node && node->has_whiteout && tree->journals.head)) {
        node = node_for(found);
        fp_node_make_leaf(tree, node);
        fp_node_cover(tree, node, FP_COVER_GUARD);
        g_hash_table_remove(tree->if_untracked, node);
        if (!guarded)
            g_hash_table_add(tree->lingering, node);
    } else if (node) {
        fp_node_remove(tree, node);
    }
}

static void take_presence(const scan *run, const entry *found)
{
    fp_tree_index *tree = run->tree;
    bool is_folder = S_ISDIR(found->st.st_mode);
    tree->newest_change = MAX(tree->newest_change, fp_nanoseconds(found->st.st_ctim));
    if (found->is_mount && !tree->privileged)
        fp_error_set(fp_tree_failure(tree), FP_UNSUPPORTED,
                     "%s/%s is a mount, and without root Linux cannot overlay a folder that holds "
                     "one; unmount it, or choose another project with -C",
                     tree->root_path, found->path);
    fp_secrecy secrecy = is_opaque_to_us(tree, found)
                             ? FP_SECRET_YES
                             : fp_secret_judge(tree->rules, found->path, is_folder);
    if (is_folder && secrecy == FP_SECRET_NO)
        take_folder(run, found);
    else
        take_leaf(tree, found, secrecy);
}

static void examine(const scan *run, fp_node *folder, int dir, const char *folder_path,
                    const char *name)
{
    char path[PATH_MAX];
    char *end = stpcpy(path, folder_path);
    g_strlcpy(*folder_path ? stpcpy(end, "/") : end, name, NAME_MAX + 1);
    entry found = { folder, dir, name, path };
    if (look_at(&found) == 0)
        take_presence(run, &found);
    else if (errno == ENOENT)
        take_absence(run->tree, &found);
    else
        take_leaf(run->tree, &found, FP_SECRET_YES);
    const fp_node *settings = g_str_equal(name, "config") ? fp_node_child(folder, name) : NULL;
    if (settings || (g_str_equal(name, "config") && fp_node_child(folder, "config.lock")))
        examine(run, folder, dir, folder_path, "config.lock");
}

/* A folder that has gone has an event on its way; any other that cannot be read is hidden. */
static void take_unreadable(fp_tree_index *tree, fp_node *folder, const char *path)
{
    if (folder->parent && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return;
    if (!folder->parent || errno != EACCES)
        fp_error_set_errno(fp_tree_failure(tree), "read %s/%s", tree->root_path, path);
    if (folder->parent) {
        fp_node_make_leaf(tree, folder);
        fp_node_cover(tree, folder, FP_COVER_HIDDEN);
    }
}

static void examine_unseen(const scan *run, fp_node *folder, int dir, const char *path)
{
    g_autoptr(GList) children = folder->children ? g_hash_table_get_values(folder->children) : NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const GList *child = children; child; child = child->next)
        if (((const fp_node *)child->data)->seen_in_scan != folder->scan_count)
            g_ptr_array_add(names, g_strdup(((const fp_node *)child->data)->name));
    if (!folder->parent && !fp_node_child(folder, ".env"))
        g_ptr_array_add(names, g_strdup(".env"));
    for (size_t i = 0; i < names->len; i++)
        examine(run, folder, dir, path, names->pdata[i]);
}

static fp_node *find_folder(const fp_tree_index *tree, const char *path)
{
    const char *rest;
    fp_node *node = fp_node_nearest(tree->root, path, &rest);
    return !*rest && node->is_folder ? node : NULL;
}

static void list_folder(const scan *run, const char *path)
{
    fp_tree_index *tree = run->tree;
    fp_node *folder = find_folder(tree, path);
    if (!folder)
        return;
    g_autoptr(DIR) listing = fp_open_listing(tree->root_fd, path);
    if (!listing) {
        take_unreadable(tree, folder, path);
        return;
    }
    /* Listen first: what the listing then misses has an event. */
    fp_tree_listen(tree, folder, dirfd(listing));
    folder->scan_count++;
    for (const struct dirent *item; errno = 0, (item = fp_next_entry(listing));)
        examine(run, folder, dirfd(listing), path, item->d_name);
    if (errno != 0 && errno != ENOENT)
        take_unreadable(tree, folder, path);
    else
        examine_unseen(run, folder, dirfd(listing), path);
}

static void examine_root(const scan *run)
{
    fp_tree_index *tree = run->tree;
    entry found = { .dir = tree->root_fd, .name = "", .path = "" };
    if (look_at(&found) < 0) {
        take_unreadable(tree, tree->root, "");
        return;
    }
    tree->mapped_uid = tree->privileged ? found.st.st_uid : geteuid();
    tree->mapped_gid = tree->privileged ? found.st.st_gid : getegid();
    tree->newest_change = MAX(tree->newest_change, fp_nanoseconds(found.st.st_ctim));
    g_hash_table_add(tree->to_mirror, tree->root);
    if (take_attributes(tree, tree->root, &found) || run->deep)
        g_ptr_array_add(run->unlisted, g_strdup(""));
}

static void examine_path(const scan *run, const char *path)
{
    fp_tree_index *tree = run->tree;
    const char *slash = strrchr(path, '/');
    g_autofree char *folder_path = g_strndup(path, slash ? slash - path : 0);
    fp_node *folder = find_folder(tree, folder_path);
    if (!folder)
        return;
    fp_autoclose int dir = fp_open_beneath(tree->root_fd, folder_path, O_PATH | O_DIRECTORY, 0);
    if (dir < 0) {
        take_unreadable(tree, folder, folder_path);
        return;
    }
    examine(run, folder, dir, folder_path, slash ? slash + 1 : path);
    if (folder->in_shim)
        g_hash_table_add(tree->to_mirror, folder);
}

void fp_scan(fp_tree_index *tree, const char *path, bool deep)
{
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    scan run = { tree, deep, unlisted };
    if (*path)
        examine_path(&run, path);
    else
        examine_root(&run);
    run.deep = true;
    while (unlisted->len > 0) {
        g_autofree char *folder = g_ptr_array_steal_index_fast(unlisted, unlisted->len - 1);
        list_folder(&run, folder);
    }
}
