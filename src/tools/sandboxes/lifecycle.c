/* Tools that create, stop and remove sandboxes. */
#include "live/lifecycle.h"
#include "core/target.h"
#include "sandbox/records.h"
#include "storage/workspace.h"
#include "tools/changes/snapshots.h"
#include "tools/sandboxes/from_snapshot.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/sandboxes/sandboxes.h"
#include "tools/sandboxes/workspaces.h"
#include "tools/supplies/furnish.h"
#include "tools/supplies/skill_option.h"
#include "tools/tools.h"

/* Takes over the record. A start that did not end well is the call's failure. */
static int report_start(fp_call *call, fp_sandbox *record, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = record;
    if (!sandbox)
        return -1;
    fp_call_enter(call, &sandbox->id, sandbox->settings);
    bool went_wrong = sandbox->state == FP_FAILED || sandbox->state == FP_CANCELLED;
    json_object_update_new(went_wrong ? call->details : call->result, fp_sandbox_describe(sandbox));
    if (sandbox->state == FP_FAILED)
        return fp_fail(err, FP_UNAVAILABLE, "%s failed to start: %s", sandbox->name,
                       sandbox->failure);
    return went_wrong ? fp_fail(err, FP_INTERRUPTED, "the start of %s was cancelled", sandbox->name)
                      : 0;
}

static int take_skill(fp_call *call, fp_settings *settings, fp_pending_install **install,
                      fp_error *err)
{
    g_autoptr(fp_kit) kit = NULL;
    fp_discretion discretion = { settings->hide, settings->project.path,
                                 g_environ_getenv(call->caller->environment, "HOME") };
    if (fp_kit_from_call(call, &discretion, &kit, err) < 0)
        return -1;
    if (!kit)
        return 0;
    fp_skill_report(call, kit->skill);
    return fp_skill_settle(kit->skill, settings, err) < 0
               ? -1
               : fp_furnish_skill(call, kit, settings, install, err);
}

static int create(fp_call *call, fp_error *err)
{
    if (fp_arg_string(call, "from"))
        return report_start(call, fp_create_from_snapshot(call, err), err);
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(call, NULL, err);
    g_autoptr(fp_pending_install) install = NULL;
    if (!settings || take_skill(call, settings, &install, err) < 0)
        return -1;
    fp_sandbox_spec spec = fp_sandbox_options_spec(call, settings);
    fp_sandbox *held = fp_sandbox_new(&spec, err);
    if (!held)
        return -1;
    fp_id id = held->id;
    if (fp_call_wants_workspace(call) && fp_call_restore_workspace(call, held, err) < 0) {
        fp_sandbox_free(held);
        return -1;
    }
    if (fp_sandbox_start(held, fp_pending_install_initializer(install), err) < 0)
        return -1;
    return report_start(call,
                        fp_arg_boolean(call, "no_wait")
                            ? fp_sandbox_find(id.text, err)
                            : fp_pending_install_await(install, call, &id, err),
                        err);
}

const fp_tool fp_tool_sandbox_create = {
    .name = "sandbox_create",
    .help = "Make a sandbox that stays until it is removed.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "from", FP_STRING,
              "A snapshot, or SANDBOX@SNAPSHOT, whose files and options it gets" },
            { "workspace", FP_STRING,
              "Begin with the files saved under this name, if any, and save them there when it is "
              "stopped or removed. With only `storage`, the sandbox's name",
              .role = FP_OPERATOR, .for_tenants = true },
            FP_STORAGE_ARG,
            { "no_wait", FP_BOOLEAN, "Return while it is still starting" },
            FP_SKILL_ARGS,
            FP_INSTALL_SUGGESTED_ARG,
            { "draft", FP_BOOLEAN,
              "Take the drafts of the stored skill and of the app's assets and skills",
              .role = FP_OPERATOR, .for_tenants = true },
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = create,
    .family = FP_FAMILY_SANDBOXES,
};

