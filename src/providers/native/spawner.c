#include "providers/native/spawner.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/state.h"
#include "providers/native/channel.h"

struct fp_spawner {
    pid_t pid;
    int socket;
    char *top_layer; /* over an image, in the state folder; or NULL */
};

static int launch(fp_spawner *spawner, char **warm_command, fp_error *err)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    g_autofree char *program = g_build_filename(folder, "forkpen-init", NULL);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fp_fail_errno(err, "create a socket");
    spawner->socket = pair[0];
    fp_autoclose int far_end = pair[1];

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, far_end, FP_SPAWNER_SOCKET);
    posix_spawn_file_actions_addclosefrom_np(&files, FP_SPAWNER_SOCKET + 1);
    for (int stream = 0; stream < 3; stream++)
        posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, "forkpen-init");
    if (warm_command)
        g_strv_builder_addv(words, (const char **)warm_command);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    int errnum = posix_spawn(&spawner->pid, program, &files, &attributes, argv, (char *[]){ NULL });
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = errnum;
    return errnum ? fp_fail_errno(err, "start %s", program) : 0;
}

static fp_step_kind step_for(const fp_view_entry *entry, char **read_only)
{
    static const fp_step_kind kinds[] = {
        [FP_VIEW_FOLDER] = FP_STEP_FOLDER, [FP_VIEW_FILE] = FP_STEP_FILE,
        [FP_VIEW_COPY] = FP_STEP_COPY,     [FP_VIEW_LINK] = FP_STEP_LINK,
        [FP_VIEW_SYSTEM] = FP_STEP_SYSTEM, [FP_VIEW_CONCEAL] = FP_STEP_CONCEAL,
    };
    if (entry->kind != FP_VIEW_SHARE)
        return kinds[entry->kind];
    if (g_file_test(entry->source, G_FILE_TEST_IS_REGULAR))
        return FP_STEP_SINGLE_FILE;
    if (fp_path_within(entry->source, fp_state.path))
        return FP_STEP_DATA;
    return g_strv_contains((const char *const *)read_only, entry->source) ? FP_STEP_DATA
                                                                          : FP_STEP_TOOLCHAIN;
}

static void add_tree(GString *message, fp_tree tree, const char *path, const char *shim)
{
    fp_channel_add(message, fp_tree_folder(tree));
    fp_channel_add(message, path ? path : FP_EMPTY_WORKSPACE);
    fp_channel_add(message, path);
    fp_channel_add(message, shim ? shim + strlen(fp_state.path) + 1 : NULL);
}

static void add_workdir(GString *message, const char *path)
{
    const char *const as_tree[] = { NULL, path, NULL, NULL };
    for (size_t i = 0; i < G_N_ELEMENTS(as_tree); i++)
        fp_channel_add(message, as_tree[i]);
}

static GString *encode(const fp_spawner_plan *plan, const char *top_layer)
{
    const fp_project *project = plan->request->project;
    fp_plan_header head = { .uid = plan->request->uid,
                            .gid = plan->request->gid,
                            .host_uid = fp_state.sandbox_uid,
                            .host_gid = fp_state.sandbox_gid,
                            .tree_count = project->git_dir ? 2 : 1,
                            .step_count = plan->entries->len,
                            .image_layer_count =
                                plan->image_layers ? 1 + g_strv_length(plan->image_layers) : 0,
                            .has_image = plan->image_layers != NULL,
                            .map_tree_owners = plan->map_tree_owners };
    GString *message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, fp_state.path);
    fp_channel_add(message, plan->request->home);
    if (plan->request->workdir)
        add_workdir(message, plan->request->workdir);
    else
        add_tree(message, FP_TREE_PROJECT, project->path, plan->shims[FP_TREE_PROJECT]);
    if (project->git_dir)
        add_tree(message, FP_TREE_GIT, project->git_dir, plan->shims[FP_TREE_GIT]);
    for (guint i = 0; i < plan->entries->len; i++) {
        const fp_view_entry *entry = &g_array_index(plan->entries, fp_view_entry, i);
        fp_channel_add(message, (char[]){ (char)step_for(entry, plan->request->read_only),
                                          entry->as_owner ? FP_STEP_AS_OWNER : '\0', '\0' });
        fp_channel_add(message, entry->path);
        fp_channel_add(message, entry->source);
    }
    for (uint32_t i = 0; i < head.image_layer_count; i++)
        fp_channel_add(message, i == 0 ? top_layer : plan->image_layers[i - 1]);
    return message;
}

