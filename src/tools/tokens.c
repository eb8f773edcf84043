#include "tenants/tokens.h"
#include "tools/tools.h"

static int create(fp_call *call, fp_error *err)
{
    fp_id id;
    fp_token_request request = { fp_arg_boolean(call, "agent") ? FP_AGENT : FP_OPERATOR,
                                 call->caller->cwd };
    g_autofree char *token = fp_token_create(&request, &id, err);
    if (!token)
        return -1;
    fp_call_add_secret(call, token);
    return json_object_update_new(call->result,
                                  json_pack("{ss ss}", "id", id.text, "token", token));
}

const fp_tool fp_tool_token_create = {
    .name = "token_create",
    .help = "Make a bearer token for the HTTP API. It is shown only this once.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "agent", FP_BOOLEAN, "Give it the agent's role, within the current project" },
            { 0 },
        },
    .run = create,
};
