/* Tools that save a sandbox's files, go back to them, and branch from them. */
#include "tools/changes/snapshots.h"

#include "core/confine.h"
#include "core/target.h"
#include "sandbox/names.h"
#include "sandbox/records.h"
#include "tools/changes/history.h"
#include "tools/page.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/sandboxes/sandboxes.h"
#include "tools/tools.h"

enum {
    MOST_FORKS = 1000
};

json_t *fp_snapshot_describe(const fp_snapshot *snapshot)
{
    return json_pack("{s:s, s:s, s:s, s:I, s:o, s:b, s:o}", "snapshot", snapshot->name,
                     "sandbox_id", snapshot->sandbox.text, "sandbox", snapshot->sandbox_name,
                     "step", (json_int_t)snapshot->step, "created", fp_json_time(snapshot->time_us),
                     "automatic", snapshot->automatic, "project", fp_json_bytes(snapshot->project));
}

fp_snapshot *fp_snapshot_find_anywhere(const char *tenant, const char *reference,
                                       const char *project, fp_error *err)
{
    const char *at = strchr(reference, '@');
    g_autofree char *owner = at ? g_strndup(reference, (size_t)(at - reference)) : NULL;
    fp_id id;
    if (owner && fp_id_parse(owner, &id))
        return fp_snapshot_find(&(fp_snapshot_scope){ &id, .tenant = tenant }, at + 1, err);
    if (owner)
        return fp_snapshot_find(&(fp_snapshot_scope){ .sandbox_name = owner, .tenant = tenant },
                                at + 1, err);
    fp_snapshot *found = fp_snapshot_find(
        &(fp_snapshot_scope){ .project = project, .tenant = tenant }, reference, err);
    return found || !project || err->code != FP_NOT_FOUND
               ? found
               : fp_snapshot_find(&(fp_snapshot_scope){ .tenant = tenant }, reference, err);
}

static int take(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "snapshot");
    g_autoptr(fp_sandbox) held =
        fp_name_check(name, err) < 0 ? NULL : fp_call_hold_settled(call, err);
    if (!held || fp_records_check_room(held->settings, NULL, err) < 0)
        return -1;
    g_autoptr(fp_snapshot) snapshot = fp_snapshot_take(&held->id, held->layers, name, err);
    return snapshot ? json_object_update_new(call->result, fp_snapshot_describe(snapshot)) : -1;
}

const fp_tool fp_tool_sandbox_snapshot = {
    .name = "sandbox_snapshot",
    .help = "Save a sandbox's files under a name, safely on disk. Processes are not part of it.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "snapshot", FP_STRING, "A name that starts with a letter", .required = true },
            { 0 },
        },
    .run = take,
    .family = FP_FAMILY_SANDBOXES,
};

/* Only the operator reaches the snapshots of other sandboxes. */
static fp_snapshot *find_to_restore(const fp_call *call, const fp_sandbox *held, fp_error *err)
{
    const char *name = fp_arg_string(call, "snapshot");
    fp_snapshot *own = fp_snapshot_find(&(fp_snapshot_scope){ &held->id }, name, err);
    return own || err->code != FP_NOT_FOUND || call->caller->role != FP_OPERATOR
               ? own
               : fp_snapshot_find_anywhere(held->settings->owner.tenant, name,
                                           held->settings->project.path, err);
}

static int restore(fp_call *call, fp_error *err)
{
    fp_move_result move = { 0 };
    g_autoptr(fp_sandbox) held = fp_call_hold_settled(call, err);
    g_autoptr(fp_snapshot) snapshot = held ? find_to_restore(call, held, err) : NULL;
    if (!snapshot || fp_sandbox_restore(held, snapshot, &move, err) < 0)
        return -1;
    json_object_set_new(call->result, "restored", fp_snapshot_describe(snapshot));
    return fp_report_move(call, held, &move, err);
}

const fp_tool fp_tool_sandbox_restore = {
    .name = "sandbox_restore",
    .help = "Return a sandbox's files to a snapshot, and end what runs in it. This is a step, and "
            "can be undone.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "snapshot", FP_STRING, "Its name. The operator may also name another sandbox's",
              .required = true },
            { 0 },
        },
    .run = restore,
    .family = FP_FAMILY_SANDBOXES,
};

static int find_origin(const fp_call *call, fp_sandbox *held, fp_origin *origin, fp_error *err)
{
    const char *snapshot = fp_arg_string(call, "snapshot");
    int64_t step = fp_arg_integer(call, "step", -1);
    if (snapshot && step >= 0)
        return fp_fail(err, FP_INVALID_ARGS, "give either step or snapshot, not both");
    g_autofree char *number = step >= 0 ? g_strdup_printf("%" G_GINT64_FORMAT, step) : NULL;
    return fp_origin_find(held, snapshot ? snapshot : number, origin, err);
}

