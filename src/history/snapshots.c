#include "history/snapshots.h"

#include <string.h>

#include "base/text.h"
#include "history/flush.h"
#include "history/history.h"
#include "history/query.h"
#include "history/tree.h"

#define COLUMNS "name, sandbox, sandbox_name, step, time_us, automatic, project, settings, head"
#define IN_SCOPE                                                                         \
    "FROM snapshots WHERE ifnull(sandbox = ?1, 1) AND ifnull(sandbox_name = ?2, 1) AND " \
    "(?3 IS NULL OR project = ?3) AND (tenant IS ?4 OR (?4 IS NULL AND ?1 NOT NULL)) "
#define SCOPE(scope) (scope)->sandbox, (scope)->sandbox_name, (scope)->project, (scope)->tenant

#define AUTOMATIC_PREFIX "stop-"

enum {
    AUTOMATIC_KEPT = 3,
    MOST_OF_A_TENANT = 100000, /* they outlive its sandboxes, and so no quota counts them */
};

void fp_snapshot_free(fp_snapshot *snapshot)
{
    g_free(snapshot->name);
    g_free(snapshot->sandbox_name);
    g_free(snapshot->project);
    g_free(snapshot->settings);
    g_clear_pointer(&snapshot->layers, g_array_unref);
    g_free(snapshot);
}

static fp_snapshot *read_row(fp_query *query)
{
    fp_snapshot row = { .name = g_strdup(fp_query_text(query, 0)),
                        .sandbox = fp_query_id(query, 1),
                        .sandbox_name = g_strdup(fp_query_text(query, 2)),
                        .step = sqlite3_column_int64(query, 3),
                        .time_us = sqlite3_column_int64(query, 4),
                        .automatic = sqlite3_column_int(query, 5),
                        .project = g_strdup(fp_query_text(query, 6)),
                        .settings = g_strdup(fp_query_text(query, 7)) };
    return g_memdup2(&row, sizeof row);
}

static void refuse_unknown(const fp_snapshot_scope *scope, const char *name, fp_error *err)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(fp_query) query =
        fp_select_rows(err, "SELECT DISTINCT name " IN_SCOPE, "dtbt", SCOPE(scope));
    while (query && fp_query_step(query, err) > 0)
        g_strv_builder_add(builder, fp_query_text(query, 0));
    g_auto(GStrv) names = g_strv_builder_end(builder);
    const char *nearest = fp_nearest(name, (const char *const *)names);
    if (nearest)
        fp_error_set(err, FP_NOT_FOUND, "no snapshot is named '%.80s'; did you mean '%s'?", name,
                     nearest);
    else
        fp_error_set(err, FP_NOT_FOUND,
                     "no snapshot is named '%.80s'; `forkpen snapshots` lists them", name);
}

static int refuse_rivals(fp_query *rest, const fp_snapshot *first, fp_error *err)
{
    int status;
    while ((status = fp_query_step(rest, err)) > 0)
        if (!g_str_equal(fp_query_text(rest, 2), first->sandbox_name))
            return fp_fail(
                err, FP_CONFLICT, "several sandboxes have a snapshot '%s'; write %s@%s or %s@%s",
                first->name, first->sandbox_name, first->name, fp_query_text(rest, 2), first->name);
    return status;
}

fp_snapshot *fp_snapshot_find(const fp_snapshot_scope *scope, const char *name, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err, "SELECT " COLUMNS " " IN_SCOPE "AND name = ?5 ORDER BY rowid DESC",
                       "dtbtt", SCOPE(scope), name);
    int found = query ? fp_query_step(query, err) : -1;
    if (found == 0)
        refuse_unknown(scope, name, err);
    if (found <= 0)
        return NULL;
    g_autoptr(fp_snapshot) snapshot = read_row(query);
    fp_id head = fp_query_id(query, 8);
    if (refuse_rivals(query, snapshot, err) < 0 || !(snapshot->layers = fp_tree_chain(&head, err)))
        return NULL;
    return g_steal_pointer(&snapshot);
}

