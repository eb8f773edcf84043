/* A container for each place, with forkpen-far as its first process. It needs nothing of the image.
 */
#include "providers/docker/docker.h"

#include <sys/mman.h>

#include "base/archive.h"
#include "base/fd.h"
#include "providers/docker/attach.h"
#include "providers/docker/container.h"
#include "providers/docker/engine.h"
#include "providers/docker/image.h"
#include "tunnel/protocol.h"

typedef struct {
    fp_engine engine;
    char *name;
    fp_attached *attached;
} container;

static const fp_provider_option options[] = {
    { "socket", "The engine's unix socket", .reaches_host = true, .variable = "DOCKER_HOST" },
    { "image", "The image of sandboxes that name none" },
    { "user", "Who runs commands, as USER[:GROUP]; by default 1000:1000" },
    { "runtime", "A runtime that the engine knows, such as runsc for gVisor" },
    { "seccomp", "A seccomp profile in place of the engine's, or unconfined",
      .reaches_host = true },
    { "apparmor", "The name of a loaded AppArmor profile" },
    { "network", "A network of the engine's to join, on which no rule holds; by default none" },
    { "capabilities", "Capabilities to keep, with commas between" },
    { "writable_root", "true to let commands change the image's files, which no step records" },
    { "python_index", "Where a skill's Python packages come from" },
    { "npm_registry", "Where a skill's npm packages come from" },
    { "build_network", "The network on which they are installed" },
    { 0 },
};

