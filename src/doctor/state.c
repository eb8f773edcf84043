/* The file system under the state folder, which has to serve as an overlay's upper layer. */
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/id.h"
#include "base/state.h"
#include "base/units.h"
#include "doctor/checks.h"

#define MOVE_IT "set FORKPEN_HOME to a folder on a local ext4, XFS or Btrfs file system"
#define COMFORTABLE_SPACE (INT64_C(1) << 30)

static const struct {
    unsigned magic;
    fp_check_status status;
    const char *description;
} unsuitable[] = {
    { NFS_SUPER_MAGIC, FP_CHECK_FAILED, "NFS, which cannot hold an overlay's changes" },
    { CIFS_SUPER_MAGIC, FP_CHECK_FAILED, "SMB, which cannot hold an overlay's changes" },
    { SMB2_SUPER_MAGIC, FP_CHECK_FAILED, "SMB, which cannot hold an overlay's changes" },
    { V9FS_MAGIC, FP_CHECK_FAILED, "9p, which cannot hold an overlay's changes" },
    { ECRYPTFS_SUPER_MAGIC, FP_CHECK_FAILED, "eCryptfs, which cannot hold an overlay's changes" },
    { OVERLAYFS_SUPER_MAGIC, FP_CHECK_FAILED, "an overlay, which cannot hold another's changes" },
    { FUSE_SUPER_MAGIC, FP_CHECK_WARNING, "FUSE, which may not hold an overlay's changes" },
    { TMPFS_MAGIC, FP_CHECK_WARNING, "tmpfs, so sandboxes take memory and go at a restart" },
};

static void check_file_system(json_t *checks, const struct statfs *fs)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unsuitable); i++) {
        if ((unsigned)fs->f_type == unsuitable[i].magic) {
            fp_check_add(checks, "state", unsuitable[i].status, MOVE_IT, "%s is on %s",
                         fp_state.path, unsuitable[i].description);
            return;
        }
    }
    fp_check_add(checks, "state", FP_CHECK_OK, NULL, "%s", fp_state.path);
}

/* An overlay mounts without them, and then fails to remove a folder. */
static void check_xattrs(json_t *checks)
{
    fp_id name = fp_id_new();
    fp_autoclose int fd = fp_open_beneath(fp_state.scratch_fd, name.text, O_CREAT | O_WRONLY, 0600);
    if (fd >= 0 && fsetxattr(fd, "user.forkpen", "y", 1, 0) == 0)
        fp_check_add(checks, "xattrs", FP_CHECK_OK, NULL, "user attributes work");
    else
        fp_check_add(checks, "xattrs", FP_CHECK_FAILED, MOVE_IT, "cannot set a user attribute: %s",
                     g_strerror(errno));
    unlinkat(fp_state.scratch_fd, name.text, 0);
}

void fp_check_state(json_t *checks)
{
    struct statfs fs = { 0 };
    fstatfs(fp_state.layers_fd, &fs);
    check_file_system(checks, &fs);
    check_xattrs(checks);
    int64_t space = (int64_t)fs.f_bavail * fs.f_frsize;
    fp_check_add(checks, "disk", space >= COMFORTABLE_SPACE ? FP_CHECK_OK : FP_CHECK_WARNING,
                 "remove sandboxes with `forkpen rm`, or set FORKPEN_HOME to a roomier disk",
                 "%s free", fp_format_size(space).text);
}
