/* Every tool. Each is declared beside its code, in the file of its family. */
#pragma once

#include "core/tool.h"

/* clang-format off */
#define FP_TOOLS(X)           \
    X(run)                    \
    X(shell)                  \
    X(run_code)               \
    X(lua_eval)               \
    X(code_context_list)      \
    X(code_context_interrupt) \
    X(code_context_restart)   \
    X(code_context_remove)    \
    X(job_status)             \
    X(job_output)             \
    X(job_follow)             \
    X(job_input)              \
    X(job_kill)               \
    X(job_list)               \
    X(sandbox_create)         \
    X(sandbox_wait)           \
    X(sandbox_cancel)         \
    X(sandbox_stop)           \
    X(sandbox_resume)         \
    X(sandbox_set_ttl)        \
    X(sandbox_list)           \
    X(sandbox_info)           \
    X(sandbox_remove)         \
    X(sandbox_diff)           \
    X(sandbox_sync)           \
    X(sandbox_apply)          \
    X(sandbox_log)            \
    X(sandbox_show)           \
    X(sandbox_undo)           \
    X(sandbox_blame)          \
    X(sandbox_snapshot)       \
    X(sandbox_restore)        \
    X(sandbox_fork)           \
    X(snapshot_list)          \
    X(snapshot_remove)        \
    X(sandbox_export)         \
    X(sandbox_import)         \
    X(workspace_save)         \
    X(workspace_list)         \
    X(workspace_files)        \
    X(workspace_read)         \
    X(workspace_link)         \
    X(workspace_remove)       \
    X(read_file)              \
    X(write_file)             \
    X(edit_file)              \
    X(list_files)             \
    X(stat_file)              \
    X(watch_files)            \
    X(make_folder)            \
    X(move_file)              \
    X(remove_file)            \
    X(codebase_search)        \
    X(project_create)         \
    X(copy_in)                \
    X(copy_out)               \
    X(approval_list)          \
    X(approval_show)          \
    X(approval_approve)       \
    X(approval_deny)          \
    X(approval_rules)         \
    X(approval_revoke)        \
    X(resources)              \
    X(dashboard)              \
    X(token_create)           \
    X(token_list)             \
    X(token_revoke)           \
    X(tenant_add)             \
    X(tenant_set)             \
    X(tenant_list)            \
    X(tenant_usage)           \
    X(tenant_remove)          \
    X(http_request)           \
    X(port_request)           \
    X(network_allow)          \
    X(network_remove)         \
    X(network_list)           \
    X(image_pull)             \
    X(image_list)             \
    X(image_remove)           \
    X(image_build)            \
    X(secret_set)             \
    X(secret_list)            \
    X(secret_remove)          \
    X(provider_add)           \
    X(provider_test)          \
    X(provider_list)          \
    X(provider_default)       \
    X(provider_remove)        \
    X(provider_kinds)         \
    X(rollout) \
    X(rollout_list) \
    X(rollout_show) \
    X(rollout_export) \
    X(replay) \
    X(episode_start) \
    X(episode_grade) \
    X(event_position)         \
    X(manifest)               \
    X(skill_inspect)          \
    X(asset_upload)           \
    X(asset_edit)             \
    X(asset_read)             \
    X(asset_list)             \
    X(asset_publish)          \
    X(asset_delete)           \
    X(environment_configure)  \
    X(environment_list)       \
    X(environment_prune)      \
    X(skill_lock)             \
    X(skill_pack)             \
    X(tool_add)               \
    X(tool_list)              \
    X(tool_remove)            \
    X(web_search)             \
    X(search_set)             \
    X(policy_check)           \
    X(ledger_list)            \
    X(ledger_export)          \
    X(ledger_retention) X(ledger_verify)          \
    X(doctor)                 \
    X(server_stop)
/* clang-format on */

#define X(name) extern const fp_tool fp_tool_##name;
FP_TOOLS(X)
#undef X

extern const fp_tool *const fp_all_tools[];
