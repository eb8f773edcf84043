/*
 * Runs at build time: compiles the seccomp filters with libseccomp and writes them as C arrays, so
 * that init links no library and no sandbox waits for a compiler.
 *
 * Filters stack, and the strictest answer wins. Each covers the native ABI and its 32-bit sibling;
 * any other ABI, such as x32, answers ENOSYS to everything.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/ioprio.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "isolate/filters/pass.h"
#include "isolate/filters/syscalls.h"

#if defined(__x86_64__)
#define SIBLING_ARCH SCMP_ARCH_X86
#elif defined(__aarch64__)
#define SIBLING_ARCH SCMP_ARCH_ARM
#else
#error "forkpen runs on x86-64 and arm64"
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REFUSE SCMP_ACT_ERRNO(EPERM)
#define ABSENT SCMP_ACT_ERRNO(ENOSYS)
#define RULE(filter, action, name, ...)                                                   \
    check(seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name),            \
                           COUNT(((struct scmp_arg_cmp[]){ __VA_ARGS__ })), __VA_ARGS__), \
          name)
/* The kernel ignores the upper half of an int argument, so a rule must too. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffff, value)
#define WITHOUT_PASS SCMP_A5(SCMP_CMP_NE, FP_PASS)

static const struct {
    const char *name;
    int arity;
    bool links;
} heard[] = { { "rename", 2 },
              { "renameat", 4 },
              { "renameat2", 5 },
              { "link", 2, true },
              { "linkat", 5, true } };

static void check(int status, const char *what)
{
    if (status < 0) {
        fprintf(stderr, "cannot compile the seccomp filter at %s: %s\n", what, strerror(-status));
        exit(1);
    }
}

static scmp_filter_ctx begin(uint32_t default_action)
{
    scmp_filter_ctx filter = seccomp_init(default_action);
    check(filter ? seccomp_arch_add(filter, SIBLING_ARCH) : -ENOMEM, "the start");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, ABSENT), "other ABIs");
    return filter;
}

static void add_calls(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    char name[64];
    for (int length; sscanf(names, "%63s%n", name, &length) == 1; names += length) {
        /* A call that is newer than this libseccomp keeps answering ENOSYS. */
        int number = seccomp_syscall_resolve_name(name);
        if (number != __NR_SCMP_ERROR)
            check(seccomp_rule_add(filter, action, number, 0), name);
    }
}

static void emit(scmp_filter_ctx filter, const char *name)
{
    FILE *compiled = tmpfile();
    check(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -errno, name);
    rewind(compiled);
    printf("static const struct sock_filter %s_filter[] = {\n", name);
    for (struct sock_filter op; fread(&op, sizeof op, 1, compiled) == 1;)
        printf("    { %#x, %u, %u, %#x },\n", op.code, op.jt, op.jf, op.k);
    printf("};\n");
    fclose(compiled);
    seccomp_release(filter);
}

static void compile_known(void)
{
    scmp_filter_ctx filter = begin(ABSENT);
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the search tree");
    add_calls(filter, SCMP_ACT_ALLOW, ordinary_calls);
    add_calls(filter, SCMP_ACT_ALLOW, setup_calls);
    add_calls(filter, SCMP_ACT_ALLOW, dangerous_calls);
    add_calls(filter, SCMP_ACT_ALLOW, "clone3");
    emit(filter, "known");
}

/*
 * Only unix, IP and routing sockets. Some other families, vsock above all, ignore network
 * namespaces. i386's socketcall hides its arguments from a filter, so it can create no socket.
 */
static void refuse_exotic_sockets(scmp_filter_ctx filter)
{
    const uint32_t no_family = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    for (unsigned family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            RULE(filter, no_family, "socket", SCMP_A0(SCMP_CMP_EQ, family));
    RULE(filter, no_family, "socket", SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    RULE(filter, no_family, "socketpair", SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    RULE(filter, no_family, "socket", SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_NE, 0));
    RULE(filter, no_family, "socket", SCMP_A2(SCMP_CMP_GT, IPPROTO_UDP));
}

static void compile_dangerous(void)
{
    scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);
    add_calls(filter, REFUSE, dangerous_calls);
    RULE(filter, REFUSE, "ioctl", INT_IS(1, TIOCSTI));
    RULE(filter, REFUSE, "ioctl", INT_IS(1, TIOCLINUX));
    RULE(filter, REFUSE, "ioctl", INT_IS(1, TIOCSETD));
    RULE(filter, REFUSE, "ptrace", INT_IS(1, 1));
    refuse_exotic_sockets(filter);
    emit(filter, "dangerous");
}

static void refuse_setup(scmp_filter_ctx filter)
{
    add_calls(filter, REFUSE, setup_calls);
    /* Every other namespace needs a capability, which only a new user namespace would give. */
    const struct scmp_arg_cmp new_user = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
    RULE(filter, REFUSE, "clone", new_user);
    RULE(filter, REFUSE, "unshare", new_user);
    /* Its flags are in memory, where a filter cannot see them; libc then uses clone. */
    add_calls(filter, ABSENT, "clone3");
}

static void compile_sealed(void)
{
    scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);
    refuse_setup(filter);
    for (size_t i = 0; i < COUNT(heard); i++)
        RULE(filter, SCMP_ACT_NOTIFY, heard[i].name, WITHOUT_PASS);
    emit(filter, "sealed");
}

