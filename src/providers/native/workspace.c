#include "providers/native/workspace.h"

#include <sys/mount.h>

#include "base/files.h"
#include "base/state.h"
#include "view/stamp.h"

typedef struct {
    const char *name;
    char work[16]; /* overlayfs's work folder; empty if it is mounted without an overlay */
    mode_t mode;
} folder;

enum {
    MOST_FOLDERS = FP_TREE_COUNT + 2
};

static size_t list_folders(const fp_workspace_shape *shape, folder folders[MOST_FOLDERS])
{
    size_t count = 0;
    if (shape->has_image) {
        folders[count++] = (folder){ .name = "root", .mode = 0755 };
    } else {
        folders[count++] = (folder){ .name = "home", .mode = 0700 };
        folders[count++] = (folder){ .name = "tmp", .mode = 01777 };
    }
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (shape->tree_modes[tree])
            folders[count++] =
                (folder){ .name = fp_tree_folder(tree), .mode = shape->tree_modes[tree] & 0777 };
    for (size_t i = shape->over_sealed_layers || shape->has_image ? 0 : 2; i < count; i++)
        snprintf(folders[i].work, sizeof folders[i].work, "work-%s", folders[i].name);
    return count;
}

static int make_folders(fp_workspace *workspace)
{
    folder folders[MOST_FOLDERS];
    if (mkdirat(fp_state.layers_fd, workspace->layer.text, 0700) < 0)
        return -1;
    workspace->fd =
        fp_open_beneath(fp_state.layers_fd, workspace->layer.text, O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = list_folders(&workspace->shape, folders); i-- > 0;)
        if (mkdirat(workspace->fd, folders[i].name, folders[i].mode) < 0 ||
            fp_state_give_to_sandbox(workspace->fd, folders[i].name) < 0 ||
            (*folders[i].work && mkdirat(workspace->fd, folders[i].work, 0700) < 0))
            return -1;
    return 0;
}

static void close_overlay(void *data)
{
    fp_overlay *overlay = data;
    fp_close(&overlay->context);
    fp_close(&overlay->spare);
}

int fp_workspace_create(fp_workspace *workspace, const fp_workspace_shape *shape, fp_error *err)
{
    *workspace = (fp_workspace){ .layer = fp_id_new(), .fd = -1, .shape = *shape };
    workspace->overlays = g_array_new(FALSE, FALSE, sizeof(fp_overlay));
    g_array_set_clear_func(workspace->overlays, close_overlay);
    if (make_folders(workspace) == 0)
        return 0;
    fp_error_set_errno(err, "create a layer in %s", fp_state.path);
    fp_workspace_discard(workspace);
    return -1;
}

bool fp_workspace_trees_written(const fp_workspace *workspace)
{
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        if (!workspace->shape.tree_modes[tree])
            continue;
        g_autoptr(DIR) upper = fp_open_listing(workspace->fd, fp_tree_folder(tree));
        if (!upper || fp_next_entry(upper))
            return true;
    }
    return false;
}

