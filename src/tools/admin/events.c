#include "sandbox/events.h"
#include "tools/tools.h"

static int position(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) sandbox = name ? fp_sandbox_find(name, err) : NULL;
    if (name && !sandbox)
        return -1;
    return json_object_update_new(call->result,
                                  json_pack("{sI ss*}", "id", (json_int_t)fp_events_latest(),
                                            "sandbox_id", sandbox ? sandbox->id.text : NULL));
}

/* Following events begins with this call, so that policy and the ledger have their say. */
const fp_tool fp_tool_event_position = {
    .name = "event_position",
    .help = "Give the id of the latest event, after which to follow /v1/events.",
    .args = (const fp_arg[]){ { "sandbox", FP_STRING, "The one whose events will be followed" },
                              { 0 } },
    .run = position,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};
