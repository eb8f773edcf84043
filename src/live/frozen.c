#include "live/frozen.h"

#include "history/history.h"
#include "history/import.h"

int fp_frozen_import(const fp_settings *settings, bool (*is_cancelled)(void *context),
                     void *context, const fp_id *layer, fp_error *err)
{
    fp_pool_request view = fp_settings_pool_request(settings);
    fp_pool *pool = fp_pool_acquire(&view, err);
    if (!pool)
        return -1;
    fp_import_request request = {
        { settings->project.path, settings->project.git_dir },
        { fp_pool_watch(pool, FP_TREE_PROJECT), fp_pool_watch(pool, FP_TREE_GIT) },
        is_cancelled,
        context,
    };
    int status = fp_import(&request, layer, err);
    fp_pool_release(pool);
    return status;
}

int fp_frozen_begin(const fp_id *sandbox, const fp_id *layer, fp_error *err)
{
    return fp_history_begin(sandbox, &(fp_step){ "import", "(frozen)", .layer = layer }, err);
}
