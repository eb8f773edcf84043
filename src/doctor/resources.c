/* How limits are enforced, and whether there are enough watches for a large project. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"
#include "doctor/checks.h"
#include "limits/cgroup.h"
#include "limits/hierarchy.h"
#include "limits/kernel_text.h"

enum {
    COMFORTABLE_WATCHES = 65536, /* one for each folder, shared with the user's editors */
    COMFORTABLE_INSTANCES = 128,
};

static const char *how_to_get_cgroups(void)
{
    if (fp_hierarchy.version == 1)
        return "mount the cpu cgroup controller, then run `forkpen server stop`";
    if (fp_hierarchy.version == 2)
        return "add `cpu` to `Delegate=` with `sudo systemctl edit user@.service`, and log in "
               "again";
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return "boot with cgroup v2 (`systemd.unified_cgroup_hierarchy=1`), or run as root with "
               "writable cgroups";
    return "log in with a systemd user session (package dbus-user-session), or give the server a "
           "writable cgroup of its own; then run `forkpen server stop`";
}

static void check_limits(json_t *checks)
{
    const fp_limits *defaults = fp_limits_defaults();
    const char *shortfall = !fp_hierarchy.version
                                ? ": memory is polled, and --cpus takes whole numbers"
                            : !fp_cgroups_limit_cpus() ? ": --cpus takes whole numbers"
                                                       : "";
    fp_check_add(checks, "limits", *shortfall ? FP_CHECK_WARNING : FP_CHECK_OK,
                 how_to_get_cgroups(), "%s%s", fp_cgroups_mechanism(), shortfall);
    fp_check_add(checks, "defaults", FP_CHECK_OK, NULL, "--memory %s --pids %" PRId64 " --disk %s",
                 fp_format_size(defaults->memory).text, defaults->pids,
                 fp_format_size(defaults->disk).text);
}

static void check_inotify(json_t *checks)
{
    int64_t watches = fp_kernel_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", 0);
    int64_t instances = fp_kernel_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_instances", 0);
    bool enough = watches >= COMFORTABLE_WATCHES && instances >= COMFORTABLE_INSTANCES;
    fp_check_add(checks, "inotify", enough ? FP_CHECK_OK : FP_CHECK_WARNING,
                 "for large projects, run `sudo sysctl fs.inotify.max_user_watches=524288 "
                 "fs.inotify.max_user_instances=1024`",
                 "%" PRId64 " watches, %" PRId64 " instances", watches, instances);
}

void fp_check_resources(json_t *checks)
{
    check_limits(checks);
    check_inotify(checks);
}
