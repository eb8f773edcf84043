/* Tools that list and describe sandboxes. */
#include "tools/sandboxes/sandboxes.h"
#include "tools/supplies/furnish.h"

#include "core/scope.h"
#include "core/toolbox.h"
#include "history/history.h"
#include "providers/admission.h"
#include "storage/workspace.h"
#include "store/changes.h"
#include "tools/page.h"
#include "tools/sandboxes/hidden_paths.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    MOST_HIDDEN_LISTED = 100,
};

static json_t *describe(const fp_sandbox *sandbox, bool brief)
{
    fp_error ignored;
    fp_change_count count;
    fp_stack stack = fp_sandbox_stack(sandbox);
    bool running = sandbox->state == FP_FIRST_RUN;
    bool counted = !brief && !running && fp_stack_count(&stack, &count, &ignored) == 0;
    json_t *description = json_pack(
        "{s:s, s:s, s:s, s:o*, s:o, s:O, s:o, s:o*, s:o?}", "id", sandbox->id.text, "name",
        sandbox->name, "state", fp_sandbox_state_name(sandbox->state), "failure",
        sandbox->failure ? fp_json_bytes(sandbox->failure) : NULL, "project",
        fp_json_bytes(sandbox->settings->project.path), "labels", sandbox->labels, "created",
        fp_json_time(sandbox->created_us), "expires", fp_json_time(sandbox->expires_us), "changes",
        counted ? json_integer(count.added + count.modified + count.deleted) : NULL);
    json_object_set_new(description, "created_us", json_integer(sandbox->created_us));
    fp_history_describe(&sandbox->id, description, &ignored);
    const fp_owner *owner = &sandbox->settings->owner;
    json_object_update_new(description, json_pack("{ss* ss* ss*}", "tenant", owner->tenant, "user",
                                                  owner->user, "app", owner->app));
    if (running)
        json_object_set_new(description, "command", fp_json_bytes(sandbox->first_command));
    return description;
}

json_t *fp_sandbox_describe(const fp_sandbox *sandbox)
{
    json_t *description = describe(sandbox, false);
    if (sandbox->state == FP_FAILED)
        json_object_set_new(description, "install_output", fp_failed_install_output(&sandbox->id));
    return description;
}

static int list(fp_call *call, fp_error *err)
{
    g_autoptr(fp_settings) settings = NULL;
    size_t offset = (size_t)fp_arg_integer(call, "offset", 0);
    size_t limit = (size_t)fp_page_size(call);
    if (fp_arg_string(call, "project") && !(settings = fp_sandbox_options_peek(call, err)))
        return -1;
    fp_sandbox_filter filter = { settings ? settings->project.path : NULL,
                                 json_object_get(call->args, "labels") };
    fp_caller_narrow(call->caller, &filter);
    g_autoptr(GPtrArray) found = fp_sandbox_list(&filter, offset, limit + 1, err);
    if (!found)
        return -1;
    json_t *page = json_array();
    for (guint i = 0; i < MIN(found->len, limit); i++)
        json_array_append_new(page, describe(found->pdata[i], fp_arg_boolean(call, "brief")));
    json_object_set_new(call->result, "sandboxes", page);
    if (found->len > limit)
        json_object_set_new(call->result, "next_offset",
                            json_integer((json_int_t)offset + (json_int_t)limit));
    return 0;
}

const fp_tool fp_tool_sandbox_list = {
    .name = "sandbox_list",
    .help = "List the sandboxes, newest first.",
    .args =
        (const fp_arg[]){
            { "project", FP_STRING, "Only those over the project that holds this folder",
              .role = FP_OPERATOR },
            { "labels", FP_STRING_MAP, "Only those that have all of these" },
            { "brief", FP_BOOLEAN, "Do not count each one's changes, which is the slow part" },
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list,
    .family = FP_FAMILY_SANDBOXES,
    .keeps_to_scope = true,
};

/* What a command would not see if it started now. Nothing if the project is gone. */
static json_t *list_hidden(const fp_sandbox *sandbox)
{
    fp_error ignored;
    g_auto(GStrv) paths = fp_hidden_paths_list(sandbox->settings, MOST_HIDDEN_LISTED, &ignored);
    return fp_json_strings(paths);
}

static int info(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(fp_arg_string(call, "sandbox"), err);
    if (!sandbox)
        return -1;
    call->sandbox = sandbox->id;
    json_object_update_new(call->result, fp_sandbox_describe(sandbox));
    fp_workspace_describe(&sandbox->id, call->result);
    fp_toolbox_report(sandbox->settings, call->result);
    return json_object_update_new(
        call->result,
        json_pack("{s:s, s:o, s:o}", "provider", fp_provider_of(sandbox->settings)->name, "options",
                  fp_settings_describe(sandbox->settings), "hidden",
                  call->caller->role == FP_OPERATOR ? list_hidden(sandbox) : json_array()));
}

const fp_tool fp_tool_sandbox_info = {
    .name = "sandbox_info",
    .help = "Describe a sandbox: its project, options and latest command, and what it hides.",
    .args = (const fp_arg[]){ FP_SANDBOX_ARG, { 0 } },
    .run = info,
    .family = FP_FAMILY_SANDBOXES,
};
