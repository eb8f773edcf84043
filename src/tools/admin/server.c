#include "base/stopping.h"
#include "tools/tools.h"

static int stop(fp_call *call, fp_error *err)
{
    (void)call;
    (void)err;
    fp_stopping_request();
    return 0;
}

const fp_tool fp_tool_server_stop = {
    .name = "server_stop",
    .help = "End the server. Running commands are killed; what they changed so far is kept.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ { 0 } },
    .run = stop,
};
