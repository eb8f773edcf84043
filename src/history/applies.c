#include "history/applies.h"

#include "history/history.h"
#include "history/query.h"

GArray *fp_applies_in_force(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(GArray) applies = g_array_new(FALSE, FALSE, sizeof(fp_past_apply));
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT number, time_us, head FROM steps WHERE sandbox = ? AND replaces_all "
                       "AND tool = 'sandbox_apply' AND NOT lost ORDER BY number",
                       "d", sandbox);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_past_apply apply = { sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                                fp_query_id(query, 2) };
        if (fp_receipt_exists(&apply.layer))
            g_array_append_val(applies, apply);
        else if (applies->len > 0)
            g_array_set_size(applies, applies->len - 1);
    }
    return status < 0 ? NULL : g_steal_pointer(&applies);
}

fp_receipt *fp_past_apply_open(const fp_id *sandbox, const fp_past_apply *apply, GArray **layers,
                               fp_error *err)
{
    g_autoptr(fp_receipt) receipt = fp_receipt_load(&apply->layer, err);
    if (!receipt || !(*layers = fp_history_layers_after(sandbox, receipt->step, err)))
        return NULL;
    fp_stack stack = { .layers = (const fp_id *)(*layers)->data, .layer_count = (*layers)->len };
    g_autoptr(fp_files) files = fp_files_open(&stack, err);
    if (!files)
        return NULL;
    fp_receipt_locate(receipt, files);
    return g_steal_pointer(&receipt);
}

int fp_applies_take_in(const fp_id *sandbox, int64_t step, fp_revision *revision, fp_error *err)
{
    g_autoptr(GArray) applies = fp_applies_in_force(sandbox, err);
    for (guint i = 0; applies && i < applies->len; i++) {
        const fp_past_apply *apply = &g_array_index(applies, fp_past_apply, i);
        if (apply->number <= step)
            continue;
        g_autoptr(GArray) layers = NULL;
        g_autoptr(fp_receipt) receipt = fp_past_apply_open(sandbox, apply, &layers, err);
        if (!receipt ||
            (receipt->step <= step && fp_receipt_rebase(receipt, revision, false, err) < 0))
            return -1;
    }
    return applies ? 0 : -1;
}
