#include "base/host_program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"

void fp_host_answer_clear(fp_host_answer *answer)
{
    if (answer->output)
        g_string_free(answer->output, TRUE);
    if (answer->complaints)
        g_string_free(answer->complaints, TRUE);
}

/* The server's umask, PATH and signal settings are not for a program of the user's. */
static int spawn(const fp_host_program *program, const int streams[3], pid_t *pid)
{
    g_autofree char *script = g_strdup_printf("umask %03o; exec \"$@\"", program->umask);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_add_many(line, "sh", "-c", script, "sh", NULL);
    g_strv_builder_addv(line, (const char **)program->argv);
    g_auto(GStrv) argv = g_strv_builder_end(line);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&files, streams[fd], fd);
    /* libcurl 7 makes socket pairs that are not close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&files, program->folder ? program->folder : "/");
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawnattr_setsigdefault(&settings, &all);
    posix_spawnattr_setflags(&settings,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    int failure = posix_spawn(pid, "/bin/sh", &files, &settings, argv, program->environment);
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static int await(const fp_host_program *program, pid_t pid)
{
    int status = -1;
    fp_autoclose int process = pidfd_open(pid, 0);
    struct pollfd sources[1 + G_N_ELEMENTS(program->interruptions)] = { { process, POLLIN } };
    size_t count = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(program->interruptions); i++)
        if (program->interruptions[i].events)
            sources[count++] = program->interruptions[i];
    gint64 deadline = fp_deadline(g_get_monotonic_time(), FP_HOST_PROGRAM_PATIENCE_S);
    TEMP_FAILURE_RETRY(fp_poll_until(sources, count, deadline));
    if (!sources[0].revents)
        kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : FP_HOST_PROGRAM_KILLED;
}

static GString *read_back(int file, size_t most)
{
    return lseek(file, 0, SEEK_SET) < 0 ? NULL : fp_read_all(file, most);
}

int fp_host_program_ask(const fp_host_program *program, fp_host_answer *answer, fp_error *err)
{
    const char *name = program->argv[0], *input = program->input ? program->input : "";
    fp_autoclose int in = memfd_create("input", MFD_CLOEXEC),
                     out = memfd_create("output", MFD_CLOEXEC),
                     complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid;
    if (in < 0 || out < 0 || complaints < 0 || fp_write_all(in, input, strlen(input)) < 0 ||
        lseek(in, 0, SEEK_SET) < 0 ||
        (errno = spawn(program, (int[]){ in, out, complaints }, &pid)) != 0)
        return fp_fail_errno(err, "start %s", name);
    answer->status = await(program, pid);
    return (answer->output = read_back(out, program->max_output)) &&
                   (answer->complaints = read_back(complaints, program->max_output))
               ? 0
               : fp_fail_errno(err, "read what %s printed", name);
}
