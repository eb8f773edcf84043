#include "sandbox/records.h"

#include "database/db.h"
#include "history/history.h"
#include "quota/quota.h"

#define COLUMNS "id, name, settings, labels, state, failure, created_us, expires_us"

#define NAMED "tenant = substr(?1, 1, instr(?1, '/') - 1) AND name = substr(?1, instr(?1, '/') + 1)"

static const char *const state_names[] = {
    [FP_STARTING] = "starting",   [FP_READY] = "ready",     [FP_FAILED] = "failed",
    [FP_CANCELLED] = "cancelled", [FP_STOPPED] = "stopped", [FP_FIRST_RUN] = "running",
};

const char *fp_sandbox_state_name(fp_sandbox_state state)
{
    return state_names[state];
}

static fp_sandbox_state parse_state(const char *name)
{
    for (fp_sandbox_state state = 0; state < FP_FIRST_RUN; state++)
        if (g_str_equal(name, state_names[state]))
            return state;
    return FP_FAILED;
}

/*
 * Decoding takes longer than the rest of a look-up, and far longer with a large policy. The query's
 * hold on the database guards what is remembered.
 */
static fp_settings *read_settings(fp_query *query, int column)
{
    static struct {
        char *text;
        fp_settings *settings;
    } recent[16];
    static size_t next;
    const char *text = fp_query_text(query, column);
    for (size_t i = 0; i < G_N_ELEMENTS(recent); i++)
        if (g_strcmp0(recent[i].text, text) == 0)
            return fp_settings_ref(recent[i].settings);
    fp_settings *settings = fp_settings_decode(text);
    if (!settings)
        return NULL;
    next = (next + 1) % G_N_ELEMENTS(recent);
    g_free(recent[next].text);
    g_clear_pointer(&recent[next].settings, fp_settings_unref);
    recent[next].text = g_strdup(text);
    recent[next].settings = fp_settings_ref(settings);
    return settings;
}

static fp_sandbox *read_row(fp_query *query, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = g_new(fp_sandbox, 1);
    *sandbox = (fp_sandbox){ .name = g_strdup(fp_query_text(query, 1)),
                             .settings = read_settings(query, 2),
                             .labels = json_loads(fp_query_text(query, 3), 0, NULL),
                             .state = parse_state(fp_query_text(query, 4)),
                             .failure = g_strdup(fp_query_text(query, 5)),
                             .created_us = sqlite3_column_int64(query, 6),
                             .expires_us = sqlite3_column_int64(query, 7) };
    if (!fp_id_parse(fp_query_text(query, 0), &sandbox->id) || !sandbox->settings) {
        fp_error_set(err, FP_CORRUPT, "the record of %s is damaged", sandbox->name);
        return NULL;
    }
    return fp_sandbox_reload_layers(sandbox, err) < 0 ? NULL : g_steal_pointer(&sandbox);
}

int fp_sandbox_reload_layers(fp_sandbox *held, fp_error *err)
{
    GArray *layers = fp_history_layers(&held->id, err);
    if (!layers)
        return -1;
    g_clear_pointer(&held->layers, g_array_unref);
    held->layers = layers;
    return 0;
}

int fp_records_find(const char *name_or_id, fp_sandbox **found, fp_error *err)
{
    fp_id id;
    g_autoptr(fp_query) query = fp_query_new(fp_id_parse(name_or_id, &id)
                                                 ? "SELECT " COLUMNS " FROM sandboxes WHERE id = ?"
                                                 : "SELECT " COLUMNS " FROM sandboxes WHERE " NAMED,
                                             err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, name_or_id);
    int status = fp_query_step(query, err);
    return status > 0 && found && !(*found = read_row(query, err)) ? -1 : status;
}

int fp_records_find_settings(const char *name_or_id, fp_id *id, fp_settings **found, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(
        fp_id_parse(name_or_id, id) ? "SELECT id, settings FROM sandboxes WHERE id = ?"
                                    : "SELECT id, settings FROM sandboxes WHERE " NAMED,
        err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, name_or_id);
    int status = fp_query_step(query, err);
    if (status > 0 &&
        (!fp_id_parse(fp_query_text(query, 0), id) || !(*found = read_settings(query, 1))))
        return fp_fail(err, FP_CORRUPT, "the record of %s is damaged", name_or_id);
    return status;
}

static bool is_admitted(const fp_sandbox_filter *filter, fp_query *query)
{
    g_autoptr(fp_settings) settings = read_settings(query, 2);
    return settings && filter->admits(settings, filter->context);
}