/* What changes a file, and Landlock lets through. The warden answers: see far/metadata.h. */
static void guard_metadata(scmp_filter_ctx filter)
{
    add_calls(filter, SCMP_ACT_NOTIFY,
              "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat chown32 fchown32 "
              "lchown32 utime utimes futimesat utimensat utimensat_time64");
    add_calls(filter, SCMP_ACT_ERRNO(EOPNOTSUPP),
              "setxattr fsetxattr lsetxattr removexattr fremovexattr lremovexattr getxattr "
              "fgetxattr lgetxattr listxattr flistxattr llistxattr");
    /* File systems take orders on a descriptor that only reads. Terminals' and FIO* are 'T'. */
    for (unsigned bit = 1 << _IOC_TYPESHIFT; bit < 1 << _IOC_SIZESHIFT; bit <<= 1)
        RULE(filter, SCMP_ACT_ERRNO(ENOTTY), "ioctl",
             SCMP_A1(SCMP_CMP_MASKED_EQ, bit, ~_IO('T', 0) & bit));
    /* With the warden gone, a command's own listener would be asked in its place. */
    RULE(filter, REFUSE, "seccomp",
         SCMP_A1(SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                 SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

/* Without namespaces, whatever is not a file is shared with the host. */
static void compile_unshared(void)
{
    static const char *const steering[] = { "prlimit64", "sched_setaffinity", "sched_setattr",
                                            "sched_setparam", "sched_setscheduler" };
    scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);
    refuse_setup(filter);
    guard_metadata(filter);
    add_calls(filter, REFUSE,
              "socket mq_open mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop "
              "semtimedop_time64 shmat shmctl shmget");
    /* A datagram socket, which SOCK_RAW also gives, can send to any path. */
    RULE(filter, REFUSE, "socketpair", SCMP_A1(SCMP_CMP_MASKED_EQ, 2, 2));
    RULE(filter, REFUSE, "kill", INT_IS(0, 0xffffffff));
    for (size_t i = 0; i < COUNT(steering); i++)
        RULE(filter, REFUSE, steering[i], SCMP_A0(SCMP_CMP_NE, 0));
    RULE(filter, REFUSE, "setpriority", SCMP_A0(SCMP_CMP_NE, PRIO_PROCESS));
    RULE(filter, REFUSE, "setpriority", SCMP_A1(SCMP_CMP_NE, 0));
    RULE(filter, REFUSE, "ioprio_set", SCMP_A0(SCMP_CMP_NE, IOPRIO_WHO_PROCESS));
    RULE(filter, REFUSE, "ioprio_set", SCMP_A1(SCMP_CMP_NE, 0));
    emit(filter, "unshared");
}

static void compile_pinned(void)
{
    scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);
    add_calls(filter, REFUSE, "sched_setaffinity");
    emit(filter, "pinned");
}

/*
 * An image's sandbox has one user, root. Installers give files to others and become them, and stop
 * if that fails, so those calls do nothing and succeed.
 */
static void compile_pretending(void)
{
    static const char *const becoming[] = {
        "setuid",   "setgid",   "setreuid",    "setregid",    "setresuid", "setresgid",
        "setuid32", "setgid32", "setresuid32", "setresgid32", "setgroups",
    };
    static const struct {
        const char *name;
        unsigned owner; /* the argument; the group follows it */
    } giving[] = { { "chown", 1 },   { "fchown", 1 },   { "lchown", 1 },  { "fchownat", 2 },
                   { "chown32", 1 }, { "fchown32", 1 }, { "lchown32", 1 } };
    const uint32_t succeed = SCMP_ACT_ERRNO(0);
    scmp_filter_ctx filter = begin(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < COUNT(becoming); i++)
        RULE(filter, succeed, becoming[i], WITHOUT_PASS);
    for (size_t i = 0; i < COUNT(giving); i++)
        for (unsigned id = giving[i].owner; id <= giving[i].owner + 1; id++)
            RULE(filter, succeed, giving[i].name, SCMP_CMP(id, SCMP_CMP_NE, 0), WITHOUT_PASS);
    emit(filter, "pretending");
}

static void list_heard(void)
{
    const uint32_t arches[] = { seccomp_arch_native(), SIBLING_ARCH };
    printf("static const unsigned native_arch = %#x;\n", arches[0]);
    printf("static const struct { unsigned arch; int number; fp_heard_call how; } heard_calls[] = "
           "{\n");
    for (size_t a = 0; a < COUNT(arches); a++)
        for (size_t i = 0; i < COUNT(heard); i++)
            printf("    { %#x, %d, { %d, %d } },\n", arches[a],
                   seccomp_syscall_resolve_name_arch(arches[a], heard[i].name), heard[i].arity,
                   heard[i].links);
    printf("};\n");
}

int main(int argc, char **argv)
{
    check(argc == 2 && freopen(argv[1], "w", stdout) ? 0 : -EINVAL, "the output file");
    /* The kernel that matters is the one that will run the filters, not the one that builds them.
     */
    check(seccomp_api_set(6), "the kernel's features");
    compile_known();
    compile_dangerous();
    compile_sealed();
    compile_unshared();
    compile_pinned();
    compile_pretending();
    list_heard();
    return fclose(stdout) != 0;
}