static int wait_until_ready(fp_call *call, fp_error *err)
{
    double timeout_s = fp_arg_number(call, "timeout_s", call->caller->is_watching ? 0 : 120);
    if (report_start(call, fp_sandbox_await(fp_arg_string(call, "sandbox"), timeout_s, err), err) <
        0)
        return -1;
    const char *state = json_string_value(json_object_get(call->result, "state"));
    return json_object_set_new(
        call->result, "timed_out",
        json_boolean(g_str_equal(state, fp_sandbox_state_name(FP_STARTING))));
}

const fp_tool fp_tool_sandbox_wait = {
    .name = "sandbox_wait",
    .help = "Wait until a sandbox has started. Fails, with the reason, if it could not.",
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "timeout_s", FP_DURATION, "Then return with timed_out. 120 s for a tool call" },
            { 0 },
        },
    .run = wait_until_ready,
    .family = FP_FAMILY_SANDBOXES,
};

static int cancel(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_cancel_start(fp_arg_string(call, "sandbox"), err);
    if (!sandbox)
        return -1;
    fp_call_enter(call, &sandbox->id, sandbox->settings);
    if (sandbox->state != FP_CANCELLED)
        return fp_fail(err, FP_CONFLICT, "%s is %s, no longer starting; use stop or rm",
                       sandbox->name, fp_sandbox_state_name(sandbox->state));
    return json_object_update_new(call->result, fp_sandbox_describe(sandbox));
}

const fp_tool fp_tool_sandbox_cancel = {
    .name = "sandbox_cancel",
    .help = "Give up the start of a sandbox.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ FP_SANDBOX_ARG, { 0 } },
    .run = cancel,
    .family = FP_FAMILY_SANDBOXES,
};

static int stop(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (!held)
        return -1;
    fp_call_enter(call, &held->id, held->settings);
    int was_running = fp_sandbox_stop(held, err);
    if (was_running < 0)
        return -1;
    json_object_update_new(call->result, fp_sandbox_describe(held));
    /* A tenant that is out of disk can still stop a sandbox, whose files stay in its steps. */
    if (!fp_arg_boolean(call, "no_snapshot") &&
        fp_records_check_room(held->settings, NULL, err) == 0) {
        g_autoptr(fp_snapshot) snapshot = fp_snapshot_take(&held->id, held->layers, NULL, err);
        if (!snapshot)
            return fp_fail_prefix(err, "it has stopped, but without a snapshot");
        json_object_set_new(call->result, "snapshot", json_string(snapshot->name));
    }
    if (fp_workspace_save(held, call->caller->environment, false, err) < 0)
        return -1;
    return json_object_set_new(call->result, "ended_processes", json_boolean(was_running));
}

const fp_tool fp_tool_sandbox_stop = {
    .name = "sandbox_stop",
    .help = "End all that runs in a sandbox, and put its files safely on disk. A command or a "
            "write resumes it.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "no_snapshot", FP_BOOLEAN, "Do not take the snapshot stop-STEP" },
            { 0 },
        },
    .run = stop,
    .family = FP_FAMILY_SANDBOXES,
};

static int remove_sandbox(fp_call *call, fp_error *err)
{
    fp_release release = { call->caller->environment, fp_arg_boolean(call, "discard") };
    if (fp_sandbox_release(fp_arg_string(call, "sandbox"), release, &call->sandbox, err) < 0)
        return -1;
    return json_object_set_new(call->result, "id", json_string(call->sandbox.text));
}

const fp_tool fp_tool_sandbox_remove = {
    .name = "sandbox_remove",
    .help = "End all that runs in a sandbox, and discard it with its changes.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "discard", FP_BOOLEAN, "Do not save its workspace", .role = FP_OPERATOR,
              .for_tenants = true },
            { 0 },
        },
    .run = remove_sandbox,
    .family = FP_FAMILY_SANDBOXES,
};
