/* Decides what to scan: what inotify reports, or everything when that cannot be relied on. */
#include "view/watch/tree.h"

#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/files.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define ROOT_LEFT (IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT | IN_IGNORED)
#define EVENTS                                                                              \
    (NAME_EVENTS | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_DELETE_SELF | IN_MOVE_SELF | \
     IN_EXCL_UNLINK)

/* Others write to these without this kernel's knowledge. */
static const uint32_t remote_file_systems[] = {
    NFS_SUPER_MAGIC, SMB_SUPER_MAGIC,  CIFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC,
    V9FS_MAGIC,      FUSE_SUPER_MAGIC, CEPH_SUPER_MAGIC,  AFS_SUPER_MAGIC,
    AFS_FS_MAGIC,    CODA_SUPER_MAGIC, OCFS2_SUPER_MAGIC, 0x01161970, /* GFS2 */
    0x0bd00bd0,                                                       /* Lustre */
    0x47504653,                                                       /* GPFS */
    0x786f4256, /* VirtualBox's shared folders */
};

fp_error *fp_tree_failure(fp_tree_index *tree)
{
    bool is_first = !tree->has_failed;
    tree->has_failed = tree->needs_walk = true;
    return is_first ? &tree->failure : &tree->later_failure;
}

static bool is_remote(int fd)
{
    struct statfs fs;
    if (fstatfs(fd, &fs) < 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(remote_file_systems); i++)
        if ((uint32_t)fs.f_type == remote_file_systems[i])
            return true;
    return false;
}

static bool is_still_there(const fp_tree_index *tree, const fp_node *folder)
{
    g_autofree char *path = fp_node_path(folder);
    struct stat st;
    return fstatat(tree->root_fd, path, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           fp_stamp_same_file(fp_stamp_of(&st), folder->stamp);
}

void fp_tree_listen(fp_tree_index *tree, fp_node *folder, int fd)
{
    if ((folder->is_mount || !folder->parent) && is_remote(fd))
        tree->is_blind = true;
    int watch =
        tree->is_blind ? -1 : inotify_add_watch(tree->events_fd, fp_name_of_fd(fd).text, EVENTS);
    tree->is_blind |= watch < 0;
    if (watch < 0 || watch == folder->watch)
        return;
    if (folder->watch) {
        g_hash_table_remove(tree->folders, GINT_TO_POINTER(folder->watch));
        inotify_rm_watch(tree->events_fd, folder->watch);
    }
    /* A watch follows its folder through a rename. Only a mount gives a folder two names at once.
     */
    fp_node *former = g_hash_table_lookup(tree->folders, GINT_TO_POINTER(watch));
    if (former) {
        tree->is_blind |= (folder->in_mount || former->in_mount) && is_still_there(tree, former);
        former->watch = 0;
    }
    folder->watch = watch;
    g_hash_table_insert(tree->folders, GINT_TO_POINTER(watch), folder);
}

static void lose_track(fp_tree_index *tree, bool root_replaced)
{
    tree->needs_walk = true;
    tree->generation++;
    for (const GList *open = tree->journals.head; open; open = open->next) {
        fp_journal *journal = open->data;
        fp_path_record_give_up(&journal->changed);
        journal->root_replaced |= root_replaced;
    }
}

static gboolean forget_watch(G_GNUC_UNUSED void *watch, void *folder, G_GNUC_UNUSED void *context)
{
    ((fp_node *)folder)->watch = 0;
    return TRUE;
}

/* Also gives the watches back, which the user's editor may need. */
static void stop_listening(fp_tree_index *tree)
{
    fp_close(&tree->events_fd);
    g_hash_table_foreach_remove(tree->folders, forget_watch, NULL);
}

typedef struct {
    GHashTable *paths; /* to whether the scan must be deep */
    bool repositories_changed;
} findings;

static void take_event(fp_tree_index *tree, const struct inotify_event *event, findings *found)
{
    const fp_node *folder = g_hash_table_lookup(tree->folders, GINT_TO_POINTER(event->wd));
    if (event->mask & IN_Q_OVERFLOW || (folder == tree->root && event->mask & ROOT_LEFT))
        lose_track(tree, folder != NULL);
    /* A folder's parent reports what happens to it, unless it is the top of a mount. */
    if (!folder || (event->len == 0 && folder->parent && !folder->is_mount))
        return;
    g_autofree char *folder_path = fp_node_path(folder);
    char *path = g_build_filename(folder_path, event->len ? event->name : "", NULL);
    bool whole = event->mask & NAME_EVENTS;
    tree->generation++;
    for (const GList *open = tree->journals.head; open; open = open->next)
        if (!(event->mask & IN_CLOSE_WRITE))
            fp_path_record_add(&((fp_journal *)open->data)->changed, path, whole);
    found->repositories_changed |=
        event->len && g_str_equal(event->name, ".git") && (whole || !(event->mask & IN_ISDIR));
    g_hash_table_insert(found->paths, path,
                        GINT_TO_POINTER(whole || g_hash_table_lookup(found->paths, path)));
}

/* Reads only what is there now, so that a busy host cannot hold a start back. */
static void read_events(fp_tree_index *tree, findings *found)
{
    int waiting = 0;
    if (ioctl(tree->events_fd, FIONREAD, &waiting) < 0)
        lose_track(tree, false);
    while (waiting > 0) {
        _Alignas(struct inotify_event) char buffer[16384];
        ssize_t size = read(tree->events_fd, buffer, sizeof buffer);
        if (size <= 0) {
            lose_track(tree, false);
            return;
        }
        for (const char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const void *)at;
            take_event(tree, event, found);
            at += sizeof *event + event->len;
        }
        waiting -= (int)size;
    }
}

