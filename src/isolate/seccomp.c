#include "isolate/seccomp.h"

#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "isolate/failure.h"

#include "filters.inc"

#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

#define INSTALL(filter, flags) install(filter, sizeof(filter) / sizeof *(filter), flags)

static int install(const struct sock_filter *filter, unsigned short length, unsigned flags)
{
    struct sock_fprog program = { length, (struct sock_filter *)filter };
    return MUST_FOR(FP_CAUSE_SECCOMP,
                    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program),
                    "install a seccomp filter");
}

void fp_seccomp_install_shared(void)
{
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    INSTALL(known_filter, 0);
    INSTALL(dangerous_filter, 0);
}

void fp_seccomp_pretend(void)
{
    INSTALL(pretending_filter, 0);
}

/* Once a call has been heard of, a signal must not make the caller try it a second time. */
#define LISTENING (SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)

int fp_seccomp_seal(void)
{
    int listener = INSTALL(sealed_filter, LISTENING);
    /* Linux 6.6 can switch straight to init and back. */
    ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    return listener;
}

int fp_seccomp_seal_without_namespaces(void)
{
    return INSTALL(unshared_filter, LISTENING);
}

void fp_seccomp_pin_cpus(void)
{
    INSTALL(pinned_filter, 0);
}

bool fp_seccomp_is_native(const struct seccomp_data *call)
{
    return call->arch == native_arch;
}

fp_heard_call fp_seccomp_identify(const struct seccomp_data *call)
{
    for (size_t i = 0; i < sizeof heard_calls / sizeof *heard_calls; i++)
        if (heard_calls[i].arch == call->arch && heard_calls[i].number == call->nr)
            return heard_calls[i].how;
    return (fp_heard_call){ 0 };
}
