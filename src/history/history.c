#include "history/history.h"

#include "base/files.h"
#include "base/state.h"
#include "history/flush.h"
#include "store/db.h"

#define LATEST "FROM steps WHERE sandbox = ?1 ORDER BY number DESC LIMIT 1"

typedef struct {
    const fp_id *sandbox;
    const fp_step *step;
    int64_t number;
} appending;

static int add_layer(const appending *entry, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        "INSERT INTO layers (id, parent) VALUES (?2, iif(?3, NULL, (SELECT head " LATEST ")))",
        err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, entry->sandbox->text);
    fp_query_bind_text(query, 2, entry->step->layer->text);
    sqlite3_bind_int(query, 3, entry->step->replaces_all);
    return fp_query_step(query, err);
}

static int add_step(void *context, fp_error *err)
{
    appending *entry = context;
    const fp_step *step = entry->step;
    if (step->layer && add_layer(entry, err) < 0)
        return -1;
    g_autoptr(fp_query) query = fp_query_new(
        "INSERT INTO steps VALUES (?1, 1 + ifnull((SELECT number " LATEST "), 0), ?2, ?3, ?4, ?5, "
        "?6, iif(?8, ?7, ifnull(?7, (SELECT head " LATEST ")))) RETURNING number",
        err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, entry->sandbox->text);
    sqlite3_bind_int64(query, 2, g_get_real_time());
    fp_query_bind_text(query, 3, step->tool);
    fp_query_bind_bytes(query, 4, step->command);
    sqlite3_bind_int(query, 5, step->exit_code);
    sqlite3_bind_int(query, 6, step->overlapped);
    fp_query_bind_text(query, 7, step->layer ? step->layer->text : NULL);
    sqlite3_bind_int(query, 8, step->replaces_all);
    if (fp_query_step(query, err) < 0)
        return -1;
    entry->number = sqlite3_column_int64(query, 0);
    return fp_query_step(query, err);
}

int fp_history_append(const fp_id *sandbox, const fp_step *step, int64_t *number, fp_error *err)
{
    appending entry = { sandbox, step };
    if (fp_db_transaction(add_step, &entry, err) < 0)
        return -1;
    if (step->layer)
        fp_flush_add(step->layer);
    *number = entry.number;
    return 0;
}

GArray *fp_history_layers(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(fp_id));
    g_autoptr(fp_query) query = fp_query_new(
        "WITH RECURSIVE chain(id) AS (SELECT (SELECT head " LATEST ") UNION ALL "
        "SELECT parent FROM layers JOIN chain USING (id)) SELECT id FROM chain WHERE id NOT NULL",
        err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, sandbox->text);
    int status;
    for (fp_id layer; (status = fp_query_step(query, err)) > 0;)
        if (fp_id_parse(fp_query_text(query, 0), &layer))
            g_array_prepend_val(layers, layer);
    return status < 0 ? NULL : g_steal_pointer(&layers);
}

int fp_history_describe(const fp_id *sandbox, json_t *object, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT number, command, exit_code " LATEST, err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, sandbox->text);
    int found = fp_query_step(query, err);
    json_object_set_new(object, "steps", json_integer(sqlite3_column_int64(query, 0)));
    json_object_set_new(object, "command", fp_json_bytes(fp_query_text(query, 1)));
    json_object_set_new(object, "exit_code",
                        found > 0 ? json_integer(sqlite3_column_int(query, 2)) : json_null());
    return found < 0 ? -1 : 0;
}

static size_t forget_unused(GPtrArray *forgotten)
{
    fp_error ignored;
    size_t before = forgotten->len;
    g_autoptr(fp_query) query =
        fp_query_new("DELETE FROM layers WHERE id NOT IN (SELECT head FROM steps WHERE head NOT "
                     "NULL) AND id NOT IN (SELECT parent FROM layers WHERE parent NOT NULL) "
                     "RETURNING id",
                     &ignored);
    while (query && fp_query_step(query, &ignored) > 0)
        g_ptr_array_add(forgotten, g_strdup(fp_query_text(query, 0)));
    return forgotten->len - before;
}

void fp_history_collect(void)
{
    fp_error ignored;
    g_autoptr(GPtrArray) forgotten = g_ptr_array_new_with_free_func(g_free);
    while (forget_unused(forgotten) > 0)
        ;
    /* A folder may go only once a power cut cannot bring back the row that names it. */
    if (forgotten->len == 0 || fp_db_sync(&ignored) < 0)
        return;
    for (guint i = 0; i < forgotten->len; i++)
        fp_remove_tree(fp_state.layers_fd, forgotten->pdata[i]);
}

void fp_history_sweep(void)
{
    fp_error ignored;
    fp_history_collect();
    g_autoptr(DIR) layers = fp_open_listing(fp_state.layers_fd, "");
    fp_id id;
    for (const struct dirent *entry; layers && (entry = fp_next_entry(layers));) {
        if (!fp_id_parse(entry->d_name, &id))
            continue;
        if (fp_db_run("SELECT 1 FROM layers WHERE id = ?", id.text, &ignored) == 0)
            fp_remove_tree(fp_state.layers_fd, id.text);
        else
            fp_flush_add(&id); /* a server that was killed may have left it unsynced */
    }
}