/* The lines of the mount table that lie in the tree. */
static char *list_mounts(const fp_tree_index *tree)
{
    GString *mounts = g_string_new(NULL);
    g_autoptr(FILE) table = fopen("/proc/self/mounts", "re");
    struct mntent mount;
    for (char line[3 * PATH_MAX]; table && getmntent_r(table, &mount, line, sizeof line);)
        if (fp_path_within(mount.mnt_dir, tree->root_path))
            g_string_append_printf(mounts, "%s %s\n", mount.mnt_fsname, mount.mnt_dir);
    return g_string_free(mounts, FALSE);
}

static void check_mounts(fp_tree_index *tree)
{
    g_autofree char *before = tree->mounts;
    tree->mounts = list_mounts(tree);
    if (!g_str_equal(before, tree->mounts))
        lose_track(tree, false);
}

static void rescan_nodes(fp_tree_index *tree, GHashTable *set)
{
    g_autoptr(GList) nodes = g_hash_table_get_keys(set);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const GList *node = nodes; node; node = node->next)
        g_ptr_array_add(paths, fp_node_path(node->data));
    for (size_t i = 0; i < paths->len; i++)
        fp_scan(tree, paths->pdata[i], false);
}

static void walk(fp_tree_index *tree)
{
    tree->needs_walk = tree->has_failed = false;
    tree->newest_change = 0;
    fp_tracker_forget(&tree->tracker);
    fp_scan(tree, "", true);
}

static void scan_findings(fp_tree_index *tree, const findings *found)
{
    if (found->repositories_changed) {
        fp_tracker_forget(&tree->tracker);
        rescan_nodes(tree, tree->if_untracked);
    }
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, found->paths);
    for (void *path, *deep; g_hash_table_iter_next(&iter, &path, &deep);)
        fp_scan(tree, path, deep != NULL);
}

