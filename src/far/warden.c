/* The subreaper of every process in a place. It stays outside their confinement. */
#include "far/warden.h"

#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "far/census.h"
#include "far/clerk.h"
#include "far/metadata.h"
#include "isolate/descendants.h"
#include "isolate/dispatch.h"
#include "isolate/failure.h"
#include "isolate/landlock.h"
#include "isolate/seccomp.h"

enum {
    SPARE_PROCESSES = 1000
};

static void leave_stream(void)
{
    fp_autoclose int null = MUST(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
}

static void become(const fp_far_setup *setup)
{
    MUST(setgroups(0, NULL), "drop root's groups");
    MUST(setresgid(setup->gid, setup->gid, setup->gid), "change group");
    MUST(setresuid(setup->uid, setup->uid, setup->uid), "change user");
}

static char *make_folder(const char *given)
{
    const char *home = getenv("HOME");
    g_autofree char *path = g_canonicalize_filename(given, home && *home == '/' ? home : NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    MUST(mkdir(path, 0700), "create %s", path);
    char *real = realpath(path, NULL);
    return real ? real : g_steal_pointer(&path);
}

/* The file tools run a copy, which outlasts an upgrade and which a confined command can reach. */
static int furnish(const char *folder, int program, const fp_far_setup *setup, char **trees)
{
    g_autofree char *path = g_build_filename(folder, FP_FAR_PROGRAM, NULL);
    fp_autoclose int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    if (copy < 0 || fp_copy_content(program, copy) < 0)
        return -1;
    for (uint32_t tree = 0; tree < setup->tree_count; tree++) {
        bool exists = tree == FP_FAR_TMP && setup->owns_tmp;
        trees[tree] = g_build_filename(exists ? "/" : folder, fp_far_tree_name((int)tree), NULL);
        if (!exists && mkdir(trees[tree], 0755) < 0)
            return -1;
    }
    return 0;
}

typedef struct {
    uint32_t pids;
    char **readable;
    int pair[2]; /* over which init gives the warden its filter's listener */
} confinement;

static void confine(const char *folder, const confinement *bounds)
{
    static const char *const devices[] = { "/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                           "/dev/urandom", "/dev/tty",  NULL };
    /* The rlimit counts all that the user runs, so it only stops a fork bomb between two polls. */
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    rlim_t most = machine.procs + 2 * (rlim_t)bounds->pids + SPARE_PROCESSES;
    setrlimit(RLIMIT_NPROC, &(struct rlimit){ most, most });
    fp_seccomp_install_shared();
    fp_landlock_restrict_to(folder, bounds->readable, devices);
    fp_autoclose int listener = fp_seccomp_seal_without_namespaces();
    MUST(fp_wire_send_fds(bounds->pair[1], FP_ISOLATE_READY, NULL, 0, &listener, 1),
         "reach the warden");
    close(bounds->pair[0]);
    close(bounds->pair[1]);
}

/* An init that sends nothing has failed, and tells the server why. */
static int guard_metadata(const char *folder, const confinement *bounds)
{
    fp_automessage fp_message message = { 0 };
    fp_autoclose int from_init = bounds->pair[0];
    close(bounds->pair[1]);
    if (fp_wire_receive(from_init, 0, &message) < 0 || message.fd_count != 1)
        return 0;
    return fp_metadata_start(fp_take_fd(&message.fds[0]), folder);
}

static _Noreturn void become_init(int *lines, const char *folder, const confinement *bounds)
{
    close(lines[FP_LINE_CLERK]);
    close(lines[FP_LINE_WARDEN]);
    fp_server_socket = lines[FP_LINE_INIT];
    MUST(setsid(), "start a session");
    MUST(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the warden");
    /* The shell opens descriptors of its porter through /proc. */
    MUST(prctl(PR_SET_DUMPABLE, 1), "open /proc to the shell");
    if (bounds->readable)
        confine(folder, bounds);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int children = MUST(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "watch for children");
    MUST(fp_wire_send(fp_server_socket, FP_ISOLATE_READY, NULL, 0), "reach the server");
    dup2(STDIN_FILENO, STDERR_FILENO);
    fp_init_dispatch(&(fp_keeper_events){ children, -1, -1 });
}

static void say_hello(const char *folder)
{
    struct utsname system = { 0 };
    uname(&system);
    fp_far_hello head = { g_strv_length(environ) };
    g_autoptr(GString) message = g_string_new_len((char *)&head, sizeof head);
    g_string_append_c(g_string_append(message, folder), '\0');
    g_string_append_c(g_string_append(message, system.machine), '\0');
    for (char **variable = environ; *variable; variable++)
        g_string_append_c(g_string_append(message, *variable), '\0');
    fp_wire_send(fp_server_socket, FP_FAR_HELLO, message->str, message->len);
}

static void answer(pid_t init)
{
    for (;;) {
        fp_far_question question = { 0 };
        fp_automessage fp_message request = { 0 };
        if (fp_wire_receive(fp_server_socket, sizeof question, &request) < 0)
            return;
        memcpy(&question, request.data, request.size);
        fp_far_sample sample = { 0 };
        if (request.type == FP_FAR_END_ALL)
            fp_descendants_end_own();
        else
            sample = fp_census_take(init, &question);
        if (question.with_disk)
            sample.unscanned_disk = fp_clerk_unscanned_disk();
        fp_wire_send(fp_server_socket, request.type, &sample, sizeof sample);
    }
}

static _Noreturn void give_up(const char *folder, const char *action)
{
    int errnum = errno;
    fp_remove_tree(AT_FDCWD, folder);
    errno = errnum;
    fp_give_up(FP_CAUSE_OTHER, "%s %s", action, folder);
}

void fp_warden_main(const char *given, int lines[FP_LINE_COUNT])
{
    fp_far_setup setup;
    char *trees[FP_FAR_TREE_COUNT + 1] = { 0 };
    fp_server_socket = lines[FP_LINE_WARDEN];
    leave_stream();
    umask(022);
    fp_request request = fp_request_await((fp_isolate_message)FP_FAR_SETUP, &setup, sizeof setup);
    errno = EPROTO;
    if (setup.protocol != FP_FAR_PROTOCOL || setup.tree_count > FP_FAR_TREE_COUNT)
        fp_give_up(FP_CAUSE_OTHER, "serve this version of forkpen");
    int program = MUST(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "open /proc/self/exe");
    MUST(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
    if (setup.uid)
        become(&setup);
    confinement bounds = { setup.pids };
    if (setup.confined) {
        bounds.readable = fp_request_strings(&request, setup.readable_count);
        MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, bounds.pair), "open a socket");
    }
    char *folder = make_folder(given);
    if (furnish(folder, program, &setup, trees) < 0)
        give_up(folder, "fill");
    close(program);
    say_hello(folder);
    pid_t init = fork();
    if (init == 0)
        become_init(lines, folder, &bounds);
    close(lines[FP_LINE_INIT]);
    if (init < 0 || (setup.confined && guard_metadata(folder, &bounds) < 0) ||
        fp_clerk_start(lines[FP_LINE_CLERK], folder, trees) < 0)
        give_up(folder, "start a process for");
    answer(init);
    fp_descendants_end_own();
    fp_clerk_stop();
    _exit(fp_remove_tree(AT_FDCWD, folder) < 0);
}
