/* The tools for a rollout that is on a cluster. `rollout` submits one. */
#include "rollout/cluster/follow.h"
#include "rollout/cluster/shard.h"
#include "tools/tools.h"

enum {
    LARGEST_ORDERS = 1 << 20 /* as for any Secret */
};

static const fp_arg folder_args[] = {
    { "out", FP_STRING, "The run's folder", .required = true },
    { 0 },
};

/* Returns the folder's path. */
static char *find_run(fp_call *call, fp_ticket *ticket, fp_error *err)
{
    g_autofree char *out = fp_caller_path(call->caller, fp_arg_string(call, "out"), err);
    return !out || fp_ticket_load(ticket, call->caller, out, err) < 0 ||
                   fp_call_require_started(call, err) < 0
               ? NULL
               : g_steal_pointer(&out);
}

static int attach(fp_call *call, fp_error *err)
{
    g_auto(fp_ticket) ticket = { 0 };
    g_autofree char *out = find_run(call, &ticket, err);
    g_autoptr(fp_run_folder) folder = out ? fp_run_folder_open(out, call->caller, err) : NULL;
    return folder ? fp_cluster_follow(&ticket, folder, false, call->result, err) : -1;
}

const fp_tool fp_tool_rollout_attach = {
    .name = "rollout_attach",
    .help = "Follow a rollout on a cluster to its end, and bring its trajectories into its folder.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = folder_args,
    .run = attach,
};

static int cancel(fp_call *call, fp_error *err)
{
    g_auto(fp_ticket) ticket = { 0 };
    g_autofree char *out = find_run(call, &ticket, err);
    return out ? fp_cluster_cancel(&ticket, out, call->result, err) : -1;
}

const fp_tool fp_tool_rollout_cancel = {
    .name = "rollout_cancel",
    .help = "Delete a rollout's Job and pods. Its folder keeps the attempts that were finished.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args = folder_args,
    .run = cancel,
};

static int shard(fp_call *call, fp_error *err)
{
    const char *index = g_environ_getenv(call->caller->environment, "JOB_COMPLETION_INDEX");
    gint64 number;
    if (!index || !g_ascii_string_to_signed(index, 10, 0, G_MAXINT, &number, NULL))
        return fp_fail(err, FP_UNSUPPORTED, "this is for the pods of `forkpen rollout --cluster`");
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "orders"), err);
    g_autoptr(GString) text = path ? fp_read_file(AT_FDCWD, path, LARGEST_ORDERS) : NULL;
    if (!text)
        return path ? fp_fail_errno(err, "read %s", path) : -1;
    g_autoptr(json_t) orders = json_loads(text->str, 0, NULL);
    if (!fp_orders_are_understood(orders))
        return fp_fail(err, FP_UNSUPPORTED,
                       "the pods' image is of another version of forkpen; see --pod-image");
    return fp_call_require_started(call, err) < 0 ? -1 : fp_shard_work(call, orders, number, err);
}

const fp_tool fp_tool_rollout_shard = {
    .name = "rollout_shard",
    .help = "In a pod of a rollout's Job: make that pod's share of the attempts.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){ { "orders", FP_STRING, "The file of the Job's Secret", .required = true },
                          { 0 } },
    .run = shard,
};
