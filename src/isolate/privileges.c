#include "isolate/privileges.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "isolate/failure.h"
#include "isolate/filters/pass.h"
#include "isolate/mounts.h"

/* They count only for files of the sandbox's one user, who could grant the same with chmod. */
#define OVER_FILES (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID)

static void stop_being_root(uid_t uid, gid_t gid)
{
    /* Capabilities stay for one more call: a machine may deny user namespaces to those without. */
    MUST(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
    MUST(syscall(SYS_setresgid, gid, gid, gid, 0, 0, FP_PASS), "become group %u", gid);
    MUST(syscall(SYS_setresuid, uid, uid, uid, 0, 0, FP_PASS), "become user %u", uid);
    /* Changing user handed /proc/self to root, and the id maps are written there. */
    MUST(prctl(PR_SET_DUMPABLE, 1), "own /proc/self");
}

static void drop_capabilities(uint32_t kept)
{
    for (unsigned capability = 0;
         (capability < 32 && kept >> capability & 1) || prctl(PR_CAPBSET_DROP, capability) == 0;
         capability++)
        ;
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { .effective = kept,
                                                                       .permitted = kept } };
    MUST(syscall(SYS_capset, &header, sets), "drop capabilities");
}

void fp_privileges_drop(const fp_plan *plan)
{
    const fp_plan_header *ids = &plan->head;
    if (plan->privileged)
        stop_being_root(ids->host_uid, ids->host_gid);
    MUST_FOR(FP_CAUSE_NAMESPACES, unshare(CLONE_NEWUSER), "create a user namespace");
    MUST_FOR(FP_CAUSE_NAMESPACES,
             fp_write_id_maps("self", ids->uid, ids->host_uid, ids->gid, ids->host_gid),
             "set up a user namespace");
    drop_capabilities(ids->has_image ? OVER_FILES : 0);
    /* Keeps commands from tracing init, and from its memory and descriptors in /proc. */
    MUST(prctl(PR_SET_DUMPABLE, 0), "protect init");
}