/* Adds the entries beneath a folder, and stops once their count has passed `most`. */
static void count_entries(int dir, const char *name, size_t most, fp_entry_tally *found)
{
    g_autoptr(DIR) listing = fp_open_listing(dir, name);
    found->count += !listing;
    for (const struct dirent *entry;
         listing && found->count <= most && (entry = fp_next_entry(listing));) {
        struct stat st;
        if (found->checksum &&
            fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
            found->checksum = (found->checksum * 31 + g_str_hash(entry->d_name)) * 31 + st.st_mode;
        if (++found->count <= most && entry->d_type == DT_DIR)
            count_entries(dirfd(listing), entry->d_name, most, found);
    }
}

/* A mount point stays, but a folder that init made for an image can be swapped for another entry.
 */
static fp_entry_tally count_private_entries(const fp_workspace *workspace, size_t most)
{
    bool has_image = workspace->shape.has_image;
    fp_entry_tally found = { .checksum = has_image };
    count_entries(workspace->fd, has_image ? "root" : "home", most, &found);
    if (!has_image)
        count_entries(workspace->fd, "tmp", most, &found);
    return found;
}

void fp_workspace_count_mount_points(fp_workspace *workspace)
{
    workspace->mount_points = count_private_entries(workspace, G_MAXINT);
}

bool fp_workspace_written(const fp_workspace *workspace)
{
    if (fp_workspace_trees_written(workspace))
        return true;
    fp_entry_tally then = workspace->mount_points,
                   now = count_private_entries(workspace, then.count);
    return now.count != then.count || now.checksum != then.checksum;
}

int fp_workspace_refresh(const fp_workspace *workspace, bool trees, bool shared, fp_error *err)
{
    for (guint i = 0; workspace->overlays && i < workspace->overlays->len; i++) {
        const fp_overlay *overlay = &g_array_index(workspace->overlays, fp_overlay, i);
        bool is_tree = overlay->tag.is_tree;
        if (overlay->tag.is_root || (is_tree ? !trees : !shared))
            continue;
        /* Reconfiguring a file system, even to what it was, drops its cache of names. */
        if ((!is_tree && fsconfig(overlay->context, FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0) ||
            fsconfig(overlay->context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
            return fp_fail_errno(err, "refresh the sandbox's view of the host");
    }
    return 0;
}

int fp_workspace_view(const fp_workspace *workspace, fp_tree tree)
{
    for (guint i = 0; workspace->overlays && i < workspace->overlays->len; i++) {
        const fp_overlay *overlay = &g_array_index(workspace->overlays, fp_overlay, i);
        if (overlay->tag.is_tree && overlay->tag.is_project == (tree == FP_TREE_PROJECT))
            return overlay->spare;
    }
    return -1;
}

static int64_t clock_offset_us(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

void fp_workspace_expose(fp_workspace *workspace)
{
    if (workspace->exposed_ns)
        return;
    workspace->exposed_ns = fp_clock_now(CLOCK_REALTIME_COARSE);
    workspace->clock_offset_us = clock_offset_us();
}

/* No call can change an entry, or what a folder lists, and leave its ctime behind. */
static bool is_untouched(int dir, const char *name, int64_t exposed_ns)
{
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    int64_t rounding = st.st_ctim.tv_nsec == 0 ? 2 * FP_NS_PER_SECOND : 0;
    if (fp_nanoseconds(st.st_ctim) + rounding >= exposed_ns)
        return false;
    g_autoptr(DIR) listing = S_ISDIR(st.st_mode) ? fp_open_listing(dir, name) : NULL;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        if (!is_untouched(dirfd(listing), entry->d_name, exposed_ns))
            return false;
    return listing || !S_ISDIR(st.st_mode);
}

bool fp_workspace_reset(fp_workspace *workspace)
{
    folder folders[MOST_FOLDERS];
    size_t count = list_folders(&workspace->shape, folders);
    bool clock_was_set = ABS(clock_offset_us() - workspace->clock_offset_us) > 100;
    if (workspace->fd < 0 || clock_was_set)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!is_untouched(workspace->fd, folders[i].name, workspace->exposed_ns))
            return false;
    fp_error ignored;
    workspace->exposed_ns = 0;
    return fp_workspace_refresh(workspace, true, true, &ignored) == 0;
}

void fp_workspace_keep(fp_workspace *workspace)
{
    folder folders[MOST_FOLDERS];
    g_clear_pointer(&workspace->overlays, g_array_unref);
    for (size_t i = list_folders(&workspace->shape, folders); i-- > 0;)
        if (*folders[i].work)
            fp_remove_tree(workspace->fd, folders[i].work);
    fp_close(&workspace->fd);
}

void fp_workspace_discard(fp_workspace *workspace)
{
    g_clear_pointer(&workspace->overlays, g_array_unref);
    if (workspace->fd >= 0)
        fp_remove_tree(fp_state.layers_fd, workspace->layer.text);
    fp_close(&workspace->fd);
}
