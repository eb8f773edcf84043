/* Runs in init while it is still trusted and can mount. What sealed layers hold is hostile. */
#include "isolate/layers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/wire.h"
#include "isolate/failure.h"
#include "isolate/image.h"
#include "isolate/mounts.h"
#include "isolate/request.h"

/* An earlier step may have left a link where a mount point belongs. */
#define NO_LINKS RESOLVE_NO_SYMLINKS

typedef struct {
    const char *path;
    const char *folder;       /* in each layer; NULL for a carried step */
    const fp_plan_tree *tree; /* what lies beneath the layers, if anything */
    const fp_plan_step *step;
    int step_mount;
    int reused; /* an overlay that needs only to be attached, or 0 */
} placement;

static int open_in_layer(const char *layer, const char *prefix, const char *folder)
{
    char path[128];
    snprintf(path, sizeof path, FP_STAGE_STATE "/layers/%s/%s%s", layer, prefix, folder);
    return fp_look_up(AT_FDCWD, path, NO_LINKS);
}

static int open_staged(const char *folder, const char *name)
{
    fp_autoclose int parent = MUST(fp_look_up(AT_FDCWD, folder, NO_LINKS), "open %s", folder);
    return MUST(fp_look_up(parent, name, NO_LINKS), "open %s/%s", folder, name);
}

static bool is_root(const placement *item)
{
    return strcmp(item->path, "/") == 0;
}

static size_t open_lower_layers(const fp_plan *plan, const placement *item, char *const *sealed,
                                int *lowers)
{
    size_t count = 0;
    for (; *sealed; sealed++) {
        int lower = open_in_layer(*sealed, "", item->folder);
        if (lower >= 0 || errno != ENOENT)
            lowers[count++] = MUST(lower, "open the layer %s", *sealed);
    }
    if (item->tree && *item->tree->shim)
        lowers[count++] = open_staged(FP_STAGE_STATE, item->tree->shim);
    if (item->tree)
        lowers[count++] = open_staged(FP_STAGE, item->folder);
    for (char **layer = plan->image_layers; is_root(item) && *layer; layer++)
        lowers[count++] = open_staged(FP_STAGE_STATE, *layer);
    return count;
}

/*
 * Folders are named by descriptor, from /proc/self/fd: no path needs escaping, and hundreds fit in
 * the one page that mount options may take.
 */
static void mount_overlay(int target, int upper, int work, const int *lowers, size_t count,
                          const char *path)
{
    char options[4096];
    int length =
        snprintf(options, sizeof options,
                 "userxattr,volatile,index=off,uuid=off,upperdir=%d,workdir=%d,lowerdir=%d", upper,
                 work, lowers[0]);
    for (size_t i = 1; i < count; i++)
        length += snprintf(options + length, sizeof options - (size_t)length, ":%d", lowers[i]);
    MUST_FOR(FP_CAUSE_OVERLAY,
             mount("overlay", fp_name_of_fd(target).text, "overlay", MS_NOSUID | MS_NODEV, options),
             "mount an overlay on %s", path);
}

/*
 * The server gets the means to refresh an overlay, which goes stale as the host changes, and to
 * pass it to a later sandbox if this one writes nothing.
 */
static void offer_overlay(const char *path, fp_overlay_tag tag)
{
    fp_autoclose int context = MUST(fspick(AT_FDCWD, path, FSPICK_CLOEXEC), "hold on to %s", path);
    fp_autoclose int spare = MUST(fp_clone_mount(AT_FDCWD, path, 0, 0), "hold on to %s", path);
    MUST(fp_wire_send_fds(fp_server_socket, FP_ISOLATE_OVERLAY, &tag, sizeof tag,
                          (int[]){ context, spare }, 2),
         "reach the server");
}

/* Under root, a mount point made in the sandbox's home must belong to the sandbox. */
static int make_mount_point(const fp_plan *plan, const char *path, bool is_folder)
{
    if (plan->privileged) {
        setfsgid(plan->head.host_gid);
        setfsuid(plan->head.host_uid);
    }
    int point = MUST(fp_make_place(AT_FDCWD, path, is_folder, NO_LINKS), "make room for %s", path);
    if (plan->privileged) {
        setfsuid(0);
        setfsgid(0);
    }
    return point;
}

static const char *mount_point_of(const placement *item)
{
    return is_root(item) ? FP_NEXT_ROOT : item->path;
}

/* With no room for its own folders, overlayfs reports nothing and mounts read-only. */
static void require_writable(const placement *item)
{
    struct statvfs fs;
    MUST(statvfs(mount_point_of(item), &fs), "look at %s", item->path);
    errno = ENOSPC;
    if (fs.f_flag & ST_RDONLY)
        fp_give_up(FP_CAUSE_OVERLAY, "mount an overlay on %s", item->path);
}

static void mount_writable(const fp_plan *plan, const placement *item, char *const *layers)
{
    int lowers[FP_ISOLATE_MAX_LAYERS + FP_ISOLATE_MAX_IMAGE_LAYERS + 2];
    size_t count = open_lower_layers(plan, item, layers + 1, lowers);
    fp_autoclose int target = make_mount_point(plan, mount_point_of(item), true);
    fp_autoclose int upper = MUST(open_in_layer(layers[0], "", item->folder), "open a new layer");
    if (count == 0) {
        MUST(mount(fp_name_of_fd(upper).text, fp_name_of_fd(target).text, NULL, MS_BIND, NULL),
             "mount %s", item->path);
        return;
    }
    fp_autoclose int work =
        MUST(open_in_layer(layers[0], "work-", item->folder), "open a new layer");
    mount_overlay(target, upper, work, lowers, count, item->path);
    require_writable(item);
    while (count > 0)
        close(lowers[--count]);
}