int fp_records_list(const fp_sandbox_filter *filter, size_t offset, size_t limit,
                    GPtrArray *sandboxes, fp_error *err)
{
#define LISTING(condition)                                                        \
    "SELECT " COLUMNS " FROM sandboxes WHERE listed AND " condition               \
    "(?3 IS NULL OR NOT EXISTS (SELECT key, "                                     \
    "value FROM json_each(?3) EXCEPT SELECT key, value FROM json_each(labels))) " \
    "ORDER BY created_us DESC LIMIT ?1 OFFSET ?2"
    g_autofree char *labels =
        filter->labels ? fp_json_text((json_t *)filter->labels, JSON_COMPACT) : NULL;
    g_autoptr(fp_query) query =
        fp_query_new(filter->tenant         ? LISTING("tenant = ?5 AND ?4 IS NULL AND ")
                     : filter->project_path ? LISTING("project = ?4 AND ")
                                            : LISTING(""),
                     err);
    if (!query)
        return -1;
    size_t end = sandboxes->len + limit, unwanted = filter->admits ? offset : 0;
    sqlite3_bind_int64(query, 1, filter->admits ? -1 : (int64_t)MIN(limit, INT64_MAX));
    sqlite3_bind_int64(query, 2, (int64_t)(offset - unwanted));
    fp_query_bind_text(query, 3, labels);
    if (filter->project_path)
        fp_query_bind_bytes(query, 4, filter->project_path);
    if (filter->tenant)
        fp_query_bind_text(query, 5, filter->tenant);
    int status = 0;
    while (sandboxes->len != end && (status = fp_query_step(query, err)) > 0) {
        if (filter->admits && !is_admitted(filter, query))
            continue;
        if (unwanted > 0) {
            unwanted--;
            continue;
        }
        fp_sandbox *sandbox = read_row(query, err);
        if (!sandbox)
            return -1;
        g_ptr_array_add(sandboxes, sandbox);
    }
    return status;
}

static GStrv select_names(const char *sql)
{
    fp_error ignored;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(fp_query) query = fp_query_new(sql, &ignored);
    if (query && sqlite3_bind_parameter_count(query) > 0)
        sqlite3_bind_int64(query, 1, g_get_real_time());
    while (query && fp_query_step(query, &ignored) > 0)
        g_strv_builder_add(names, fp_query_text(query, 0));
    return g_strv_builder_end(names);
}

GStrv fp_records_names(void)
{
    return select_names("SELECT name FROM sandboxes WHERE listed AND tenant = ''");
}

GStrv fp_records_expired(void)
{
    return select_names("SELECT id FROM sandboxes WHERE expires_us <= ? AND NOT stops_at_expiry");
}

GStrv fp_records_due_to_stop(void)
{
    return select_names("SELECT id FROM sandboxes WHERE expires_us <= ? AND stops_at_expiry");
}

int fp_records_check_room(const fp_settings *settings, const json_t *labels, fp_error *err)
{
    if (!settings->owner.tenant)
        return 0;
    g_autofree char *text = fp_settings_encode(settings);
    size_t bytes = strlen(text) + (labels ? json_dumpb(labels, NULL, 0, JSON_COMPACT) : 0);
    return fp_quota_check_growth(settings->owner.tenant, (int64_t)bytes, err);
}

static int write_row(void *context, fp_error *err)
{
    const fp_sandbox *sandbox = context;
    g_autofree char *settings = fp_settings_encode(sandbox->settings);
    g_autofree char *labels = fp_json_text(sandbox->labels, JSON_COMPACT);
    g_autoptr(fp_query) query = fp_query_new(
        "INSERT INTO sandboxes (" COLUMNS ", project, listed, tenant) VALUES (?, ?, ?, ?, ?, ?, ?, "
        "nullif(?, 0), ?, ?, ifnull(?, '')) "
        "ON CONFLICT (id) DO UPDATE SET settings = ?3, state = ?5, failure = ?6",
        err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, sandbox->id.text);
    fp_query_bind_text(query, 2, sandbox->name);
    fp_query_bind_text(query, 3, settings);
    fp_query_bind_text(query, 4, labels);
    fp_query_bind_text(query, 5, state_names[sandbox->state]);
    fp_query_bind_bytes(query, 6, sandbox->failure);
    sqlite3_bind_int64(query, 7, sandbox->created_us);
    sqlite3_bind_int64(query, 8, sandbox->expires_us);
    fp_query_bind_bytes(query, 9, sandbox->settings->project.path);
    sqlite3_bind_int(query, 10, !sandbox->settings->on_trial);
    fp_query_bind_text(query, 11, sandbox->settings->owner.tenant);
    return fp_query_step(query, err);
}

int fp_records_save(const fp_sandbox *sandbox, fp_error *err)
{
    return fp_db_transaction(write_row, (void *)sandbox, err);
}

static int delete_row(void *id, fp_error *err)
{
    return fp_db_run("DELETE FROM sandboxes WHERE id = ?", id, err);
}

int fp_records_delete(const fp_sandbox *sandbox, fp_error *err)
{
    return fp_db_transaction(delete_row, (void *)sandbox->id.text, err);
}

int fp_records_release(const fp_id *id, const fp_sandbox *as, fp_error *err)
{
    g_autofree char *settings = fp_settings_encode(as->settings);
    g_autoptr(fp_query) query =
        fp_query_new("UPDATE sandboxes SET listed = 1, name = ?, settings = ?, "
                     "expires_us = nullif(?, 0) WHERE id = ?",
                     err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, as->name);
    fp_query_bind_text(query, 2, settings);
    sqlite3_bind_int64(query, 3, as->expires_us);
    fp_query_bind_text(query, 4, id->text);
    return fp_query_step(query, err);
}

int fp_records_fail_starts(fp_error *err)
{
    return fp_db_run("UPDATE sandboxes SET state = 'failed', failure = ? WHERE state = 'starting'",
                     "the server ended while it was starting", err);
}
