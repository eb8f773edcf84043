#include "fronts/agent/launch.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/stopping.h"

enum {
    PATIENCE_S = 60,
    LONGEST_ANSWER = 16 << 20,
};

/* The server's umask and signal settings are not for a program of the user's. */
static pid_t start(const fp_launch_plan *plan, char *const *args, const int outputs[2])
{
    g_autofree char *script = g_strdup_printf("umask %03o; exec \"$@\"", plan->caller->umask);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_add_many(line, "sh", "-c", script, "sh", plan->program, NULL);
    g_strv_builder_addv(line, (const char **)args);
    g_auto(GStrv) argv = g_strv_builder_end(line);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, outputs[0], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, outputs[1], STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&files, plan->caller->cwd);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawnattr_setsigdefault(&settings, &all);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            POSIX_SPAWN_SETPGROUP);
    pid_t pid;
    int failure = posix_spawn(&pid, "/bin/sh", &files, &settings, argv, plan->caller->environment);
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
    errno = failure;
    return failure ? -1 : pid;
}

static bool ends_well(pid_t pid, int connection)
{
    int status = -1;
    fp_autoclose int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd sources[] = { { process, POLLIN },
                                { connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    fp_poll_until(sources, G_N_ELEMENTS(sources), fp_deadline(g_get_monotonic_time(), PATIENCE_S));
    if (!sources[0].revents)
        kill(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    return status == 0;
}

static char *read_back(int file)
{
    GString *text = lseek(file, 0, SEEK_SET) < 0 ? NULL : fp_read_all(file, LONGEST_ANSWER);
    return text ? g_string_free(text, FALSE) : g_strdup("");
}

char *fp_agent_ask(const fp_launch_plan *plan, char *const *args, fp_error *err)
{
    fp_autoclose int answer = memfd_create("answer", MFD_CLOEXEC);
    fp_autoclose int complaint = memfd_create("complaint", MFD_CLOEXEC);
    pid_t pid = answer < 0 || complaint < 0 ? -1 : start(plan, args, (int[]){ answer, complaint });
    if (pid < 0) {
        fp_error_set_errno(err, "start %s", plan->program);
        return NULL;
    }
    if (ends_well(pid, plan->caller->connection))
        return read_back(answer);
    g_autofree char *said = g_strdelimit(g_strstrip(read_back(complaint)), "\n", ' ');
    fp_error_set(err, FP_UNSUPPORTED, "%s failed when forkpen checked it; is it up to date? %.600s",
                 plan->program, said);
    return NULL;
}

const char *fp_flag_value(char *const *word, const char *flag)
{
    if (!g_str_has_prefix(*word, flag))
        return NULL;
    const char *rest = *word + strlen(flag);
    if (!*rest)
        return word[1] ? word[1] : "";
    return *rest == '=' ? rest + 1 : flag[1] == '-' ? NULL : rest;
}

int fp_agent_refuse_flags(const fp_launch_plan *plan, const char *const *flags, fp_error *err)
{
    for (char **word = plan->args; *word && !g_str_equal(*word, "--"); word++)
        for (const char *const *flag = flags; *flag; flag++)
            if (fp_flag_value(word, *flag))
                return fp_fail(err, FP_DENIED,
                               "%s would let the agent work outside the sandbox; leave it out",
                               *flag);
    return 0;
}
