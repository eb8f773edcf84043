#include "sandbox/run.h"

#include "base/fd.h"
#include "base/later.h"
#include "sandbox/running.h"

/* What one command borrows from its pool. */
typedef struct {
    fp_pool *pool;
    fp_watch_period *periods[FP_TREE_COUNT];
    fp_instance *instance;
    int git_index;
} lease;

void fp_run_result_clear(fp_run_result *result)
{
    g_free(result->kept_as);
    fp_outcome_clear(&result->outcome);
    g_clear_pointer(&result->changed, g_array_unref);
}

static int open_lease(lease *held, const fp_run_request *request, bool *pooled, fp_error *err)
{
    fp_pool_request view = fp_settings_pool_request(request->settings, request->caller_environment);
    if (!(held->pool = fp_pool_acquire(&view, err)))
        return -1;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        fp_watch *watch = fp_pool_watch(held->pool, tree);
        if (watch && !(held->periods[tree] = fp_watch_begin(watch, err)))
            return -1;
    }
    held->instance = fp_pool_take(held->pool, &request->settings->limits, pooled, err);
    return held->instance ? 0 : -1;
}

static void close_lease(void *context)
{
    g_autofree lease *held = context;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_clear_pointer(&held->periods[tree], fp_watch_end);
    fp_close(&held->git_index);
    if (held->instance)
        fp_pool_replace(held->pool, held->instance);
    g_clear_pointer(&held->pool, fp_pool_release);
}

static bool host_touched(void *period, const char *path)
{
    return period && fp_watch_touched(period, path);
}

static bool host_hid(void *period, const char *path)
{
    return period && fp_watch_hidden(period, path);
}

static void catch_up(void *period)
{
    if (period)
        fp_watch_catch_up(period);
}

static int seal(const lease *held, const fp_sandbox *sandbox, GArray **changed, fp_error *err)
{
    fp_host_knowledge host[FP_TREE_COUNT];
    /* Init says that every process has ended. Before the layer is read, make sure. */
    fp_instance_end(held->instance);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        host[tree] = (fp_host_knowledge){ host_touched, host_hid, held->periods[tree], catch_up,
                                          held->git_index };
        catch_up(held->periods[tree]);
    }
    fp_stack below = fp_sandbox_stack(sandbox);
    return fp_layer_seal(&held->instance->workspace.layer, &below, host, changed, err);
}

static int record(const lease *held, fp_sandbox *sandbox, fp_keep keep, fp_run_result *result,
                  fp_error *err)
{
    fp_workspace *workspace = &held->instance->workspace;
    if (!result->outcome.wrote_trees && keep != FP_KEEP_ALWAYS)
        return 0;
    int changed = seal(held, sandbox, &result->changed, err);
    if (changed < 0)
        return fp_fail_prefix(err, "the command exited with %d, but its changes were not kept",
                              result->outcome.exit_code);
    if (keep == FP_KEEP_NEVER || (keep == FP_KEEP_IF_CHANGED && !changed))
        return 0;
    if (fp_running_save(sandbox, &workspace->layer, result->outcome.exit_code, err) < 0)
        return -1;
    fp_workspace_keep(workspace);
    result->kept_as = g_strdup(sandbox->name);
    return 0;
}

int fp_sandbox_run(const fp_run_request *request, fp_run_result *result, fp_error *err)
{
    int cancel;
    g_autoptr(fp_sandbox) sandbox =
        fp_running_begin(request->name, &request->settings->project, request->options,
                         request->shown_argv, &cancel, err);
    if (!sandbox)
        return -1;
    result->id = sandbox->id;
    fp_stack stack = fp_sandbox_stack(sandbox);
    lease *held = g_new(lease, 1);
    *held = (lease){ .git_index = fp_stack_open_index(&stack) };
    fp_later(close_lease, held);
    if (open_lease(held, request, &result->pooled, err) < 0 ||
        fp_command_execute(held->instance, &request->command, cancel, &result->outcome, err) < 0)
        return -1;
    /* A caller who only wants the exit status need not wait for a list of what is thrown away. */
    if (request->keep == FP_KEEP_NEVER && request->command.attachment)
        return 0;
    return record(held, sandbox, request->keep, result, err);
}
