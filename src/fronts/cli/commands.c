#include "fronts/cli/commands.h"

/* clang-format off */
const fp_command *const fp_all_commands[] = {
    &fp_command_run,
    &fp_command_diff,
    &fp_command_apply,
    &fp_command_create,
    &fp_command_exec,
    &fp_command_jobs,
    &fp_command_logs,
    &fp_command_kill,
    &fp_command_cp,
    &fp_command_wait,
    &fp_command_cancel,
    &fp_command_stop,
    &fp_command_ls,
    &fp_command_info,
    &fp_command_rm,
    &fp_command_call,
    &fp_command_policy_check,
    &fp_command_ledger,
    &fp_command_ledger_export,
    &fp_command_ledger_verify,
    &fp_command_doctor,
    &fp_command_server_stop,
    &fp_command_help,
    &fp_command_version,
    NULL,
};
/* clang-format on */
