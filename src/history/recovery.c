#include "history/recovery.h"

#include "history/history.h"
#include "history/query.h"

#define ON_IT                                                                           \
    "WITH RECURSIVE above(id) AS (SELECT ?1 UNION SELECT layers.id FROM layers, above " \
    "WHERE layers.parent = above.id) "

static int give_up_layer(const fp_id *layer, fp_error *err)
{
    static const char *const statements[] = {
        "UPDATE layers SET shortcut = NULL WHERE shortcut = ?1",
        ON_IT "UPDATE steps SET lost = 1, head = NULL WHERE head IN above",
        ON_IT "INSERT OR IGNORE INTO released SELECT id FROM above",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        if (fp_execute(err, statements[i], "d", layer) < 0)
            return -1;
    return 0;
}

static int set_state(const fp_id *sandbox, const char *state, const char *why, fp_error *err)
{
    return fp_execute(err, "UPDATE sandboxes SET state = ?, failure = ? WHERE id = ?", "tbd", state,
                      why, sandbox);
}

/* The last step that is whole; -1 if not even what it began with is. */
static int find_whole(const fp_id *sandbox, int64_t *step, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT ifnull(max(number) FILTER (WHERE NOT lost), min(number) - 1) "
                       "FROM steps WHERE sandbox = ?",
                       "d", sandbox);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    *step = sqlite3_column_int64(query, 0);
    return 0;
}

static int go_back(const fp_id *sandbox, fp_error *err)
{
    int64_t whole, number;
    if (find_whole(sandbox, &whole, err) < 0)
        return -1;
    if (whole < 0)
        return set_state(sandbox, "failed", "the machine stopped before its files reached the disk",
                         err);
    g_autoptr(GArray) layers = fp_history_layers_after(sandbox, whole, err);
    g_autofree char *command = g_strdup_printf("(back to step %" G_GINT64_FORMAT ")", whole);
    g_autofree char *why = g_strdup_printf(
        "the machine stopped before its last steps reached the disk, so it is back at step "
        "%" G_GINT64_FORMAT,
        whole);
    fp_step step = { "recovery", command, .over = layers, .returns_to = &whole };
    if (!layers || fp_history_append(sandbox, &step, &number, err) < 0)
        return -1;
    return set_state(sandbox, "stopped", why, err);
}

static int give_up(void *context, fp_error *err)
{
    const GArray *torn = context;
    for (guint i = 0; i < torn->len; i++)
        if (give_up_layer(&g_array_index(torn, fp_id, i), err) < 0)
            return -1;
    g_autoptr(GArray) cut_short = fp_query_ids(
        fp_query_new("SELECT id FROM sandboxes WHERE state != 'failed' AND (SELECT lost FROM steps "
                     "WHERE sandbox = id ORDER BY number DESC LIMIT 1)",
                     err),
        err);
    for (guint i = 0; cut_short && i < cut_short->len; i++)
        if (go_back(&g_array_index(cut_short, fp_id, i), err) < 0)
            return -1;
    return cut_short ? 0 : -1;
}

int fp_history_recover(fp_error *err)
{
    g_autoptr(GArray) layers =
        fp_query_ids(fp_query_new("SELECT id FROM layers WHERE synced = 0", err), err);
    if (!layers)
        return -1;
    for (guint i = layers->len; i-- > 0;) {
        fp_error why;
        if (fp_layer_check(&g_array_index(layers, fp_id, i), &why) == 0 || why.code != FP_CORRUPT)
            g_array_remove_index_fast(layers, i);
    }
    return layers->len > 0 ? fp_db_transaction(give_up, layers, err) : 0;
}
