/* Tools that lock a skill's packages, and look after installs and their cache. */
#include "assets/cache.h"
#include "core/args.h"
#include "environments/lock.h"
#include "environments/sources.h"
#include "tools/host_file.h"
#include "tools/page.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/supplies/furnish.h"
#include "tools/supplies/shelf_option.h"
#include "tools/tools.h"

static int put_lock(fp_bundle **draft, void *text, fp_error *err)
{
    return fp_bundle_put(*draft, FP_LOCK_FILE, S_IFREG, g_string_new(text), err);
}

/* Those of a sandbox that the caller would make with no options. */
static fp_settings *plain_settings(const fp_call *call, fp_error *err)
{
    g_autoptr(json_t) none = json_object();
    fp_call plain = *call;
    plain.args = none;
    plain.policy = call->tenant ? call->tenant->policy : call->policy;
    return fp_sandbox_options_peek(&plain, err);
}

static char *resolve(fp_call *call, const fp_kit *kit, fp_error *err)
{
    bool suggested = fp_arg_boolean(call, "install_suggested");
    g_autoptr(json_t) notes = json_array();
    g_autoptr(json_t) install_settings = fp_install_settings(err);
    g_autoptr(fp_settings) settings = install_settings ? plain_settings(call, err) : NULL;
    g_autoptr(fp_environment) environment =
        settings ? fp_environment_for_call(call, settings,
                                           fp_requirements_gather(kit, suggested, notes, err),
                                           install_settings, err)
                 : NULL;
    if (!environment)
        return NULL;
    fp_onlooker onlooker = fp_call_onlooker(call);
    g_autoptr(fp_requirements) locked = NULL;
    environment->job.onlooker = &onlooker;
    char *text = fp_lock_make(&environment->job, suggested, &locked, err);
    if (text)
        json_object_update_new(
            call->result,
            json_pack("{sI sI sO}", "python", (json_int_t)json_array_size(locked->python), "npm",
                      (json_int_t)json_object_size(locked->npm_lock), "not_installed", notes));
    return text;
}

static int lock_on_host(fp_call *call, const char *given, fp_error *err)
{
    fp_discretion discretion = fp_call_discretion(call);
    g_autofree char *path = fp_caller_path(call->caller, given, err);
    g_autoptr(fp_kit) kit = path ? fp_kit_load(path, &discretion, err) : NULL;
    if (kit && !kit->lock_path)
        return fp_fail(err, FP_INVALID_ARGS, "an archive cannot be locked; lock its folder");
    g_autofree char *text = kit ? resolve(call, kit, err) : NULL;
    return !text || fp_host_file_replace(call, kit->lock_path, text, strlen(text), err) < 0
               ? -1
               : json_object_set_new(call->result, "file", fp_json_bytes(kit->lock_path));
}

static int lock(fp_call *call, fp_error *err)
{
    fp_shelf_place place;
    if (fp_arg_string(call, "skill"))
        return lock_on_host(call, fp_arg_string(call, "skill"), err);
    if (fp_shelf_place_from_call(call, false, &place, err) < 0)
        return -1;
    g_autoptr(fp_kit) kit = fp_kit_from_bundle(fp_shelf_load(place, err), place.skill, err);
    g_autofree char *text = kit ? resolve(call, kit, err) : NULL;
    return !text || fp_call_require_started(call, err) < 0
               ? -1
               : fp_shelf_change(place, put_lock, text, err);
}

const fp_tool fp_tool_skill_lock = {
    .name = "skill_lock",
    .help = "Pin every package that a skill needs to a version and its hashes, in a file of the "
            "skill or of its draft.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "skill", FP_STRING,
              "A skill's file or folder on the host, in place of a stored one" },
            FP_INSTALL_SUGGESTED_ARG,
            { 0 },
        },
    .shared_args = fp_shelf_args,
    .run = lock,
};

static bool is_blank(const json_t *value)
{
    return json_is_false(value) || (json_is_string(value) && !json_string_length(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static int configure(fp_call *call, fp_error *err)
{
    g_autoptr(json_t) changes = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (call->args, name, value)
        json_object_set(changes, name, is_blank(value) ? json_null() : value);
    g_auto(GStrv) resets = fp_json_strv(json_object_get(changes, "reset"));
    json_object_del(changes, "reset");
    for (char **reset = resets; *reset; reset++) {
        g_strdelimit(*reset, "-", '_');
        if (!fp_tool_arg(call->tool, *reset))
            return fp_fail(err, FP_INVALID_ARGS, "there is no setting '%.80s' to reset", *reset);
        json_object_set(changes, *reset, json_null());
    }
    if (json_object_size(changes) &&
        (fp_call_require_started(call, err) < 0 || fp_install_settings_change(changes, err) < 0))
        return -1;
    json_t *now = fp_install_settings(err);
    return now ? json_object_update_new(call->result, now) : -1;
}

const fp_tool fp_tool_environment_configure = {
    .name = "environment_configure",
    .help = "Set where every tenant's skills get their packages, and return all the settings.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "python_index", FP_STRING, "The URL of a simple index, for uv and pip",
              .secret = true },
            { "npm_registry", FP_STRING, "The URL of a registry, for npm", .secret = true },
            { "python_secret", FP_STRING, "A stored secret: the index's password or token" },
            { "python_user", FP_STRING, "Whose password that is: __token__" },
            { "npm_secret", FP_STRING, "A stored secret: the registry's token" },
            { "allow_net", FP_STRINGS,
              "What else an install may reach, such as the index's files" },
            { "allow_scripts", FP_BOOLEAN,
              "Build Python packages from source, and run npm packages' install scripts" },
            { "cache_size", FP_SIZE, "The most that environments and assets take on disk: 20 GiB" },
            { "reset", FP_STRINGS, "Settings to put back to their defaults" },
            { 0 },
        },
    .run = configure,
};

static int list(fp_call *call, fp_error *err)
{
    g_autoptr(json_t) all = fp_cache_list(call->caller->tenant, err);
    return all ? fp_report_page(call, "cached", all) : -1;
}

const fp_tool fp_tool_environment_list = {
    .name = "environment_list",
    .help = "List the cached environments, skills and assets, the latest used first.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = (const fp_arg[]){ FP_PAGE_ARGS, { 0 } },
    .run = list,
};

static int prune(fp_call *call, fp_error *err)
{
    int64_t freed =
        fp_call_require_started(call, err) < 0 ? -1 : fp_cache_prune(call->caller->tenant, err);
    return freed < 0 ? -1 : json_object_set_new(call->result, "freed_bytes", json_integer(freed));
}

const fp_tool fp_tool_environment_prune = {
    .name = "environment_prune",
    .help = "Remove from the cache all that no sandbox or snapshot uses.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ { 0 } },
    .run = prune,
};
