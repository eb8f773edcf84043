#include "sandbox/sandbox.h"

#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/later.h"
#include "base/text.h"
#include "quota/quota.h"
#include "sandbox/arrival.h"
#include "sandbox/events.h"
#include "sandbox/names.h"
#include "sandbox/records.h"

typedef struct {
    const fp_sandbox *sandbox;
    int cancel; /* for FP_FIRST_RUN */
} hold;

static GMutex lock;
static GCond released;
static GQueue holds; /* newest first */
static bool closing;
static char *spare_name; /* unused, and made up ahead: asking the database is 4% of a short run */

char *fp_sandbox_key(const char *tenant, const char *name_or_id)
{
    fp_id id;
    return fp_tenant_qualify(fp_id_parse(name_or_id, &id) ? NULL : tenant, name_or_id);
}

static bool is_named(const fp_sandbox *sandbox, const char *key)
{
    const char *tenant = sandbox->settings->owner.tenant;
    if (tenant && (!g_str_has_prefix(key, tenant) || key[strlen(tenant)] != '/'))
        return false;
    return g_str_equal(sandbox->name, key + (tenant ? strlen(tenant) + 1 : 0));
}

static hold *hold_on(const char *name_or_id)
{
    for (GList *link = holds.head; link; link = link->next) {
        const fp_sandbox *sandbox = ((hold *)link->data)->sandbox;
        if (is_named(sandbox, name_or_id) || g_str_equal(sandbox->id.text, name_or_id))
            return link->data;
    }
    return NULL;
}

static bool is_running(const hold *entry)
{
    return entry && entry->sandbox->state == FP_FIRST_RUN;
}

static fp_sandbox *take_hold(fp_sandbox *sandbox, int cancel)
{
    sandbox->held = true;
    g_queue_push_head(&holds, g_memdup2(&(hold){ sandbox, cancel }, sizeof(hold)));
    return sandbox;
}

void fp_sandbox_free(fp_sandbox *sandbox)
{
    if (sandbox->held) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
        g_autofree hold *entry = hold_on(sandbox->id.text);
        g_queue_remove(&holds, entry);
        fp_close(&entry->cancel);
        g_cond_broadcast(&released);
    }
    g_free(sandbox->name);
    g_clear_pointer(&sandbox->settings, fp_settings_unref);
    json_decref(sandbox->labels);
    g_clear_pointer(&sandbox->layers, g_array_unref);
    g_free(sandbox->failure);
    g_free(sandbox->first_command);
    g_free(sandbox);
}

static fp_sandbox *copy_of(const fp_sandbox *running)
{
    fp_sandbox *copy = g_new(fp_sandbox, 1);
    *copy = (fp_sandbox){ .id = running->id,
                          .name = g_strdup(running->name),
                          .settings = fp_settings_ref(running->settings),
                          .labels = json_deep_copy(running->labels),
                          .state = FP_FIRST_RUN,
                          .created_us = running->created_us,
                          .expires_us = running->expires_us,
                          .layers = g_array_new(FALSE, FALSE, sizeof(fp_id)),
                          .first_command = g_strdup(running->first_command) };
    return copy;
}

static void fail_unknown(const char *name_or_id, fp_error *err)
{
    fp_id id;
    bool is_plain = !strchr(name_or_id, '/') && !fp_id_parse(name_or_id, &id);
    g_auto(GStrv) names = is_plain ? fp_records_names() : NULL;
    const char *nearest = names ? fp_nearest(name_or_id, (const char *const *)names) : NULL;
    if (nearest)
        fp_error_set(err, FP_NOT_FOUND, "no sandbox is named '%.80s'; did you mean '%s'?",
                     name_or_id, nearest);
    else
        fp_error_set(err, FP_NOT_FOUND, "no sandbox is named '%.80s'; `forkpen ls` lists them",
                     name_or_id);
}

static fp_sandbox *load(const char *name_or_id, fp_error *err)
{
    fp_sandbox *sandbox = NULL;
    if (fp_records_find(name_or_id, &sandbox, err) == 0)
        fail_unknown(name_or_id, err);
    return sandbox;
}