/* False for a toolchain that overlayfs cannot take. */
static bool mount_share(const fp_plan *plan, const fp_plan_step *step)
{
    char options[128];
    int number = (int)(step - plan->steps);
    fp_autoclose int target = make_mount_point(plan, step->path, true);
    snprintf(options, sizeof options, "userxattr,lowerdir=" FP_STAGE_MASK ":" FP_STAGE_SHARE,
             number, number);
    if (mount("overlay", fp_name_of_fd(target).text, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV,
              options) == 0)
        return true;
    if (step->kind == FP_STEP_DATA || errno != EINVAL)
        fp_give_up(FP_CAUSE_OTHER, "share %s (if it holds a mount, share it in parts)", step->path);
    return false;
}

static void carry_over(const fp_plan *plan, const placement *item)
{
    char parent[4096];
    snprintf(parent, sizeof parent, "%s", item->path);
    char *slash = strrchr(parent, '/');
    slash[slash == parent] = '\0';
    close(make_mount_point(plan, item->step->kind == FP_STEP_FOLDER ? item->path : parent, true));
    if (item->step->kind == FP_STEP_LINK && symlink(item->step->source, item->path) < 0 &&
        errno != EEXIST)
        fp_give_up(FP_CAUSE_OTHER, "create %s", item->path);
    if (item->step_mount >= 0) {
        fp_attach(item->step_mount, AT_FDCWD, item->path, NO_LINKS);
        close(item->step_mount);
    }
}

static void place(const fp_plan *plan, const placement *item, uint32_t number, char *const *layers)
{
    bool is_share = item->step && fp_step_shares_folder(item->step);
    if (item->reused) {
        close(make_mount_point(plan, mount_point_of(item), true));
        fp_attach(item->reused, AT_FDCWD, mount_point_of(item), NO_LINKS);
        close(item->reused);
    } else if (is_share) {
        is_share = mount_share(plan, item->step);
    } else if (item->step) {
        carry_over(plan, item);
    } else {
        mount_writable(plan, item, layers);
    }
    if (is_root(item)) {
        offer_overlay(FP_NEXT_ROOT, (fp_overlay_tag){ number, .is_root = true });
        fp_image_enter();
    }
    if (is_share || item->tree)
        offer_overlay(item->path, (fp_overlay_tag){ number, !is_share, item->tree == plan->trees });
}

static int outermost_first(const void *a, const void *b)
{
    const placement *left = a, *right = b;
    int order = strcmp(left->path, right->path);
    return order ? order : (left->step != NULL) - (right->step != NULL);
}

void fp_layers_mount(const fp_plan *plan, char *const *layers, const fp_mount_header *head)
{
    placement *items = calloc(2 + plan->head.tree_count + plan->head.step_count, sizeof *items);
    if (!items)
        fp_give_up(FP_CAUSE_OTHER, "list the mounts");
    size_t count = 0;
    if (plan->head.has_image) {
        items[count++] = (placement){ .path = "/", .folder = "root" };
    } else {
        items[count++] = (placement){ .path = "/tmp", .folder = "tmp" };
        items[count++] = (placement){ .path = plan->home, .folder = "home" };
    }
    for (const fp_plan_tree *tree = plan->trees; tree < plan->trees + plan->head.tree_count; tree++)
        if (*tree->folder)
            items[count++] = (placement){ .path = tree->path,
                                          .folder = tree->folder,
                                          .tree = head->frozen ? NULL : tree };
    for (const fp_plan_step *step = plan->steps; step->path; step++) {
        if (!step->carried && !fp_step_shares_folder(step))
            continue;
        /* Found now, before anything covers it. */
        int step_mount = fp_step_mounts(step) && !fp_step_shares_folder(step)
                             ? MUST(fp_look_up(AT_FDCWD, step->path, 0), "find %s", step->path)
                             : -1;
        items[count++] = (placement){ .path = step->path, .step = step, .step_mount = step_mount };
    }
    qsort(items, count, sizeof *items, outermost_first);

    for (uint32_t i = 0; i < head->reuse_count; i++) {
        fp_overlay_tag tag;
        fp_request offer = fp_request_await(FP_ISOLATE_REUSE, &tag, sizeof tag);
        if (tag.place < count)
            items[tag.place].reused = fp_take_fd(&offer.message.fds[0]);
        fp_message_clear(&offer.message);
    }

    MUST(chdir("/proc/self/fd"), "enter /proc");
    for (uint32_t i = 0; i < count; i++)
        place(plan, &items[i], i, layers);
    MUST(chdir("/"), "leave /proc");
    free(items);
}

static void protect(const char *root, const char *path)
{
    char whole[2 * 4096];
    snprintf(whole, sizeof whole, "%s/%s", root, path);
    fp_autoclose int place = fp_look_up(AT_FDCWD, whole, NO_LINKS);
    if (place < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return;
    MUST(place, "find %s", whole);
    MUST(mount(whole, whole, NULL, MS_BIND | MS_REC, NULL), "protect %s", whole);
    MUST(mount(NULL, whole, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL),
         "protect %s", whole);
}

/* All of a project includes a repository that lies elsewhere, as a worktree's does. */
void fp_layers_protect(const fp_plan *plan, const char *path)
{
    bool is_all = strcmp(path, ".") == 0;
    protect(plan->trees[0].path, is_all ? "" : path);
    for (size_t i = 1; is_all && i < plan->head.tree_count; i++)
        protect(plan->trees[i].path, "");
}
