/* Tools that show and change the network rules of a sandbox, or a project's defaults. */
#include "tools/network/network.h"

#include <unistd.h>

#include "core/record.h"
#include "core/target.h"
#include "net/gateway.h"
#include "net/options.h"
#include "providers/admission.h"
#include "sandbox/records.h"
#include "tools/tools.h"

static GMutex changing; /* a change reads the rules and then writes them */

static json_t *entry_texts(const GArray *entries)
{
    json_t *texts = json_array();
    for (guint i = 0; i < entries->len; i++)
        json_array_append_new(texts,
                              fp_json_bytes(g_array_index(entries, fp_policy_entry, i).text));
    return texts;
}

int fp_network_options_read(const fp_call *call, fp_settings *settings, fp_error *err)
{
    /* A tenant's sandbox has only its own rules, which begin as all that the ceiling allows. */
    json_t *given = json_object_get(call->args, "allow_net");
    g_autoptr(json_t) rules = given || !call->tenant
                                  ? json_incref(given)
                                  : entry_texts(call->tenant->policy->network.allow);
    settings->network.allow = fp_json_strv(rules);
    settings->network.publish = fp_json_strv(json_object_get(call->args, "publish"));
    settings->network.secrets = fp_json_strv(json_object_get(call->args, "secrets"));
    return fp_network_complete(settings, call->caller->environment, err);
}

int fp_record_connection(const fp_net_row *row, fp_error *err)
{
    static const fp_arg args[] = { { "via" }, { "destination" }, { 0 } };
    static const fp_tool connection = { "connection", .args = args };
    g_auto(fp_record) record = { 0 };
    fp_caller caller = { "proxy", FP_AGENT, row->settings->owner.tenant, row->settings->owner.user,
                         .uid = geteuid() };
    fp_call call = { .tool = &connection,
                     .caller = &caller,
                     .request_id = fp_id_new(),
                     .sandbox = *row->sandbox,
                     .record = &record };
    g_autoptr(json_t) given =
        json_pack("{ss ss*}", "via", row->via, "destination", row->destination);
    g_autoptr(json_t) output = row->result
                                   ? json_incref(row->result)
                                   : json_pack("{ss so}", "code", fp_code_name(row->failure->code),
                                               "message", fp_json_bytes(row->failure->message));
    fp_record_begin(&record, &call, connection.name, given);
    fp_record_note(&call, "policy", fp_policy_identity(row->settings->policy));
    return fp_record_finish(&call, row->result != NULL, output, err);
}

typedef struct {
    fp_sandbox *sandbox;   /* or NULL */
    fp_settings *settings; /* that are in force in it */
    char *project;         /* whose defaults are meant, or NULL */
    GStrv defaults;
} subject;

