#include "live/frozen.h"

#include "history/history.h"
#include "history/import.h"
#include "providers/admission.h"

/* A pool would start a spawner, which takes the namespaces that another provider does without. */
static int import_without_pool(const fp_settings *settings, fp_import_request request,
                               const fp_id *layer, fp_error *err)
{
    int status = 0;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT && status == 0; tree++) {
        bool is_git_dir = tree == FP_TREE_GIT;
        char *none[] = { NULL };
        fp_watch_request watch = { request.roots[tree], is_git_dir,
                                   .hide = is_git_dir ? none : settings->hide,
                                   .show = is_git_dir ? none : settings->show };
        if (watch.root && !(request.watches[tree] = fp_watch_open(&watch, err)))
            status = -1;
    }
    if (status == 0)
        status = fp_import(&request, layer, err);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        g_clear_pointer(&request.watches[tree], fp_watch_unref);
    return status;
}

int fp_frozen_import(const fp_settings *settings, bool (*is_cancelled)(void *context),
                     void *context, const fp_id *layer, fp_error *err)
{
    fp_import_request request = { { settings->project.path, settings->project.git_dir },
                                  .is_cancelled = is_cancelled,
                                  .context = context };
    if (!fp_is_native(settings))
        return import_without_pool(settings, request, layer, err);
    fp_pool_request view = fp_settings_pool_request(settings);
    fp_pool *pool = fp_pool_acquire(&view, err);
    if (!pool)
        return -1;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        request.watches[tree] = fp_pool_watch(pool, tree);
    int status = fp_import(&request, layer, err);
    fp_pool_release(pool);
    return status;
}

int fp_frozen_begin(const fp_id *sandbox, const fp_id *layer, fp_error *err)
{
    return fp_history_begin(sandbox, &(fp_step){ "import", "(frozen)", .layer = layer }, err);
}
