#include "providers/docker/image.h"

#include <sys/mman.h>

#include "base/archive.h"
#include "base/fd.h"
#include "packages/requirements.h"
#include "providers/docker/login.h"

#define BUILT_NAME "forkpen-skill"

/* Packages are only unpacked: a build runs as root and with a network, so none of their code may.
 */
static const char python_steps[] =
    "ARG PIP_INDEX_URL\n"
    "COPY requirements.txt python-version /opt/forkpen/\n"
    "RUN cd /opt/forkpen && python3 -c \"import platform, sys; "
    "from pip._vendor.packaging.specifiers import SpecifierSet; "
    "has, wanted = platform.python_version(), open('python-version').read(); "
    "has in SpecifierSet(wanted) or sys.exit(f'the image has Python {has}, not {wanted}')\" && "
    "python3 -m pip install --quiet --no-cache-dir --disable-pip-version-check --only-binary :all: "
    "--target python --requirement requirements.txt\n"
    "ENV PYTHONPATH=/opt/forkpen/python PATH=/opt/forkpen/python/bin:$PATH\n";

/* Linked from the root, where Node finds them from any folder and npm cannot install. */
static const char node_steps[] =
    "ARG NPM_CONFIG_REGISTRY\n"
    "COPY package*.json node-version /opt/forkpen/\n"
    "RUN cd /opt/forkpen && ln -s /opt/forkpen/node_modules / && "
    "npm pkg set \"engines.node=* $(cat node-version)\" && "
    "npm $([ -f package-lock.json ] && echo ci || echo install) --engine-strict --ignore-scripts "
    "--no-audit --no-fund --no-update-notifier "
    "--cache /npm-cache && rm -rf /npm-cache\n"
    "ENV PATH=/node_modules/.bin:$PATH\n";

static char *escape(const char *text)
{
    return g_uri_escape_string(text, "/:@", FALSE);
}

/* One that is absent is not_found. */
static json_t *inspect(const fp_engine *engine, const char *name, fp_error *err)
{
    g_autofree char *escaped = escape(name),
                    *path = g_strconcat("/images/", escaped, "/json", NULL);
    return fp_engine_ask(engine, (fp_http_request){ .url = path }, "look up the image", err);
}

static json_t *inspect_or_pull(const fp_engine *engine, const char *name, char **environment,
                               fp_error *err)
{
    json_t *image = inspect(engine, name, err);
    if (image || err->code != FP_NOT_FOUND)
        return image;
    /* With no tag the engine would pull every one. */
    const char *slash = strrchr(name, '/');
    g_autofree char *escaped = escape(name), *action = g_strdup_printf("pull %.200s", name);
    g_autofree char *path = g_strconcat("/images/create?fromImage=", escaped,
                                        strchr(slash ? slash : name, ':') ? "" : ":latest", NULL);
    g_autofree char *login = fp_docker_login(name, environment);
    fp_http_request pull = { .method = "POST",
                             .url = path,
                             .headers = (const char *[]){ login, NULL } };
    return fp_engine_follow(engine, pull, action, err) < 0 ? NULL : inspect(engine, name, err);
}

static const char *base_name(const fp_place_request *request, const fp_requirements *needs)
{
    const char *configured = fp_provider_setting(request->config, "image");
    if (request->settings->image.reference || configured)
        return request->settings->image.reference ? request->settings->image.reference : configured;
    return fp_requirements_need_python(needs) ? "python:3-slim"
           : fp_requirements_need_node(needs) ? "node:lts-slim"
                                              : "debian:stable-slim";
}

static char *npm_range(const GString *clauses)
{
    GString *range = g_string_new(clauses->str);
    g_string_replace(range, ",", " ", 0);
    g_string_replace(range, "==", "=", 0);
    return g_string_free(range, FALSE);
}

/* Names and texts in turn. */
static GPtrArray *list_context(const char *base, const fp_requirements *needs)
{
    bool python = fp_requirements_need_python(needs), node = fp_requirements_need_node(needs);
    char *files[][2] = {
        { "Dockerfile", g_strconcat("FROM ", base, "\nUSER 0\n", python ? python_steps : "",
                                    node ? node_steps : "", NULL) },
        { "requirements.txt", fp_requirements_txt(needs) },
        { "python-version", g_strdup(needs->python_version->str) },
        { "package.json", fp_requirements_package_json(needs) },
        { "package-lock.json", fp_requirements_package_lock(needs) },
        { "node-version", npm_range(needs->node_version) },
    };
    GPtrArray *context = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (files[i][1]) {
            g_ptr_array_add(context, g_strdup(files[i][0]));
            g_ptr_array_add(context, files[i][1]);
        }
    }
    return context;
}

static int pack(const GPtrArray *context, fp_error *err)
{
    fp_autoclose int file = memfd_create("context", MFD_CLOEXEC);
    g_autoptr(fp_packer) packer = fp_packer_new(file, FP_TAR, err);
    for (guint i = 0; packer && i < context->len; i += 2)
        if (fp_packer_add_data(packer, context->pdata[i], 0644, context->pdata[i + 1],
                               strlen(context->pdata[i + 1]), err) < 0)
            return -1;
    return !packer || fp_packer_finish(packer, err) < 0 ? -1 : fp_take_fd(&file);
}

static char *name_for(const GPtrArray *context, const char *arguments)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sum, (const guchar *)arguments, -1);
    for (guint i = 0; i < context->len; i++)
        g_checksum_update(sum, context->pdata[i], (gssize)strlen(context->pdata[i]) + 1);
    return g_strdup_printf(BUILT_NAME ":%.32s", g_checksum_get_string(sum));
}

static json_t *build(const fp_engine *engine, const json_t *config, const json_t *base,
                     const fp_requirements *needs, fp_error *err)
{
    const char *id = json_string_value(json_object_get(base, "Id"));
    const char *network = fp_provider_setting(config, "build_network");
    g_autoptr(GPtrArray) context = list_context(id ? id : "", needs);
    g_autoptr(json_t) indexes =
        json_pack("{ss* ss*}", "PIP_INDEX_URL", fp_provider_setting(config, "python_index"),
                  "NPM_CONFIG_REGISTRY", fp_provider_setting(config, "npm_registry"));
    g_autofree char *arguments = fp_json_text(indexes, JSON_COMPACT);
    g_autofree char *name = name_for(context, arguments);
    json_t *cached = inspect(engine, name, err);
    if (cached || err->code != FP_NOT_FOUND)
        return cached;
    g_autofree char *escaped = escape(arguments), *mode = escape(network ? network : "default");
    g_autofree char *path = g_strconcat("/build?forcerm=1&t=", name, "&networkmode=", mode,
                                        "&buildargs=", escaped, NULL);
    fp_autoclose int file = pack(context, err);
    fp_http_request request = { .method = "POST", .url = path };
    fp_engine_enclose(&request, &file);
    return file < 0 ||
                   fp_engine_follow(engine, request, "install the skill's requirements", err) < 0
               ? NULL
               : inspect(engine, name, err);
}

json_t *fp_docker_image(const fp_engine *engine, const fp_place_request *request, fp_error *err)
{
    g_autoptr(fp_requirements) needs =
        fp_requirements_decode(request->settings->furnishing.requirements);
    if (!needs) {
        fp_error_set(err, FP_CORRUPT, "the sandbox's requirements are damaged");
        return NULL;
    }
    g_autoptr(json_t) base = inspect_or_pull(engine, base_name(request, needs), request->lent, err);
    return base && (fp_requirements_need_python(needs) || fp_requirements_need_node(needs))
               ? build(engine, request->config, base, needs, err)
               : g_steal_pointer(&base);
}
