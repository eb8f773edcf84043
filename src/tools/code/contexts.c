#include "code/contexts.h"
#include "code/interpreter.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

static fp_interpreter *interpreter_of(const fp_call *call, const char *name)
{
    fp_id key = fp_context_key(&call->sandbox, name);
    return fp_interpreter_find(&key);
}

static json_t *describe(const fp_call *call, const char *name, json_t *record)
{
    g_autoptr(fp_interpreter) interpreter = interpreter_of(call, name);
    fp_interpreter_state now =
        interpreter ? fp_interpreter_look(interpreter) : (fp_interpreter_state){ 0 };
    const char *running = now.is_busy ? "busy" : "idle";
    json_t *shown = json_pack("{ss ss si}", "context", name, "state",
                              interpreter ? running : "stopped", "execution_count", now.count);
    json_object_update(shown, record);
    return shown;
}

static int list(fp_call *call, G_GNUC_UNUSED fp_error *err)
{
    const char *name;
    json_t *record, *shown = json_array();
    g_autoptr(json_t) contexts = fp_contexts_load(&call->sandbox);
    json_object_foreach (contexts, name, record)
        json_array_append_new(shown, describe(call, name, record));
    return json_object_set_new(call->result, "contexts", shown);
}

static int interrupt(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "context");
    g_autoptr(json_t) record = fp_contexts_find(&call->sandbox, name, err);
    if (!record)
        return -1;
    g_autoptr(fp_interpreter) interpreter = interpreter_of(call, name);
    return json_object_set_new(call->result, "was_busy",
                               json_boolean(interpreter && fp_interpreter_interrupt(interpreter)));
}

static int restart(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "context");
    g_autoptr(json_t) record = fp_contexts_find(&call->sandbox, name, err);
    if (!record)
        return -1;
    g_autoptr(fp_interpreter) interpreter = interpreter_of(call, name);
    if (interpreter)
        fp_interpreter_end(interpreter);
    return json_object_update_new(call->result, describe(call, name, record));
}

static int forget(const fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(call->sandbox.text, err);
    return held ? fp_contexts_remove(held, fp_arg_string(call, "context"), err) : -1;
}

static int remove_context(fp_call *call, fp_error *err)
{
    return restart(call, err) < 0 ? -1 : forget(call, err);
}

static const fp_arg naming_args[] = {
    FP_SANDBOX_ARG,
    { "context", FP_STRING, "The context's name", .required = true },
    { 0 },
};

const fp_tool fp_tool_code_context_list = {
    .name = "code_context_list",
    .help = "List the contexts in which a sandbox keeps variables for run_code.",
    .effect = FP_READS,
    .args = (const fp_arg[]){ FP_SANDBOX_ARG, { 0 } },
    .run = list,
    .family = FP_FAMILY_JOBS,
};

const fp_tool fp_tool_code_context_interrupt = {
    .name = "code_context_interrupt",
    .help = "Interrupt the code that is running in a context, as Ctrl-C would. Its variables stay.",
    .effect = FP_CHANGES_SANDBOX,
    .args = naming_args,
    .run = interrupt,
    .family = FP_FAMILY_JOBS,
};

const fp_tool fp_tool_code_context_restart = {
    .name = "code_context_restart",
    .help = "End a context's interpreter and all that it started. The next call gets a new one.",
    .effect = FP_CHANGES_SANDBOX,
    .args = naming_args,
    .run = restart,
    .family = FP_FAMILY_JOBS,
};

const fp_tool fp_tool_code_context_remove = {
    .name = "code_context_remove",
    .help = "End a context's interpreter and all that it started, and forget the context.",
    .effect = FP_CHANGES_SANDBOX,
    .args = naming_args,
    .run = remove_context,
    .family = FP_FAMILY_JOBS,
};