static int hand_over(fp_spawner *spawner, const fp_spawner_plan *plan, fp_failure_cause *cause,
                     fp_error *err)
{
    if (plan->image_layers) {
        spawner->top_layer = g_strconcat("scratch/top-", fp_id_new().text, NULL);
        if (mkdirat(fp_state.fd, spawner->top_layer, 0755) < 0)
            return fp_fail_errno(err, "create a folder in %s", fp_state.path);
    }
    g_autoptr(GString) encoded = encode(plan, spawner->top_layer);
    /* One that becomes an interpreter reads it again afterwards. */
    for (int copies = plan->warm_command ? 2 : 1; copies > 0; copies--)
        if (fp_wire_send(spawner->socket, FP_ISOLATE_PLAN, encoded->str, encoded->len) < 0)
            return fp_fail_errno(err, "reach forkpen-init");
    fp_automessage fp_message answer = { 0 };
    return fp_channel_await(spawner->socket, &answer, cause, err);
}

fp_spawner *fp_spawner_start(const fp_spawner_plan *plan, fp_failure_cause *cause, fp_error *err)
{
    fp_spawner *spawner = g_new0(fp_spawner, 1);
    spawner->socket = -1;
    if (launch(spawner, plan->warm_command, err) == 0 && hand_over(spawner, plan, cause, err) == 0)
        return spawner;
    fp_spawner_stop(spawner);
    fp_spawner_plan cold = *plan;
    cold.warm_command = NULL;
    return plan->warm_command ? fp_spawner_start(&cold, cause, err) : NULL;
}

void fp_spawner_stop(fp_spawner *spawner)
{
    fp_close(&spawner->socket);
    if (spawner->pid > 0 && kill(spawner->pid, SIGKILL) == 0)
        waitpid(spawner->pid, NULL, 0);
    if (spawner->top_layer)
        fp_remove_tree(fp_state.scratch_fd, strchr(spawner->top_layer, '/') + 1);
    g_free(spawner->top_layer);
    g_free(spawner);
}

bool fp_spawner_is_alive(const fp_spawner *spawner)
{
    return poll(&(struct pollfd){ spawner->socket, POLLRDHUP }, 1, 0) == 0;
}

int fp_spawner_create(fp_spawner *spawner, const fp_limits *limits,
                      const fp_cgroup_entrance *entrance, fp_error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fp_fail_errno(err, "create a socket");
    fp_autoclose int near_end = pair[0], far_end = pair[1];
    fp_create_request request = {
        .cgroup_is_folder = entrance->folder >= 0,
        .shm_size = limits->memory,
        .pinned_cpus = fp_cgroups_limit_cpus() ? 0 : (uint32_t)limits->cpus,
    };
    int fds[2 + FP_CGROUP_MAX_TASK_FILES] = { far_end, entrance->folder };
    size_t count = request.cgroup_is_folder ? 2 : 1;
    for (size_t i = 0; i < entrance->task_file_count; i++)
        fds[count++] = entrance->task_files[i];
    /* One small message is written whole, so threads need no lock to share the socket. */
    if (fp_wire_send_fds(spawner->socket, FP_ISOLATE_CREATE, &request, sizeof request, fds, count) <
        0)
        return fp_fail_errno(err, "reach forkpen-init");
    return fp_take_fd(&near_end);
}
