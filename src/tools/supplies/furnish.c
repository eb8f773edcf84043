#include "tools/supplies/furnish.h"

#include "assets/mounts.h"
#include "base/clock.h"
#include "environments/lock.h"
#include "providers/admission.h"
#include "sandbox/belongings.h"
#include "sandbox/events.h"
#include "tools/supplies/image_option.h"

#define TELL_EVERY_S 0.05
#define LOG_NAME "install"

enum {
    LARGEST_LOG = 64 << 10
};

struct fp_pending_install {
    fp_environment *environment;
    GAsyncQueue *lines; /* from the start's thread to the caller's */
    /* While it runs. */
    const fp_id *sandbox;
    bool (*is_cancelled)(void *attempt);
    void *attempt;
    GString *log;
};

int fp_furnish_app(const fp_call *call, fp_settings *settings, fp_error *err)
{
    if (!settings->owner.app)
        return 0;
    g_autoptr(json_t) install_settings = fp_install_settings(err);
    return install_settings ? fp_mount_app(settings, fp_arg_boolean(call, "draft"),
                                           fp_install_cache_size(install_settings), err)
                            : -1;
}

fp_environment *fp_environment_for_call(const fp_call *call, fp_settings *settings,
                                        fp_requirements *requirements,
                                        const json_t *install_settings, fp_error *err)
{
    g_autoptr(fp_environment) environment =
        requirements ? fp_environment_new(settings, requirements, install_settings,
                                          call->caller->environment, err)
                     : NULL;
    /* An agent that writes the skill chooses what is asked of the index, and so uses the network.
     */
    bool is_agents = call->caller->role == FP_AGENT && json_object_get(call->args, "skill_text");
    return !environment ||
                   fp_environment_check_reach(environment, call->tenant || is_agents, err) < 0
               ? NULL
               : g_steal_pointer(&environment);
}

static bool has_files_to_show(const fp_kit *kit)
{
    static const char *const read_here[] = { FP_SKILL_FILE,    FP_LOCK_FILE,   "requirements.txt",
                                             "pyproject.toml", "package.json", NULL };
    const fp_bundle_entry *entry;
    fp_bundle_foreach (kit->files, entry)
        if (!g_strv_contains(read_here, entry->path))
            return true;
    return false;
}

static int leave_to_provider(const fp_requirements *requirements, fp_settings *settings,
                             fp_error *err)
{
    if (fp_requirements_need_python(requirements) || fp_requirements_need_node(requirements))
        settings->furnishing.requirements = fp_requirements_encode(requirements);
    return fp_provider_admit(settings, err);
}

int fp_furnish_skill(fp_call *call, const fp_kit *kit, fp_settings *settings,
                     fp_pending_install **install, fp_error *err)
{
    g_autoptr(json_t) install_settings = fp_install_settings(err);
    if (!install_settings)
        return -1;
    g_autoptr(json_t) notes = json_array();
    fp_requirements *requirements =
        fp_requirements_of(kit, fp_arg_boolean(call, "install_suggested"), notes, err);
    json_object_set(call->result, "not_installed", notes);
    g_autoptr(fp_environment) environment =
        fp_environment_for_call(call, settings, requirements, install_settings, err);
    if (!environment || (has_files_to_show(kit) &&
                         fp_mount_skill(settings, kit, environment->job.most_bytes, err) < 0))
        return -1;
    if (!fp_is_native(settings))
        return leave_to_provider(requirements, settings, err);
    if (fp_environment_mount(environment))
        return 0;
    *install = g_atomic_rc_box_new0(fp_pending_install);
    (*install)->environment = g_steal_pointer(&environment);
    (*install)->lines = g_async_queue_new_full(g_free);
    return 0;
}

static void clear(void *data)
{
    fp_pending_install *install = data;
    fp_environment_free(install->environment);
    g_async_queue_unref(install->lines);
}

void fp_pending_install_unref(fp_pending_install *install)
{
    g_atomic_rc_box_release_full(install, clear);
}

static bool start_is_cancelled(void *context)
{
    const fp_pending_install *install = context;
    return install->is_cancelled(install->attempt);
}

/* Drops whole lines from its start. */
static void shorten(GString *log)
{
    if (log->len > LARGEST_LOG)
        g_string_erase(log, 0, strchr(log->str + log->len - LARGEST_LOG, '\n') + 1 - log->str);
}

static void announce(void *context, const char *line)
{
    const fp_pending_install *install = context;
    g_async_queue_push(install->lines, g_strdup(line));
    g_string_append_printf(install->log, "%s\n", line);
    shorten(install->log);
    if (fp_events_are_wanted())
        fp_events_publish("install", install->sandbox,
                          json_pack("{so}", "line", fp_json_bytes(line)));
}

static int run(void *context, const fp_id *sandbox, bool (*is_cancelled)(void *attempt),
               void *attempt, fp_error *err)
{
    fp_pending_install *install = context;
    install->sandbox = sandbox;
    install->is_cancelled = is_cancelled;
    install->attempt = attempt;
    g_autoptr(GString) log = install->log = g_string_new(NULL);
    int status = fp_environment_build(install->environment,
                                      &(fp_onlooker){ start_is_cancelled, announce, install }, err);
    /* It needs no hold: a removal waits for the start to end. */
    if (status < 0)
        fp_belongings_write(sandbox, LOG_NAME, log->str);
    return status;
}

json_t *fp_failed_install_output(const fp_id *sandbox)
{
    g_autoptr(GString) log = fp_belongings_read(sandbox, LOG_NAME, LARGEST_LOG);
    return log ? fp_json_bytes(log->str) : NULL;
}

fp_initializer fp_pending_install_initializer(fp_pending_install *install)
{
    return (fp_initializer){ run, (GDestroyNotify)fp_pending_install_unref,
                             install ? g_atomic_rc_box_acquire(install) : NULL };
}

static void tell(void *context, const char *line)
{
    fp_call *call = context;
    fp_call_mark_started(call);
    if (call->caller->tell)
        call->caller->tell(call->caller->progress_context, line, false);
}

fp_sandbox *fp_pending_install_await(fp_pending_install *install, fp_call *call,
                                     const fp_id *sandbox, fp_error *err)
{
    while (install) {
        gint64 due = fp_deadline(g_get_monotonic_time(), TELL_EVERY_S);
        g_autoptr(fp_sandbox) now = fp_sandbox_await(sandbox->text, TELL_EVERY_S, err);
        for (char *line; (line = g_async_queue_try_pop(install->lines)); g_free(line))
            tell(call, line);
        if (!now || now->state != FP_STARTING || g_get_monotonic_time() < due)
            return g_steal_pointer(&now);
    }
    return fp_sandbox_await(sandbox->text, 0, err);
}

fp_onlooker fp_call_onlooker(fp_call *call)
{
    return (fp_onlooker){ fp_call_is_abandoned, tell, call };
}
