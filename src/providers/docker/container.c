#include "providers/docker/container.h"

#include "base/files.h"
#include "tunnel/protocol.h"

#define USUAL_USER "1000:1000"
#define UNCONFINED "unconfined"

enum {
    /* forkpen-far's own processes and threads, with a few keepers and the shell's porter. */
    OWN_PIDS = 10,
    LARGEST_PROFILE = 1 << 20,
};

static const char *setting_or(const json_t *config, const char *name, const char *fallback)
{
    const char *value = fp_provider_setting(config, name);
    return value ? value : fallback;
}

static bool has_network(const json_t *config)
{
    return !g_str_equal(setting_or(config, "network", "none"), "none");
}

static bool has_writable_root(const json_t *config)
{
    return g_str_equal(setting_or(config, "writable_root", "false"), "true");
}

static json_t *list_capabilities(const json_t *config)
{
    g_auto(GStrv) names = g_strsplit(setting_or(config, "capabilities", ""), ",", 0);
    return fp_json_strings(names);
}

static bool offers(const json_t *info, const char *feature)
{
    size_t i;
    json_t *option;
    json_array_foreach (json_object_get(info, "SecurityOptions"), i, option)
        if (json_is_string(option) && g_str_has_prefix(json_string_value(option), feature))
            return true;
    return false;
}

static const char *find_unenforced(const json_t *info, const fp_place_request *request)
{
    const fp_settings *settings = request->settings;
    const json_t *config = request->config;
    const char *seccomp = fp_provider_setting(config, "seccomp");
    if (!json_is_true(json_object_get(info, "MemoryLimit")))
        return "a limit on memory";
    if (!json_is_true(json_object_get(info, "PidsLimit")))
        return "a limit on processes";
    if (settings->limits.cpus > 0 && !json_is_true(json_object_get(info, "CpuCfsQuota")))
        return "a limit on cpus";
    if (g_strcmp0(seccomp, UNCONFINED) != 0 && !offers(info, "name=seccomp"))
        return "a seccomp profile";
    if (!seccomp && offers(info, "name=seccomp,profile=" UNCONFINED))
        return "its own seccomp profile, which is switched off";
    if (!g_str_equal(setting_or(config, "apparmor", UNCONFINED), UNCONFINED) &&
        !offers(info, "name=apparmor"))
        return "an AppArmor profile";
    if (has_network(config) && (settings->offline || settings->policy->network.deny->len > 0))
        return "network rules on a container that has a network";
    return NULL;
}

int fp_container_check(const json_t *info, const fp_place_request *request, fp_error *err)
{
    const char *what = find_unenforced(info, request);
    const char *root = setting_or(request->config, "writable_root", "false");
    if (!g_str_equal(root, "true") && !g_str_equal(root, "false"))
        return fp_fail(err, FP_INVALID_ARGS, "the option writable_root takes true or false");
    return what ? fp_fail(err, FP_UNSUPPORTED,
                          "this Docker engine cannot enforce %s; see `docker info`", what)
                : 0;
}

/* The engine takes a seccomp profile's text, and not its path. */
static json_t *list_security_options(const json_t *config, fp_error *err)
{
    const char *seccomp = fp_provider_setting(config, "seccomp");
    const char *apparmor = fp_provider_setting(config, "apparmor");
    bool is_file = seccomp && !g_str_equal(seccomp, UNCONFINED);
    g_autoptr(GString) profile = is_file ? fp_read_file(AT_FDCWD, seccomp, LARGEST_PROFILE) : NULL;
    g_autoptr(json_t) parsed = profile ? json_loads(profile->str, 0, NULL) : NULL;
    if (is_file && (*seccomp != '/' || !json_is_object(parsed))) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "the option seccomp takes " UNCONFINED " or the absolute path of a profile in "
                     "JSON, which %.300s is not",
                     seccomp);
        return NULL;
    }
    json_t *options = json_pack("[s]", "no-new-privileges");
    if (seccomp)
        json_array_append_new(options,
                              json_sprintf("seccomp=%s", is_file ? profile->str : seccomp));
    if (apparmor)
        json_array_append_new(options, json_sprintf("apparmor=%s", apparmor));
    return options;
}

static json_t *describe_host(const fp_place_request *request, json_t *security)
{
    const fp_limits *limits = &request->settings->limits;
    const json_t *config = request->config;
    json_t *host = json_pack(
        "{sb sb s[s] so so ss ss* s{ss} s[{ss ss}] s{so}}", "AutoRemove", 1, "ReadonlyRootfs",
        !has_writable_root(config), "CapDrop", "ALL", "CapAdd", list_capabilities(config),
        "SecurityOpt", security, "NetworkMode", setting_or(config, "network", "none"), "Runtime",
        fp_provider_setting(config, "runtime"), "LogConfig", "Type", "none", "Mounts", "Type",
        "volume", "Target", FP_DOCKER_VOLUME, "Tmpfs", "/tmp",
        json_sprintf("rw,exec,nosuid,nodev,mode=1777,size=%" G_GINT64_FORMAT, limits->disk));
    json_object_update_new(host, json_pack("{sI sI sI sI}", "Memory", (json_int_t)limits->memory,
                                           "MemorySwap", (json_int_t)limits->memory, "PidsLimit",
                                           (json_int_t)limits->pids + OWN_PIDS, "NanoCpus",
                                           (json_int_t)(limits->cpus * 1e9)));
    return host;
}

/* With StdinOnce and AutoRemove, a container goes by itself when the server does. */
json_t *fp_container_describe(const fp_place_request *request, const char *image, fp_error *err)
{
    json_t *security = list_security_options(request->config, err);
    if (!security)
        return NULL;
    json_t *host = describe_host(request, security);
    json_t *whole =
        !host ? NULL
              : json_pack("{ss s[sss] s[] ss ss ss sb sb sb sb sb s{s[s]} s{ss ss} so}", "Image",
                          image, "Entrypoint", FP_DOCKER_VOLUME "/" FP_FAR_PROGRAM, "serve",
                          FP_DOCKER_VOLUME "/" FP_DOCKER_OPEN_FOLDER "/sandbox", "Cmd", "User",
                          setting_or(request->config, "user", USUAL_USER), "WorkingDir", "/",
                          "Hostname", "forkpen", "OpenStdin", 1, "StdinOnce", 1, "AttachStdin", 1,
                          "AttachStdout", 1, "AttachStderr", 1, "Healthcheck", "Test", "NONE",
                          "Labels", "forkpen.owner", request->owner, "forkpen.place",
                          request->id.text, "HostConfig", host);
    if (!whole)
        fp_error_set(err, FP_INVALID_ARGS, "an option of the docker provider is not UTF-8");
    return whole;
}

json_t *fp_container_guarantees(const json_t *config)
{
    const char *runtime = fp_provider_setting(config, "runtime");
    json_t *added = list_capabilities(config);
    if (json_array_size(added) == 0) {
        json_decref(added);
        added = json_string("none");
    }
    return json_pack(
        "{ss ss ss so sb sb ss* ss* ss}", "network", has_network(config) ? "open" : "none", "root",
        has_writable_root(config) ? "writable, and not recorded" : "read-only", "user",
        setting_or(config, "user", USUAL_USER), "capabilities", added, "no_new_privileges", 1,
        "seccomp", !g_str_equal(setting_or(config, "seccomp", ""), UNCONFINED), "apparmor",
        fp_provider_setting(config, "apparmor"), "runtime", runtime, "kernel",
        runtime && !g_str_equal(runtime, "runc") ? "as the runtime has it" : "shared");
}