GPtrArray *fp_snapshot_list(const fp_snapshot_scope *scope, int64_t offset, int64_t limit,
                            fp_error *err)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)fp_snapshot_free);
    g_autoptr(fp_query) query =
        fp_select_rows(err, "SELECT " COLUMNS " " IN_SCOPE "ORDER BY rowid DESC LIMIT ?5 OFFSET ?6",
                       "dtbtii", SCOPE(scope), limit, offset);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        g_ptr_array_add(found, read_row(query));
    return status < 0 ? NULL : g_steal_pointer(&found);
}

static int check_name(const fp_id *sandbox, const char *name, fp_error *err)
{
    if (!g_ascii_isalpha(*name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a snapshot's name starts with a letter, and '%.80s' does not", name);
    if (g_str_has_prefix(name, AUTOMATIC_PREFIX) && g_ascii_isdigit(name[strlen(AUTOMATIC_PREFIX)]))
        return fp_fail(err, FP_INVALID_ARGS,
                       "names like '%s' are for the snapshots that stop takes; choose another",
                       name);
    int taken = fp_execute(err, "SELECT 1 FROM snapshots WHERE sandbox = ? AND name = ?", "dt",
                           sandbox, name);
    return taken <= 0 ? taken
                      : fp_fail(err, FP_ALREADY_EXISTS,
                                "the sandbox already has a snapshot '%s'; choose another name, or "
                                "remove it with `forkpen snapshots rm`",
                                name);
}

static int check_room(const fp_id *sandbox, fp_error *err)
{
    int full = fp_execute(err,
                          "SELECT 1 FROM snapshots WHERE tenant = (SELECT tenant FROM sandboxes "
                          "WHERE id = ?) LIMIT 1 OFFSET ? - 1",
                          "di", sandbox, (int64_t)MOST_OF_A_TENANT);
    return full <= 0 ? full
                     : fp_fail(err, FP_OVER_QUOTA,
                               "there are %d snapshots already; remove some with snapshot_remove",
                               MOST_OF_A_TENANT);
}

static int insert(void *context, fp_error *err)
{
    const fp_snapshot *new = context;
    fp_id head = fp_tree_head(new->layers);
    if (fp_execute(
            err,
            "INSERT INTO snapshots (" COLUMNS ", tenant) SELECT ?2, id, name, ?3, ?4, ?5, project, "
            "settings, ?6, nullif(tenant, '') FROM sandboxes WHERE id = ?1 ON CONFLICT DO NOTHING",
            "dtiifd", &new->sandbox, new->name, new->step, g_get_real_time(), new->automatic,
            &head) < 0)
        return -1;
    return fp_execute(err,
                      "DELETE FROM snapshots WHERE rowid IN (SELECT rowid FROM snapshots WHERE "
                      "sandbox = ? AND automatic ORDER BY step DESC LIMIT -1 OFFSET ?)",
                      "di", &new->sandbox, (int64_t)AUTOMATIC_KEPT);
}

fp_snapshot *fp_snapshot_take(const fp_id *sandbox, const GArray *layers, const char *name,
                              fp_error *err)
{
    int64_t step = fp_history_length(sandbox, err);
    if (step < 0 || (name && (check_name(sandbox, name, err) < 0 || check_room(sandbox, err) < 0)))
        return NULL;
    g_autofree char *chosen =
        name ? g_strdup(name) : g_strdup_printf(AUTOMATIC_PREFIX "%" G_GINT64_FORMAT, step);
    fp_snapshot new = { chosen, *sandbox, .step = step, .automatic = !name,
                        .layers = (GArray *)layers };
    if (fp_flush_state(layers, err) < 0 || fp_db_transaction(insert, &new, err) < 0 ||
        fp_db_sync(err) < 0)
        return NULL;
    return fp_snapshot_find(&(fp_snapshot_scope){ sandbox }, chosen, err);
}

int fp_snapshot_remove(const fp_snapshot *snapshot, fp_error *err)
{
    if (fp_execute(err, "DELETE FROM snapshots WHERE sandbox = ? AND name = ?", "dt",
                   &snapshot->sandbox, snapshot->name) < 0)
        return -1;
    fp_history_collect();
    return 0;
}