fp_settings *fp_sandbox_settings(const char *name_or_id, fp_id *id, fp_error *err)
{
    fp_settings *settings = NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const hold *entry = hold_on(name_or_id);
    if (entry) {
        *id = entry->sandbox->id;
        return fp_settings_ref(entry->sandbox->settings);
    }
    if (fp_records_find_settings(name_or_id, id, &settings, err) == 0)
        fail_unknown(name_or_id, err);
    return settings;
}

fp_sandbox *fp_sandbox_find(const char *name_or_id, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const hold *entry = hold_on(name_or_id);
    return is_running(entry) ? copy_of(entry->sandbox) : load(name_or_id, err);
}

fp_sandbox *fp_sandbox_hold(const char *name_or_id, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (const hold *entry; (entry = hold_on(name_or_id)); g_cond_wait(&released, &lock)) {
        if (is_running(entry)) {
            fp_error_set(err, FP_CONFLICT,
                         "%s is still running; wait for its command to end, or use a sandbox from "
                         "`forkpen create`",
                         entry->sandbox->name);
            return NULL;
        }
    }
    fp_sandbox *sandbox = load(name_or_id, err);
    return sandbox ? take_hold(sandbox, -1) : NULL;
}

static bool passes(const fp_sandbox *sandbox, const fp_sandbox_filter *filter)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)filter->labels, key, value)
        if (!json_equal(value, json_object_get(sandbox->labels, key)))
            return false;
    if (filter->tenant && g_strcmp0(filter->tenant, sandbox->settings->owner.tenant) != 0)
        return false;
    if (sandbox->settings->on_trial ||
        (filter->admits && !filter->admits(sandbox->settings, filter->context)))
        return false;
    return !filter->project_path ||
           g_strcmp0(filter->project_path, sandbox->settings->project.path) == 0;
}

GPtrArray *fp_sandbox_list(const fp_sandbox_filter *filter, size_t offset, size_t limit,
                           fp_error *err)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)fp_sandbox_free);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = holds.head; link && found->len < limit; link = link->next) {
        const hold *entry = link->data;
        if (!is_running(entry) || !passes(entry->sandbox, filter))
            continue;
        if (offset > 0)
            offset--;
        else
            g_ptr_array_add(found, copy_of(entry->sandbox));
    }
    return fp_records_list(filter, offset, limit - found->len, found, err) < 0
               ? NULL
               : g_steal_pointer(&found);
}

fp_stack fp_sandbox_stack(const fp_sandbox *sandbox)
{
    const fp_project *project = &sandbox->settings->project;
    return (fp_stack){ .roots = { project->path, project->git_dir },
                       .layers = (const fp_id *)sandbox->layers->data,
                       .layer_count = sandbox->layers->len };
}

static char *choose_name(const char *tenant, const char *wanted, fp_error *err)
{
    for (unsigned attempt = 0;; attempt++) {
        g_autofree char *name = wanted ? g_strdup(wanted) : fp_name_invent(attempt);
        g_autofree char *key = fp_tenant_qualify(tenant, name);
        int taken = hold_on(key) ? 1 : fp_records_find(key, NULL, err);
        if (taken == 0)
            return g_steal_pointer(&name);
        if (taken > 0 && wanted)
            fp_error_set(
                err, FP_ALREADY_EXISTS,
                "a sandbox is already named '%s'; go on in it with `forkpen exec`, remove it, "
                "or choose another name",
                name);
        if (taken < 0 || wanted)
            return NULL;
    }
}

static void prepare_spare_name(G_GNUC_UNUSED void *nothing)
{
    fp_error ignored;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!spare_name)
        spare_name = choose_name(NULL, NULL, &ignored);
}

static char *take_name(const char *wanted, fp_error *err)
{
    g_autofree char *spare = g_steal_pointer(&spare_name);
    if (wanted)
        return choose_name(NULL, wanted, err);
    fp_later(prepare_spare_name, NULL);
    return spare ? g_steal_pointer(&spare) : choose_name(NULL, NULL, err);
}

