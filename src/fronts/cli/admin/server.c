#include "fronts/cli/commands.h"
#include "tools/tools.h"

const fp_command fp_command_server_stop = {
    .name = "server stop",
    .summary = "End the server",
    .details = "Sandboxes are kept, and the next command starts a new server.",
    .examples =
        (const fp_example[]){ { "forkpen server stop", "Before moving the state folder" }, { 0 } },
    .tool = &fp_tool_server_stop,
};
