/* The kernel's features that isolation rests on. */
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "doctor/checks.h"
#include "limits/kernel_text.h"
#include "limits/userns.h"

#define OLDEST_KERNEL "6.1"
#define OLDEST_LANDLOCK 2 /* the first to let a file move between folders */

/* Only a warning: a distribution may have carried what is needed back to an older one. */
static void check_version(json_t *checks)
{
    struct utsname host;
    uname(&host);
    fp_check_add(checks, "kernel",
                 strverscmp(host.release, OLDEST_KERNEL) >= 0 ? FP_CHECK_OK : FP_CHECK_WARNING,
                 "use Linux " OLDEST_KERNEL " or later", "Linux %s on %s", host.release,
                 host.machine);
}

/* Only the trial can tell: AppArmor may allow forkpen-init what it denies to the server. */
static void check_user_namespaces(json_t *checks, const fp_error *trial)
{
    const char *advice = fp_userns_advice();
    if (trial && strstr(trial->message, advice))
        fp_check_add(checks, "user_namespaces", FP_CHECK_FAILED, advice, "denied");
    else
        fp_check_add(checks, "user_namespaces", FP_CHECK_OK, NULL,
                     trial ? "not what stopped the trial" : "allowed");
}

/* The module loads on first use, so after the trial it is listed if it exists. */
static void check_overlayfs(json_t *checks)
{
    fp_kernel_text known;
    fp_kernel_read(AT_FDCWD, "/proc/filesystems", &known);
    bool present = strstr(known.text, "\toverlay\n");
    fp_check_add(checks, "overlayfs", present ? FP_CHECK_OK : FP_CHECK_WARNING,
                 "run `sudo modprobe overlay`", present ? "available" : "not loaded");
}

static void check_landlock(json_t *checks)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0 && errno == EOPNOTSUPP)
        fp_check_add(checks, "landlock", FP_CHECK_FAILED,
                     "add `landlock` to `lsm=` on the kernel's command line", "turned off");
    else if (version < 0)
        fp_check_add(checks, "landlock", FP_CHECK_FAILED,
                     "use a kernel with CONFIG_SECURITY_LANDLOCK, and no seccomp profile that "
                     "denies it",
                     "not available");
    else
        fp_check_add(checks, "landlock", version >= OLDEST_LANDLOCK ? FP_CHECK_OK : FP_CHECK_FAILED,
                     "use Linux " OLDEST_KERNEL " or later", "version %ld", version);
}

static void check_seccomp(json_t *checks)
{
    uint32_t action = SECCOMP_RET_USER_NOTIF;
    bool present = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
    fp_check_add(checks, "seccomp", present ? FP_CHECK_OK : FP_CHECK_FAILED,
                 "use a kernel with CONFIG_SECCOMP_FILTER",
                 present ? "filters and notification" : "not available");
}

void fp_check_kernel(json_t *checks, const fp_error *trial)
{
    check_version(checks);
    check_user_namespaces(checks, trial);
    check_overlayfs(checks);
    check_landlock(checks);
    check_seccomp(checks);
}
