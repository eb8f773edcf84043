#include "rollout/cluster/kubectl.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"

enum {
    PATIENCE_S = 60,
    LONGEST_ANSWER = 256 << 20,
    NOT_INSTALLED = 127,
};

/* A shell finds it on the caller's PATH, and gives its credential plugins the caller's umask. */
static GStrv command_line(const fp_kubectl *kubectl, const char *const *words)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_autofree char *script =
        g_strdup_printf("umask %03o; exec kubectl \"$@\"", kubectl->caller->umask);
    g_strv_builder_add_many(argv, "sh", "-c", script, "sh", NULL);
    if (kubectl->context)
        g_strv_builder_add_many(argv, "--context", kubectl->context, NULL);
    if (kubectl->namespace)
        g_strv_builder_add_many(argv, "--namespace", kubectl->namespace, NULL);
    g_strv_builder_addv(argv, (const char **)words);
    return g_strv_builder_end(argv);
}

static int spawn(const fp_caller *caller, char **argv, const int streams[3], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, caller->cwd ? caller->cwd : "/");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    int failure = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, caller->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* Its exit status, or -1 if it was killed. */
static int await(pid_t pid)
{
    int status = -1;
    fp_autoclose int process = (int)syscall(SYS_pidfd_open, pid, 0);
    gint64 deadline = fp_deadline(g_get_monotonic_time(), PATIENCE_S);
    if (TEMP_FAILURE_RETRY(fp_poll_until(&(struct pollfd){ process, POLLIN }, 1, deadline)) <= 0)
        kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static GString *read_back(int file)
{
    return lseek(file, 0, SEEK_SET) < 0 ? NULL : fp_read_all(file, LONGEST_ANSWER);
}

/* Its last line is the verdict; warnings and logs come before. */
static void explain(int status, int complaints, fp_error *err)
{
    g_autoptr(GString) said = read_back(complaints);
    const char *all = said ? g_strchomp(said->str) : "", *last = strrchr(all, '\n');
    if (status == NOT_INSTALLED)
        fp_error_set(err, FP_UNSUPPORTED, "kubectl is not on PATH; install it to use a cluster");
    else if (status < 0)
        fp_error_set(err, FP_UNAVAILABLE, "kubectl gave no answer in %d s", PATIENCE_S);
    else
        fp_error_set(err, strstr(all, "(Forbidden)") ? FP_DENIED : FP_UNAVAILABLE,
                     "kubectl: %.700s", last ? last + 1 : all);
}

GString *fp_kubectl_run(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err)
{
    g_auto(GStrv) argv = command_line(kubectl, words);
    g_autofree char *text = input ? fp_json_text(input, JSON_COMPACT) : g_strdup("");
    /* In memory, since the input may be a Secret. */
    fp_autoclose int in = memfd_create("kubectl", MFD_CLOEXEC),
                     out = memfd_create("kubectl", MFD_CLOEXEC),
                     complaints = memfd_create("kubectl", MFD_CLOEXEC);
    pid_t pid;
    if (in < 0 || out < 0 || complaints < 0 || fp_write_all(in, text, strlen(text)) < 0 ||
        lseek(in, 0, SEEK_SET) < 0 ||
        (errno = spawn(kubectl->caller, argv, (int[]){ in, out, complaints }, &pid)) != 0) {
        fp_error_set_errno(err, "start kubectl");
        return NULL;
    }
    int status = await(pid);
    GString *answer = status == 0 ? read_back(out) : NULL;
    if (status != 0)
        explain(status, complaints, err);
    else if (!answer)
        fp_error_set_errno(err, "read what kubectl printed");
    return answer;
}

json_t *fp_kubectl_json(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err)
{
    g_autoptr(GString) text = fp_kubectl_run(kubectl, input, words, err);
    json_t *answer = text ? json_loads(text->len ? text->str : "{}", JSON_ALLOW_NUL, NULL) : NULL;
    if (text && !answer)
        fp_error_set(err, FP_UNAVAILABLE, "`kubectl %s` printed something other than JSON", *words);
    return answer;
}

json_t *fp_kubectl_locate(const fp_kubectl *kubectl, fp_error *err)
{
    g_autoptr(json_t) config =
        fp_kubectl_json(kubectl, NULL, FP_WORDS("config", "view", "--minify", "-ojson"), err);
    if (!config) {
        if (err->code != FP_UNSUPPORTED)
            fp_error_prefix(err, "no cluster is chosen; set KUBECONFIG, or pass --context");
        return NULL;
    }
    const char *server = fp_text_at(config, "clusters.cluster.server");
    const char *usual = fp_text_at(config, "contexts.context.namespace");
    g_autoptr(GString) version = fp_kubectl_run(
        kubectl, NULL, FP_WORDS("get", "--raw=/version", "--request-timeout=8s"), err);
    if (!version) {
        fp_error_prefix(err, "cannot use the cluster at %.200s", server);
        return NULL;
    }
    const char *namespace = kubectl->namespace ? kubectl->namespace : usual;
    return json_pack("{ss so ss}", "context", fp_text_at(config, "contexts.name"), "namespace",
                     fp_json_bytes(*namespace ? namespace : "default"), "server", server);
}

json_t *fp_member_at(const json_t *object, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++)
        object = json_object_get(json_is_array(object) ? json_array_get(object, 0) : object, *name);
    return (json_t *)object;
}

const char *fp_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(fp_member_at(object, path));
    return text ? text : "";
}
