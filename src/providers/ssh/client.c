#include "providers/ssh/client.h"

#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/state.h"

#define SSH "/usr/bin/ssh"
#define HUNG_UP "hung up before the sign-in, as sshd does when it is throttling; try again later"

enum {
    SSH_FAILED = 255, /* any other status is the remote script's */
    MOST_WORDS = 16 << 10,
};

static GStrv command_line(const fp_ssh_login *login, const char *control, bool is_master,
                          const char *script)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_autofree char *remote = g_strconcat("exec sh -c '", script, "'", NULL);
    g_strv_builder_add_many(argv, "ssh", "-S", control,
                            is_master ? "-oControlMaster=yes" : "-oControlMaster=no", NULL);
    g_strv_builder_addv(argv, (const char **)login->options);
    g_strv_builder_add(argv, remote);
    return g_strv_builder_end(argv);
}

/* It starts in scratch/, because the whole path of its control socket might be too long. */
static int spawn(char **argv, char **environment, int stream, int words, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addfchdir_np(&actions, fp_state.scratch_fd);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, words, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int failure = posix_spawn(pid, SSH, &actions, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int fp_ssh_client_start(const fp_ssh_login *login, const char *control, bool is_master,
                        const char *script, fp_ssh_client *client, fp_error *err)
{
    int pair[2] = { -1, -1 }, words[2] = { -1, -1 };
    bool has_ends = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
                    pipe2(words, O_CLOEXEC | O_NONBLOCK) == 0;
    fp_autoclose int near = pair[0], far = pair[1], heard = words[0], said = words[1];
    if (!has_ends)
        return fp_fail_errno(err, "create the streams for ssh");
    g_auto(GStrv) argv = command_line(login, control, is_master, script);
    pid_t pid;
    if ((errno = spawn(argv, login->environment, far, said, &pid)) != 0)
        return errno == ENOENT ? fp_fail(err, FP_UNSUPPORTED,
                                         "the ssh provider needs " SSH "; install openssh-client")
                               : fp_fail_errno(err, "start ssh");
    *client = (fp_ssh_client){ pid, pidfd_open(pid, 0), fp_take_fd(&heard) };
    if (client->pidfd >= 0)
        return fp_take_fd(&near);
    fp_error_set_errno(err, "watch ssh");
    fp_ssh_client_end(client, 0);
    return -1;
}

static bool has_left(const fp_ssh_client *client, double patience_s)
{
    struct pollfd leaving = { client->pidfd, POLLIN };
    return patience_s > 0 &&
           fp_poll_until(&leaving, 1, fp_deadline(g_get_monotonic_time(), patience_s)) > 0;
}

/* What ssh says, which has no translations, and what follows the machine's name in the message. */
static const struct {
    const char *sign;
    fp_code code;
    const char *message;
} causes[] = {
    { "HOST IDENTIFICATION HAS CHANGED", FP_DENIED,
      "has a changed host key: someone may be in between. If the change is expected, update "
      "host_key or known_hosts" },
    { "Host key verification failed", FP_DENIED,
      "has an unknown host key; check it, and put it in host_key or known_hosts" },
    { "Load key ", FP_DENIED,
      "refused the credentials: the key is damaged, has a passphrase, or can be read by others" },
    { "Permission denied (", FP_DENIED,
      "refused the credentials; check user, and add the key to its authorized_keys" },
    { "Too many authentication failures", FP_DENIED,
      "refused the credentials: the agent offers too many keys, so name one as key_file" },
    { "kex_exchange_identification", FP_FULL, HUNG_UP },
    { "Connection closed by ", FP_FULL, HUNG_UP }, /* since August 2023, ssh says only this */
};

void fp_ssh_client_explain(const fp_ssh_login *login, const fp_ssh_client *client, fp_error *err)
{
    siginfo_t end = { .si_status = SSH_FAILED };
    if (has_left(client, 2))
        waitid(P_PID, (id_t)client->pid, &end, WEXITED | WNOWAIT);
    g_autofree char *words = g_malloc0(MOST_WORDS + 1);
    if (read(client->words, words, MOST_WORDS) < 0)
        *words = '\0';
    const char *last = strrchr(g_strchomp(words), '\n');
    last = last ? last + 1 : words;
    if (end.si_code == CLD_EXITED && end.si_status != SSH_FAILED) {
        fp_error_set(err, FP_UNAVAILABLE, "forkpen's helper on %s ended with status %d%s%.300s",
                     login->shown, end.si_status, *last ? ": " : "", last);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        if (strstr(words, causes[i].sign)) {
            fp_error_set(err, causes[i].code, "%s %s", login->shown, causes[i].message);
            return;
        }
    if (g_str_has_prefix(last, "ssh: ")) /* it could not resolve or connect */
        fp_error_set(err, FP_UNAVAILABLE, "cannot reach %s%.200s", login->shown,
                     strrchr(last, ':'));
    else
        fp_error_set(err, FP_UNAVAILABLE, "the connection to %s was dropped%s%.200s", login->shown,
                     *last ? ": " : "", last);
}

bool fp_ssh_client_end(fp_ssh_client *client, double patience_s)
{
    int status = -1;
    if (!client->pid)
        return false;
    if (!has_left(client, patience_s))
        kill(client->pid, SIGKILL);
    waitpid(client->pid, &status, 0);
    fp_close(&client->pidfd);
    fp_close(&client->words);
    client->pid = 0;
    return status == 0;
}
