#include "fronts/cli/commands.h"
#include "fronts/cli/rollouts/rollout.h"
#include "rollout/cluster/job.h"
#include "tools/tools.h"

const fp_command fp_command_rollout_attach = {
    .name = "rollout attach",
    .usage = "FOLDER",
    .summary = "Follow a rollout on a cluster, and fetch its trajectories",
    .examples =
        (const fp_example[]){ { "forkpen rollout attach run", "After --detach or Ctrl-C" }, { 0 } },
    .tool = &fp_tool_rollout_attach,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "out",
    .reports = true,
    .run = fp_cli_follow_rollout,
    .show = fp_cli_print_rollout,
};

const fp_command fp_command_rollout_cancel = {
    .name = "rollout cancel",
    .usage = "FOLDER...",
    .summary = "End a rollout on a cluster, and keep what it finished",
    .examples =
        (const fp_example[]){ { "forkpen rollout cancel run", "Returns once no pod is left" },
                              { 0 } },
    .tool = &fp_tool_rollout_cancel,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "out",
    .run = fp_cli_call_for_each,
};

static int shard(fp_invocation *cli)
{
    g_autoptr(json_t) error = NULL;
    g_autoptr(json_t) result = fp_cli_call_tool(cli, cli->command->tool->name, cli->args, &error);
    if (!result)
        return json_object_get(error, "may_retry") ? FP_EXIT_FAILURE : FP_EXIT_FAILS_JOB;
    fp_cli_print(cli, "made %.0f", json_number_value(json_object_get(result, "made")));
    return 0;
}

const fp_command fp_command_rollout_shard = {
    .name = "rollout shard",
    .usage = "ORDERS",
    .summary = "What each pod of a rollout on a cluster runs",
    .details = "The exit status is 3 if another try would not help, which fails the Job.",
    .examples =
        (const fp_example[]){
            { "forkpen rollout shard /run/forkpen/rollout/orders", "As the Job has it" }, { 0 } },
    .tool = &fp_tool_rollout_shard,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "orders",
    .run = shard,
};
