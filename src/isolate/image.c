#include "isolate/image.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/mounts.h"

static const fp_plan_header *new_owner;

/* It is no tmpfs, as layers on two file systems would show in st_dev, or fill the kernel's log. */
void fp_image_mount_top(const fp_plan *plan)
{
    fp_autoclose int state = MUST(fp_look_up(AT_FDCWD, plan->state, 0), "open %s", plan->state);
    fp_autoclose int top =
        MUST(fp_clone_mount(state, plan->image_layers[0], 0, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV),
             "share %s", plan->image_layers[0]);
    fp_attach(top, AT_FDCWD, plan->state, 0);
}

/* What is mounted there is read-only, and stays its owner's. */
static int give_away(const char *path, const struct stat *st, int kind, struct FTW *place)
{
    (void)st, (void)kind, (void)place;
    return lchown(path, new_owner->host_uid, new_owner->host_gid) < 0 && errno != EROFS ? -1 : 0;
}

void fp_image_prepare_top(const fp_plan *plan, int root)
{
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    MUST(mount_setattr(root, "dev", 0, &read_only, sizeof read_only), "protect /dev");
    /* A merged folder has the mode and owner of its top layer. */
    MUST(fchmodat(root, "tmp", 01777, 0), "open up /tmp");
    if (!plan->privileged)
        return;
    new_owner = &plan->head;
    MUST(fchdir(root), "enter the root");
    MUST(nftw(".", give_away, 16, FTW_PHYS | FTW_MOUNT), "give the root to the sandbox");
}

static void bring_along(int next_root, const char *path)
{
    fp_autoclose int mount_fd = MUST(fp_look_up(AT_FDCWD, path, 0), "find %s", path);
    fp_attach(mount_fd, next_root, path, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

void fp_image_enter(void)
{
    fp_autoclose int next_root = MUST(fp_look_up(AT_FDCWD, FP_NEXT_ROOT, 0), "open the image");
    bring_along(next_root, "/dev");
    bring_along(next_root, "/proc");
    MUST(syscall(SYS_pivot_root, FP_NEXT_ROOT, FP_NEXT_ROOT FP_STAGE_OLD_ROOT), "enter the image");
}

void fp_image_make_folders(const fp_plan *plan)
{
    /* If that fails, a command can still start elsewhere and mend it. */
    fp_autoclose int home = fp_make_place(AT_FDCWD, plan->home, true, RESOLVE_NO_MAGICLINKS);
    fp_autoclose int work =
        fp_make_place(AT_FDCWD, plan->trees[0].path, true, RESOLVE_NO_MAGICLINKS);
}
