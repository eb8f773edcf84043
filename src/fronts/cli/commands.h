/* Every command. To add one, declare it here and list it in commands.c. */
#pragma once

#include "fronts/cli/command.h"

extern const fp_command fp_command_agent;
extern const fp_command fp_command_apply;
extern const fp_command fp_command_approvals;
extern const fp_command fp_command_approvals_revoke;
extern const fp_command fp_command_approvals_rules;
extern const fp_command fp_command_approve;
extern const fp_command fp_command_blame;
extern const fp_command fp_command_call;
extern const fp_command fp_command_cancel;
extern const fp_command fp_command_completion;
extern const fp_command fp_command_cp;
extern const fp_command fp_command_create;
extern const fp_command fp_command_dashboard;
extern const fp_command fp_command_deny;
extern const fp_command fp_command_diff;
extern const fp_command fp_command_doctor;
extern const fp_command fp_command_exec;
extern const fp_command fp_command_export;
extern const fp_command fp_command_import;
extern const fp_command fp_command_workspace_ls;
extern const fp_command fp_command_workspace_files;
extern const fp_command fp_command_workspace_cat;
extern const fp_command fp_command_workspace_link;
extern const fp_command fp_command_workspace_save;
extern const fp_command fp_command_workspace_rm;
extern const fp_command fp_command_fork;
extern const fp_command fp_command_help;
extern const fp_command fp_command_image_build;
extern const fp_command fp_command_image_ls;
extern const fp_command fp_command_image_pull;
extern const fp_command fp_command_image_rm;
extern const fp_command fp_command_info;
extern const fp_command fp_command_jobs;
extern const fp_command fp_command_kill;
extern const fp_command fp_command_ledger;
extern const fp_command fp_command_ledger_export;
extern const fp_command fp_command_ledger_retention;
extern const fp_command fp_command_ledger_verify;
extern const fp_command fp_command_log;
extern const fp_command fp_command_logs;
extern const fp_command fp_command_ls;
extern const fp_command fp_command_net_allow;
extern const fp_command fp_command_net_ls;
extern const fp_command fp_command_net_remove;
extern const fp_command fp_command_mcp;
extern const fp_command fp_command_policy_check;
extern const fp_command fp_command_provider_add;
extern const fp_command fp_command_provider_test;
extern const fp_command fp_command_provider_ls;
extern const fp_command fp_command_provider_default;
extern const fp_command fp_command_provider_rm;
extern const fp_command fp_command_provider_kinds;
extern const fp_command fp_command_restore;
extern const fp_command fp_command_rm;
extern const fp_command fp_command_replay;
extern const fp_command fp_command_rollout;
extern const fp_command fp_command_rollout_attach;
extern const fp_command fp_command_rollout_cancel;
extern const fp_command fp_command_rollout_export;
extern const fp_command fp_command_rollout_shard;
extern const fp_command fp_command_rollout_show;
extern const fp_command fp_command_run;
extern const fp_command fp_command_serve;
extern const fp_command fp_command_search_set;
extern const fp_command fp_command_secret_ls;
extern const fp_command fp_command_secret_rm;
extern const fp_command fp_command_secret_set;
extern const fp_command fp_command_server_stop;
extern const fp_command fp_command_show;
extern const fp_command fp_command_skill_inspect;
extern const fp_command fp_command_skill_lock;
extern const fp_command fp_command_skill_pack;
extern const fp_command fp_command_skill_import;
extern const fp_command fp_command_asset_upload;
extern const fp_command fp_command_asset_publish;
extern const fp_command fp_command_asset_ls;
extern const fp_command fp_command_asset_rm;
extern const fp_command fp_command_env_set;
extern const fp_command fp_command_env_ls;
extern const fp_command fp_command_env_prune;
extern const fp_command fp_command_snapshot;
extern const fp_command fp_command_snapshots;
extern const fp_command fp_command_snapshots_rm;
extern const fp_command fp_command_shell;
extern const fp_command fp_command_stop;
extern const fp_command fp_command_sync;
extern const fp_command fp_command_task_run;
extern const fp_command fp_command_task_answer;
extern const fp_command fp_command_task_wait;
extern const fp_command fp_command_task_show;
extern const fp_command fp_command_task_events;
extern const fp_command fp_command_task_ls;
extern const fp_command fp_command_task_cancel;
extern const fp_command fp_command_task_rm;
extern const fp_command fp_command_undo;
extern const fp_command fp_command_tool_add;
extern const fp_command fp_command_tool_ls;
extern const fp_command fp_command_tool_rm;
extern const fp_command fp_command_top;
extern const fp_command fp_command_token_create;
extern const fp_command fp_command_token_ls;
extern const fp_command fp_command_token_revoke;
extern const fp_command fp_command_tenant_add;
extern const fp_command fp_command_tenant_set;
extern const fp_command fp_command_tenant_ls;
extern const fp_command fp_command_tenant_usage;
extern const fp_command fp_command_tenant_rm;
extern const fp_command fp_command_version;
extern const fp_command fp_command_wait;

/* In the order of `forkpen --help`, with each family together; ends with NULL. */
extern const fp_command *const fp_all_commands[];

/* The headings of `forkpen --help`. Each covers the commands from its first to the next one's. */
typedef struct {
    const char *heading;
    const fp_command *first;
} fp_command_group;
extern const fp_command_group fp_command_groups[];

/* The words that begin commands' names, and are not commands themselves. */
typedef struct {
    const char *name, *summary;
} fp_command_family;
extern const fp_command_family fp_command_families[];