static bool open_root(fp_tree_index *tree)
{
    tree->root_fd = open(tree->root_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (tree->root_fd < 0) {
        tree->has_failed = false;
        fp_error_set_errno(fp_tree_failure(tree), "open %s", tree->root_path);
    }
    return tree->root_fd >= 0;
}

static void finish_update(fp_tree_index *tree)
{
    fp_nodes_mirror(tree);
    fp_tracker_release(&tree->tracker);
    fp_close(&tree->root_fd);
    if (tree->is_blind && tree->events_fd >= 0) {
        stop_listening(tree);
        lose_track(tree, false);
    }
}

static void update(fp_tree_index *tree, bool for_start)
{
    struct pollfd sources[] = { { tree->events_fd, POLLIN }, { tree->mounts_fd, POLLPRI } };
    if (poll(sources, G_N_ELEMENTS(sources), 0) < 0)
        lose_track(tree, false);
    if (sources[1].revents)
        check_mounts(tree);
    /* Moving a folder above the root raises no event. */
    if (!fp_stamp_same_file(fp_stamp_at(tree->root_path), tree->root->stamp))
        lose_track(tree, true);
    findings found = { .repositories_changed = !fp_tracker_is_current(&tree->tracker) };
    bool must_walk = for_start && (tree->is_blind || tree->needs_walk);
    bool must_copy = for_start && g_hash_table_size(tree->to_copy) > 0;
    if (!sources[0].revents && !found.repositories_changed && !must_walk && !must_copy)
        return;

    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    found.paths = paths;
    if (sources[0].revents)
        read_events(tree, &found);
    if (!open_root(tree))
        return;
    /* A failure that lasts must not turn every event into a walk. */
    if (must_walk || (tree->needs_walk && !tree->has_failed && !tree->is_blind))
        walk(tree);
    else
        scan_findings(tree, &found);
    if (for_start)
        fp_nodes_copy(tree);
    finish_update(tree);
}

void fp_tree_catch_up(fp_tree_index *tree)
{
    update(tree, false);
}

int fp_tree_prepare(fp_tree_index *tree, fp_error *err)
{
    update(tree, true);
    if (!tree->has_failed)
        return 0;
    *err = tree->failure;
    return -1;
}

void fp_tree_tidy(fp_tree_index *tree)
{
    if (g_hash_table_size(tree->lingering) > 0 && open_root(tree)) {
        rescan_nodes(tree, tree->lingering);
        g_hash_table_remove_all(tree->lingering);
        finish_update(tree);
    }
    fp_shim_clear_attic(&tree->shim, tree->shim.attic_next);
}

int fp_tree_init(fp_tree_index *tree, const fp_watch_request *request, fp_error *err)
{
    *tree = (fp_tree_index){
        .root_path = g_strdup(request->root),
        .is_git_dir = request->is_git_dir,
        .copy_all = request->copy_all,
        .privileged = geteuid() == 0,
        .rules = fp_secret_rules_new(request->hide, request->show, request->is_git_dir),
        .root = fp_node_new(NULL, ""),
        .root_fd = -1,
        .if_untracked = g_hash_table_new(NULL, NULL),
        .lingering = g_hash_table_new(NULL, NULL),
        .to_copy = g_hash_table_new(NULL, NULL),
        .to_mirror = g_hash_table_new(NULL, NULL),
        .folders = g_hash_table_new(NULL, NULL),
        .events_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .mounts_fd = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC),
        .needs_walk = true,
    };
    tree->root->in_shim = true;
    tree->is_blind = tree->events_fd < 0 || tree->mounts_fd < 0;
    tree->mounts = list_mounts(tree);
    fp_tracker_init(&tree->tracker);
    if (fp_shim_create(&tree->shim) < 0)
        return fp_fail_errno(err, "create %s", tree->shim.path);
    return 0;
}

void fp_tree_clear(fp_tree_index *tree)
{
    stop_listening(tree);
    fp_close(&tree->mounts_fd);
    fp_node_free(tree, tree->root);
    GHashTable *tables[] = { tree->if_untracked, tree->lingering, tree->to_copy, tree->to_mirror,
                             tree->folders };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    fp_tracker_clear(&tree->tracker);
    fp_secret_rules_free(tree->rules);
    fp_shim_destroy(&tree->shim);
    g_free(tree->mounts);
    g_free(tree->root_path);
}
