#include "limits/userns.h"

#include <linux/seccomp.h>

#include "base/files.h"
#include "limits/kernel_text.h"

bool fp_userns_needs_profile(int proc)
{
    return fp_kernel_number(proc, "sys/kernel/apparmor_restrict_unprivileged_userns", 0) != 0;
}

const char *fp_userns_obstacle(int proc)
{
    fp_kernel_text status;
    fp_kernel_read(proc, "self/status", &status);
    bool is_root = fp_kernel_field(status.text, "Uid:") == 0;
    int64_t most = fp_kernel_number(proc, "sys/user/max_user_namespaces", -1);
    if (most < 0)
        return "this kernel has no user namespaces; use one built with CONFIG_USER_NS";
    if (most == 0)
        return "user namespaces are turned off; run `sudo sysctl user.max_user_namespaces=15000`";
    if (!is_root && fp_kernel_number(proc, "sys/kernel/unprivileged_userns_clone", 1) == 0)
        return "user namespaces are for root only; "
               "run `sudo sysctl kernel.unprivileged_userns_clone=1`";
    if (!is_root && fp_userns_needs_profile(proc))
        return "AppArmor denies user namespaces to programs without a profile; "
               "run `forkpen doctor --fix` to install one";
    if (fp_kernel_field(status.text, "Seccomp:") == SECCOMP_MODE_FILTER)
        return "a seccomp filter, such as a container's, denies user namespaces; start the "
               "container with `--security-opt seccomp=unconfined --security-opt "
               "apparmor=unconfined --security-opt systempaths=unconfined`";
    return NULL;
}

const char *fp_userns_advice(void)
{
    fp_autoclose int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *obstacle = fp_userns_obstacle(proc);
    return obstacle ? obstacle
                    : "a chroot, a security module or user.max_user_namespaces denies user "
                      "namespaces; see `forkpen doctor`";
}
