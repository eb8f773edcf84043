#include "isolate/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "isolate/failure.h"
#include "isolate/filters/pass.h"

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

static const struct {
    unsigned number;
    char arguments[5]; /* u for a user, g for a group */
} naming_ids[] = {
    { SYS_setuid, "u" },   { SYS_setreuid, "uu" },   { SYS_setresuid, "uuu" },
    { SYS_setgid, "g" },   { SYS_setregid, "gg" },   { SYS_setresgid, "ggg" },
    { SYS_fchown, "-ug" }, { SYS_fchownat, "--ug" },
#ifdef SYS_chown
    { SYS_chown, "-ug" },  { SYS_lchown, "-ug" },
#endif
};

/* Of an argument this is the lower half, which is all of an id. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, count, 0)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, count)
#define ANSWER(action) BPF_STMT(BPF_RET, action)

/* Not from filters/: the ids come late, and libseccomp compares an argument only once in a rule. */
void fp_seccomp_refuse_other_ids(unsigned uid, unsigned gid)
{
    struct sock_filter filter[256] = { LOAD(arch), SKIP_IF(native_arch, 1),
                                       ANSWER(SECCOMP_RET_ALLOW) };
    unsigned short length = 3;
    for (size_t call = 0; call < sizeof naming_ids / sizeof *naming_ids; call++) {
        for (unsigned i = 0; i < sizeof naming_ids->arguments; i++) {
            char kind = naming_ids[call].arguments[i];
            if (kind != 'u' && kind != 'g')
                continue;
            const struct sock_filter rule[] = {
                LOAD(nr),        SKIP_UNLESS(naming_ids[call].number, 6),
                LOAD(args[5]),   SKIP_IF(FP_PASS, 4),
                LOAD(args[i]),   SKIP_IF(kind == 'u' ? uid : gid, 2),
                SKIP_IF(-1U, 1), ANSWER(SECCOMP_RET_ERRNO | EPERM),
            };
            memcpy(filter + length, rule, sizeof rule);
            length += sizeof rule / sizeof *rule;
        }
    }
    filter[length++] = (struct sock_filter)ANSWER(SECCOMP_RET_ALLOW);
    install(filter, length, 0);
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