static void container_free(container *self)
{
    g_clear_pointer(&self->attached, fp_attached_free);
    g_free(self->engine.socket);
    g_free(self->name);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(container, container_free)

static container *new_container(const fp_place_request *request, fp_error *err)
{
    g_autoptr(container) self = g_new0(container, 1);
    self->name = g_strconcat("forkpen-", request->id.text, NULL);
    return fp_engine_open(request->config, &self->engine, err) < 0 ? NULL : g_steal_pointer(&self);
}

static long send_about(const container *self, fp_http_request request, const char *action,
                       fp_error *err)
{
    g_autofree char *path = g_strconcat("/containers/", self->name, request.url, NULL);
    request.url = path;
    return fp_engine_send(&self->engine, request, action, NULL, err);
}

/* A conflict says that it is being removed already. */
static int remove_container(const container *self, fp_error *err)
{
    long status = send_about(self, (fp_http_request){ .method = "DELETE", .url = "?force=1&v=1" },
                             "remove the container", err);
    return status / 100 == 2 || status == 404 || status == 409 ? 0 : -1;
}

static const fp_far_program *program_for(const json_t *image, fp_error *err)
{
    const char *name = json_string_value(json_object_get(image, "Architecture"));
    return fp_far_program_for(g_strcmp0(name, "amd64") == 0   ? "x86_64"
                              : g_strcmp0(name, "arm64") == 0 ? "aarch64"
                                                              : name,
                              err);
}

static int send_program(const container *self, const fp_far_program *program, fp_error *err)
{
    gsize size;
    const void *content = g_bytes_get_data(program->content, &size);
    fp_autoclose int file = memfd_create("program", MFD_CLOEXEC);
    g_autoptr(fp_packer) packer = fp_packer_new(file, FP_TAR, err);
    if (!packer || fp_packer_add_data(packer, FP_FAR_PROGRAM, 0755, content, size, err) < 0 ||
        fp_packer_add_folder(packer, FP_DOCKER_OPEN_FOLDER, 0777, err) < 0 ||
        fp_packer_finish(packer, err) < 0)
        return -1;
    fp_http_request request = { .method = "PUT", .url = "/archive?path=" FP_DOCKER_VOLUME };
    fp_engine_enclose(&request, &file);
    return send_about(self, request, "copy forkpen-far into the container", err) / 100 == 2 ? 0
                                                                                            : -1;
}

static int launch(container *self, const json_t *description, const fp_far_program *program,
                  int *stream, fp_error *err)
{
    fp_autoclose int attached = -1;
    g_autofree char *path = g_strconcat("/containers/create?name=", self->name, NULL);
    fp_http_request create = { .method = "POST", .url = path, .json = description };
    if (fp_engine_send(&self->engine, create, "create a container", NULL, err) / 100 != 2 ||
        send_program(self, program, err) < 0 ||
        !(self->attached = fp_attach(&self->engine, self->name, &attached, err)) ||
        send_about(self, (fp_http_request){ .method = "POST", .url = "/start" },
                   "start the container", err) /
                100 !=
            2)
        return -1;
    *stream = fp_take_fd(&attached);
    return 0;
}

static json_t *prepare(const container *self, const fp_place_request *request,
                       const fp_far_program **program, fp_error *err)
{
    g_autoptr(json_t) info = fp_engine_ask(&self->engine, (fp_http_request){ .url = "/info" },
                                           "ask what the engine supports", err);
    if (!info || fp_container_check(info, request, err) < 0)
        return NULL;
    g_autoptr(json_t) image = fp_docker_image(&self->engine, request, err);
    if (!image || !(*program = program_for(image, err)))
        return NULL;
    const char *id = json_string_value(json_object_get(image, "Id"));
    return fp_container_describe(request, id ? id : "", err);
}

static int start(const fp_place_request *request, fp_place *place, fp_error *err)
{
    fp_error ignored;
    const fp_far_program *program = NULL;
    g_autoptr(container) self = new_container(request, err);
    g_autoptr(json_t) description = self ? prepare(self, request, &program, err) : NULL;
    if (!description)
        return -1;
    if (launch(self, description, program, &place->stream, err) < 0) {
        remove_container(self, &ignored);
        return -1;
    }
    place->owns_tmp = true;
    place->state = g_steal_pointer(&self);
    return 0;
}

static void stop(void *state)
{
    fp_error ignored;
    g_autoptr(container) self = state;
    remove_container(self, &ignored);
}

static char *explain_loss(void *state)
{
    return fp_attached_errors(((container *)state)->attached);
}

static double figure(const json_t *stats, const char *group, const char *part, const char *name)
{
    const json_t *holder = json_object_get(stats, group);
    double value =
        json_number_value(json_object_get(part ? json_object_get(holder, part) : holder, name));
    return CLAMP(value, 0, (double)(INT64_MAX / 2)); /* so that it fits an integer */
}

/* Memory as `docker stats` counts it, without the cache that is first to go. */
static int measure(void *state, fp_place_usage *usage, fp_error *err)
{
    const container *self = state;
    g_autofree char *path =
        g_strconcat("/containers/", self->name, "/stats?stream=false&one-shot=true", NULL);
    g_autoptr(json_t) stats =
        fp_engine_ask(&self->engine, (fp_http_request){ .url = path }, "read the statistics", err);
    double cache = MAX(figure(stats, "memory_stats", "stats", "inactive_file"),
                       figure(stats, "memory_stats", "stats", "total_inactive_file"));
    *usage =
        (fp_place_usage){ figure(stats, "cpu_stats", "cpu_usage", "total_usage") / 1e9,
                          (int64_t)MAX(figure(stats, "memory_stats", NULL, "usage") - cache, 0),
                          (int64_t)figure(stats, "pids_stats", NULL, "current") };
    return stats ? 0 : -1;
}

static int remove_orphan(const fp_place_request *request, fp_error *err)
{
    g_autoptr(container) self = new_container(request, err);
    return self ? remove_container(self, err) : -1;
}

const fp_provider fp_provider_docker = {
    .name = "docker",
    .shown = FP_DOCKER_SHOWN,
    .options = options,
    .network = FP_NETWORK_NONE,
    .kernel_limits =
        FP_LIMIT_BIT(FP_LIMIT_MEMORY) | FP_LIMIT_BIT(FP_LIMIT_PIDS) | FP_LIMIT_BIT(FP_LIMIT_CPUS),
    .takes_image = true,
    .installs_requirements = true,
    .on_this_host = true,
    .guarantees = fp_container_guarantees,
    .start = start,
    .stop = stop,
    .explain_loss = explain_loss,
    .measure = measure,
    .remove_orphan = remove_orphan,
};