static void clear_subject(subject *found)
{
    g_clear_pointer(&found->sandbox, fp_sandbox_free);
    g_clear_pointer(&found->settings, fp_settings_unref);
    g_free(found->project);
    g_strfreev(found->defaults);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(subject, clear_subject)

/* One whose first command still runs cannot be held, and has its rules in its gateway alone. */
static int find_sandbox(const char *name, subject *found, fp_error *err)
{
    if (!(found->sandbox = fp_sandbox_hold(name, err)) &&
        (err->code != FP_CONFLICT || !(found->sandbox = fp_sandbox_find(name, err))))
        return -1;
    g_autoptr(fp_egress) egress = fp_gateway_find(&found->sandbox->id);
    found->settings =
        egress ? fp_egress_settings(egress) : fp_settings_ref(found->sandbox->settings);
    return 0;
}

static int find_subject(const fp_call *call, subject *found, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_auto(fp_project) project = { 0 };
    g_autofree char *start = NULL;
    if (!name == !fp_arg_string(call, "project"))
        return fp_fail(err, name ? FP_INVALID_ARGS : FP_MISSING_ARGS,
                       "give either sandbox or project");
    if ((name ? find_sandbox(name, found, err) : fp_call_project(call, &project, &start, err)) < 0)
        return -1;
    if (name && !fp_arg_boolean(call, "save"))
        return 0;
    if (!(found->project = g_strdup(name ? found->settings->project.path : project.path)))
        return fp_fail(err, FP_INVALID_ARGS, "%s has no project to save rules for",
                       name ? name : start);
    return (found->defaults = fp_network_defaults(found->project, err)) ? 0 : -1;
}

static int describe(fp_call *call, const subject *found)
{
    const fp_settings *settings = found->settings;
    if (found->project)
        json_object_update_new(call->result,
                               json_pack("{so so}", "project", fp_json_bytes(found->project),
                                         "defaults", fp_json_strings(found->defaults)));
    if (!settings)
        return 0;
    char **published = fp_published_by(found->sandbox);
    return json_object_update_new(
        call->result,
        json_pack("{so so so ss so so}", "allow", fp_json_strings(settings->network.allow),
                  "policy_allow", entry_texts(settings->policy->network.allow), "policy_deny",
                  entry_texts(settings->policy->network.deny), "unlisted",
                  settings->policy->network.asks_unlisted ? "ask" : "deny", "publish",
                  published ? fp_json_strings(published) : json_array(), "secrets",
                  fp_json_strings(settings->network.secrets)));
}

static int list(fp_call *call, fp_error *err)
{
    g_auto(subject) found = { 0 };
    return find_subject(call, &found, err) < 0 ? -1 : describe(call, &found);
}

static int check_listed(const subject *found, char **rules, fp_error *err)
{
    char **const lists[] = { found->settings ? found->settings->network.allow : NULL,
                             found->defaults };
    g_auto(GStrv) known = fp_network_combine(lists[0], lists[1], true);
    g_auto(GStrv) unknown = fp_network_combine(rules, known, false);
    return *unknown
               ? fp_fail(err, FP_NOT_FOUND,
                         "'%s' is not among the rules that can be removed; see `forkpen net ls`",
                         *unknown)
               : 0;
}

static int change_sandbox(subject *found, char **rules, bool add, fp_error *err)
{
    fp_error ignored;
    fp_sandbox *sandbox = found->sandbox;
    g_autoptr(fp_settings) before = g_steal_pointer(&found->settings);
    found->settings =
        fp_settings_with_rules(before, fp_network_combine(before->network.allow, rules, add));
    if (fp_provider_admit(found->settings, err) < 0 ||
        (add && fp_records_check_room(found->settings, NULL, err) < 0))
        return -1;
    int is_mounted = fp_gateway_update(&sandbox->id, found->settings, err);
    if (is_mounted < 0)
        return -1;
    if (!sandbox->held)
        return is_mounted ? 0
                          : fp_fail(err, FP_CONFLICT, "%s is just starting or ending; try again",
                                    sandbox->name);
    fp_sandbox_set_settings(sandbox, found->settings);
    if (fp_sandbox_save(sandbox, sandbox->state, err) == 0)
        return 0;
    fp_gateway_update(&sandbox->id, before, &ignored);
    return -1;
}

static int change(fp_call *call, bool add, fp_error *err)
{
    g_auto(GStrv) given = fp_json_strv(json_object_get(call->args, "rules"));
    g_auto(GStrv) rules = fp_network_spell(given, err);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&changing);
    g_auto(subject) found = { 0 };
    if (!rules || find_subject(call, &found, err) < 0 ||
        (!add && check_listed(&found, rules, err) < 0) || fp_call_require_started(call, err) < 0 ||
        (found.sandbox && change_sandbox(&found, rules, add, err) < 0))
        return -1;
    if (found.project) {
        g_auto(GStrv) before = found.defaults;
        found.defaults = fp_network_combine(before, rules, add);
        if (fp_network_save_defaults(found.project, found.defaults, err) < 0)
            return -1;
    }
    return describe(call, &found);
}

static int allow(fp_call *call, fp_error *err)
{
    return change(call, true, err);
}

static int remove_rules(fp_call *call, fp_error *err)
{
    return change(call, false, err);
}

static const fp_arg subject_args[] = {
    { "sandbox", FP_STRING, "The sandbox's name or id", .for_tenants = true },
    { "project", FP_STRING, "Instead, a folder of the project whose defaults are meant" },
    { 0 },
};

static const fp_arg change_args[] = {
    { "rules", FP_STRINGS, "As for allow_net", .required = true, .for_tenants = true },
    { "save", FP_BOOLEAN, "Change the defaults of the sandbox's project too" },
    { 0 },
};

const fp_tool fp_tool_network_allow = {
    .name = "network_allow",
    .help = "Let a sandbox connect to more, at once; or every new sandbox over a project.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = change_args,
    .shared_args = subject_args,
    .run = allow,
};

const fp_tool fp_tool_network_remove = {
    .name = "network_remove",
    .help = "Take network rules away. The connections that needed them are cut.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = change_args,
    .shared_args = subject_args,
    .run = remove_rules,
};

const fp_tool fp_tool_network_list = {
    .name = "network_list",
    .help = "Show where a sandbox may connect, or a project's defaults.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = subject_args,
    .run = list,
};
