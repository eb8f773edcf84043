#include "tools/sandboxes/from_snapshot.h"

#include "core/scope.h"
#include "core/target.h"
#include "live/branch.h"
#include "providers/admission.h"
#include "tools/changes/snapshots.h"
#include "tools/sandboxes/sandbox_options.h"

/* Each has the same name among the arguments and in stored settings. */
static const char *const limits[] = { "timeout_s", "idle_timeout_s", "cpu_time_s", "cpus", "memory",
                                      "pids",      "open_files",     "disk",       NULL };
static const char *const others[] = { "from",  "project", "empty", "name", "labels",
                                      "ttl_s", "no_wait", "env",   NULL };

static int refuse_other_options(const fp_call *call, const fp_settings *saved, fp_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (call->args, name, value)
        if (!g_strv_contains(limits, name) && !g_strv_contains(others, name) &&
            !(saved->frozen && g_str_equal(name, "frozen")))
            return fp_fail(
                err, FP_INVALID_ARGS,
                "the snapshot decides `%s`; only limits, variables, labels and a time to "
                "live can be given with it",
                name);
    return 0;
}

/* They were judged by the agent's policy, and the snapshot's may be stricter. */
static int refuse_agents_changes(const fp_call *call, fp_error *err)
{
    const char *given = json_object_get(call->args, "env") ? "env" : NULL;
    for (const char *const *name = limits; *name; name++)
        given = json_object_get(call->args, *name) ? *name : given;
    return given && !fp_caller_is_administrator(call->caller)
               ? fp_fail(err, FP_DENIED, "a sandbox inherits %s from its snapshot; leave it out",
                         given)
               : 0;
}

static fp_settings *with_limits(const fp_call *call, const char *saved, const fp_settings *given)
{
    g_autofree char *given_text = fp_settings_encode(given);
    g_autoptr(json_t) old = json_loads(saved, 0, NULL), new = json_loads(given_text, 0, NULL);
    for (const char *const *name = limits; *name; name++)
        if (json_object_get(call->args, *name))
            json_object_set(old, *name, json_object_get(new, *name));
    g_autofree char *text = json_dumps(old, JSON_COMPACT);
    return fp_settings_decode(text);
}

static void add_names(GStrv *names, GStrv more)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)*names);
    for (; *more; more++)
        if (!g_strv_contains((const char *const *)*names, *more))
            g_strv_builder_add(all, *more);
    g_strfreev(*names);
    *names = g_strv_builder_end(all);
}

/* `call` has the snapshot's policy, so reading its options holds them to that. */
static fp_settings *amend(const fp_call *call, const fp_snapshot *snapshot, fp_error *err)
{
    g_autoptr(fp_settings) given = fp_sandbox_options_peek(call, err);
    g_autoptr(fp_settings) settings = given ? with_limits(call, snapshot->settings, given) : NULL;
    if (!settings || fp_provider_admit(settings, err) < 0 ||
        fp_add_variables(call, &settings->environment, err) < 0)
        return NULL;
    add_names(&settings->added_names, given->added_names);
    settings->widened |= *given->added_names != NULL;
    return g_steal_pointer(&settings);
}

static bool is_meant(const fp_snapshot *snapshot, const char *reference)
{
    g_autofree char *by_name = g_strconcat(snapshot->sandbox_name, "@", snapshot->name, NULL);
    g_autofree char *by_id = g_strconcat(snapshot->sandbox.text, "@", snapshot->name, NULL);
    return g_strv_contains((const char *const[]){ snapshot->name, by_name, by_id, NULL },
                           reference);
}

/* Those out of reach are neither found, nor rivals, nor suggested. */
static fp_snapshot *find_in_scope(const fp_call *call, fp_error *err)
{
    const char *reference = fp_arg_string(call, "from");
    const fp_snapshot *newest = NULL;
    g_autoptr(GPtrArray) all =
        fp_snapshot_list(&(fp_snapshot_scope){ .tenant = call->caller->tenant }, 0, -1, err);
    for (guint i = 0; all && i < all->len; i++) {
        const fp_snapshot *each = all->pdata[i];
        g_autoptr(fp_settings) saved =
            is_meant(each, reference) ? fp_settings_decode(each->settings) : NULL;
        if (!saved || !fp_caller_reaches(call->caller, saved))
            continue;
        if (newest && !g_str_equal(newest->sandbox_name, each->sandbox_name)) {
            fp_error_set(err, FP_CONFLICT, "several sandboxes have a snapshot '%s'; write %s@%s",
                         each->name, newest->sandbox_name, each->name);
            return NULL;
        }
        newest = newest ? newest : each;
    }
    if (all && !newest)
        fp_fail_out_of_scope("from", reference, err);
    return newest ? fp_snapshot_find(&(fp_snapshot_scope){ &newest->sandbox }, newest->name, err)
                  : NULL;
}

static fp_snapshot *find(const fp_call *call, fp_error *err)
{
    if (!fp_caller_is_administrator(call->caller))
        return find_in_scope(call, err);
    fp_error ignored;
    g_auto(fp_project) here = { 0 };
    g_autofree char *start = NULL;
    fp_call_project(call, &here, &start, &ignored);
    return fp_snapshot_find_anywhere(NULL, fp_arg_string(call, "from"), here.path, err);
}

fp_sandbox *fp_create_from_snapshot(const fp_call *call, fp_error *err)
{
    g_autoptr(fp_snapshot) snapshot = find(call, err);
    g_autoptr(fp_settings) saved = snapshot ? fp_settings_decode(snapshot->settings) : NULL;
    if (snapshot && !saved)
        fp_error_set(err, FP_CORRUPT, "the record of the snapshot %s is damaged", snapshot->name);
    if (!saved || refuse_other_options(call, saved, err) < 0 ||
        refuse_agents_changes(call, err) < 0)
        return NULL;
    g_autoptr(json_t) args = json_copy(call->args);
    json_object_del(args, "project");
    fp_call under_its_policy = *call;
    under_its_policy.args = args;
    under_its_policy.policy = saved->policy;
    if (!fp_caller_is_administrator(call->caller))
        under_its_policy.caller_policy = call->policy;
    g_autoptr(fp_settings) settings = amend(&under_its_policy, snapshot, err);
    g_auto(fp_origin) origin = { 0 };
    if (!settings || fp_origin_of_snapshot(snapshot, settings, &origin, err) < 0)
        return NULL;
    fp_sandbox_spec spec = fp_sandbox_options_spec(&under_its_policy, settings);
    return fp_sandbox_new_from(&origin, &spec, err);
}