/* They stay held until all are there, so that none is used and then taken back. */
static int add_children(const fp_call *call, const fp_sandbox *parent, const fp_origin *origin,
                        GPtrArray *children, fp_error *err)
{
    const char *name = fp_arg_string(call, "child");
    int64_t count = fp_arg_integer(call, "count", 0);
    for (int64_t i = 1; i <= MAX(count, 1); i++) {
        g_autofree char *numbered =
            name && count ? g_strdup_printf("%s-%" G_GINT64_FORMAT, name, i) : NULL;
        fp_sandbox_spec spec = { numbered ? numbered : name, parent->settings, parent->labels,
                                 fp_confined_ttl(call) };
        fp_sandbox *child = fp_sandbox_new_from(origin, &spec, err);
        if (!child)
            return -1;
        g_ptr_array_add(children, child);
    }
    return 0;
}

static void take_back(const GPtrArray *children)
{
    fp_error ignored;
    for (guint i = 0; i < children->len; i++)
        fp_records_delete(children->pdata[i], &ignored);
    fp_history_collect();
}

static int make_forks(fp_call *call, fp_error *err)
{
    int64_t count = fp_arg_integer(call, "count", 1);
    if (count < 1 || count > MOST_FORKS)
        return fp_fail(err, FP_INVALID_ARGS, "count must be from 1 to %d", MOST_FORKS);
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    g_auto(fp_origin) origin = { 0 };
    if (!held)
        return -1;
    fp_call_enter(call, &held->id, held->settings);
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func((GDestroyNotify)fp_sandbox_free);
    if (find_origin(call, held, &origin, err) < 0 ||
        add_children(call, held, &origin, children, err) < 0) {
        take_back(children);
        return -1;
    }
    json_t *list = json_array();
    for (guint i = 0; i < children->len; i++)
        json_array_append_new(list, fp_sandbox_describe(children->pdata[i]));
    if (children->len == 1)
        json_object_update(call->result, json_array_get(list, 0));
    return json_object_update_new(call->result,
                                  json_pack("{s:s, s:I, s:o}", "parent", held->name, "step",
                                            (json_int_t)origin.step, "sandboxes", list));
}

const fp_tool fp_tool_sandbox_fork = {
    .name = "sandbox_fork",
    .help =
        "Make a sandbox with the files and options of another. Nothing is copied, and processes "
        "are not part of it.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "child", FP_STRING, "A name for the new sandbox" },
            { "step", FP_INTEGER, "Begin with the files after this step, not those of now" },
            { "snapshot", FP_STRING, "Begin with the files of this snapshot" },
            { "count", FP_INTEGER, "Make this many, named CHILD-1 and so on: all or none" },
            { "ttl_s", FP_DURATION, "Remove each, with its changes, this long after it was made" },
            { 0 },
        },
    .run = make_forks,
    .family = FP_FAMILY_SANDBOXES,
};

static int list(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) sandbox = name ? fp_sandbox_find(name, err) : NULL;
    if (name && !sandbox)
        return -1;
    if (!name && call->caller->role == FP_AGENT)
        return fp_fail(err, FP_MISSING_ARGS, "snapshot_list needs the argument 'sandbox'");
    int64_t offset = fp_arg_integer(call, "offset", 0), limit = fp_page_size(call);
    g_autoptr(GPtrArray) found = fp_snapshot_list(
        &(fp_snapshot_scope){ sandbox ? &sandbox->id : NULL, .tenant = call->caller->tenant },
        offset, limit + 1, err);
    if (!found)
        return -1;
    json_t *page = json_array();
    for (guint i = 0; i < MIN(found->len, limit); i++)
        json_array_append_new(page, fp_snapshot_describe(found->pdata[i]));
    if (found->len > limit)
        json_object_set_new(call->result, "next_offset", json_integer(offset + limit));
    return json_object_set_new(call->result, "snapshots", page);
}

const fp_tool fp_tool_snapshot_list = {
    .name = "snapshot_list",
    .help = "List snapshots, newest first.",
    .args =
        (const fp_arg[]){
            { "sandbox", FP_STRING, "Only this sandbox's. An agent must name one" },
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list,
    .family = FP_FAMILY_SANDBOXES,
    .keeps_to_scope = true,
};

static int remove_snapshot(fp_call *call, fp_error *err)
{
    g_autoptr(fp_snapshot) snapshot =
        fp_snapshot_find_anywhere(call->caller->tenant, fp_arg_string(call, "snapshot"), NULL, err);
    if (!snapshot || fp_snapshot_remove(snapshot, err) < 0)
        return -1;
    return json_object_update_new(call->result, fp_snapshot_describe(snapshot));
}

const fp_tool fp_tool_snapshot_remove = {
    .name = "snapshot_remove",
    .help = "Remove a snapshot. Sandboxes that were made from it stay whole.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "snapshot", FP_STRING, "Its name, or SANDBOX@NAME", .required = true,
              .for_tenants = true },
            { 0 },
        },
    .run = remove_snapshot,
};