static char *take_place(const char *tenant, const fp_sandbox_spec *spec, fp_error *err)
{
    int64_t unsaved = spec->replaces_one ? -1 : 0;
    for (GList *link = holds.head; link; link = link->next) {
        const fp_sandbox *other = ((hold *)link->data)->sandbox;
        unsaved += g_strcmp0(other->settings->owner.tenant, tenant) == 0 &&
                   fp_records_find(other->id.text, NULL, err) <= 0;
    }
    return fp_quota_check_sandboxes(tenant, unsaved, err) < 0
               ? NULL
               : choose_name(tenant, spec->name, err);
}

static fp_sandbox *add(const fp_sandbox_spec *spec, const fp_id *arriving, const char *command,
                       int cancel, fp_error *err)
{
    bool takes_room = !arriving && !spec->replaces_one;
    if ((spec->name && fp_name_check(spec->name, err) < 0) ||
        (takes_room && fp_records_check_room(spec->settings, spec->labels, err) < 0))
        return NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (closing) {
        fp_error_set(err, FP_UNAVAILABLE, "the server is stopping; try again");
        return NULL;
    }
    const char *tenant = spec->settings->owner.tenant;
    char *name = arriving ? choose_name(tenant, spec->name, err)
                 : tenant ? take_place(tenant, spec, err)
                          : take_name(spec->name, err);
    if (!name)
        return NULL;
    int64_t now = g_get_real_time();
    fp_sandbox *sandbox = g_new(fp_sandbox, 1);
    *sandbox = (fp_sandbox){
        .id = arriving ? *arriving : fp_id_new(),
        .name = name,
        .settings = fp_settings_ref(spec->settings),
        .labels = spec->labels ? json_deep_copy(spec->labels) : json_object(),
        .state = command ? FP_FIRST_RUN : FP_STARTING,
        .created_us = now,
        .expires_us = spec->ttl_s > 0 ? now + (int64_t)(spec->ttl_s * G_USEC_PER_SEC) : 0,
        .layers = g_array_new(FALSE, FALSE, sizeof(fp_id)),
        .first_command = g_strdup(command),
    };
    /* Settings with no publisher are new, and so not yet shared. */
    fp_settings *settings = spec->settings;
    if (settings->network.publish && *settings->network.publish && !settings->network.publisher)
        settings->network.publisher = g_strdup(sandbox->id.text);
    return take_hold(sandbox, cancel);
}

fp_sandbox *fp_sandbox_new(const fp_sandbox_spec *spec, fp_error *err)
{
    return add(spec, NULL, NULL, -1, err);
}

fp_sandbox *fp_sandbox_arrive(const fp_id *id, const fp_sandbox_spec *spec, fp_error *err)
{
    return add(spec, id, NULL, -1, err);
}

fp_sandbox *fp_sandbox_new_running(const fp_sandbox_spec *spec, const char *command, int *cancel,
                                   fp_error *err)
{
    if ((*cancel = eventfd(0, EFD_CLOEXEC)) < 0) {
        fp_error_set_errno(err, "create an eventfd");
        return NULL;
    }
    fp_sandbox *sandbox = add(spec, NULL, command, *cancel, err);
    if (!sandbox)
        fp_close(cancel);
    return sandbox;
}

void fp_sandbox_set_settings(fp_sandbox *held, fp_settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    G_GNUC_UNUSED g_autoptr(fp_settings) before = held->settings;
    held->settings = fp_settings_ref(settings);
}

int fp_sandbox_save(fp_sandbox *held, fp_sandbox_state state, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    held->state = state;
    if (fp_records_save(held, err) < 0)
        return -1;
    fp_events_publish_of("sandbox", held, json_pack("{ss}", "state", fp_sandbox_state_name(state)));
    return 0;
}

bool fp_sandbox_cancel_run(const char *name_or_id, fp_id *id)
{
    bool was_running = false;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (const hold *entry; is_running(entry = hold_on(name_or_id));
         g_cond_wait(&released, &lock)) {
        was_running = true;
        *id = entry->sandbox->id;
        eventfd_write(entry->cancel, 1);
    }
    return was_running;
}

void fp_sandboxes_close(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    closing = true;
    for (GList *link = holds.head; link; link = link->next)
        if (is_running(link->data))
            eventfd_write(((hold *)link->data)->cancel, 1);
}
