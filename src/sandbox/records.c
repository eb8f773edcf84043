#include "sandbox/records.h"

#include <string.h>

#include "base/files.h"
#include "base/state.h"
#include "store/db.h"

#define COLUMNS "id, name, project, git_dir, options, created_us, command, exit_code"

static void bind_text(fp_query *query, int index, const char *text)
{
    sqlite3_bind_text(query, index, text, -1, SQLITE_TRANSIENT);
}

static void bind_bytes(fp_query *query, int index, const char *bytes)
{
    sqlite3_bind_blob(query, index, bytes, bytes ? (int)strlen(bytes) : 0, SQLITE_TRANSIENT);
}

static const char *column(fp_query *query, int index)
{
    return (const char *)sqlite3_column_text(query, index);
}

static int read_layers(fp_sandbox *sandbox, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT layer FROM sandbox_layers WHERE sandbox = ? ORDER BY position", err);
    if (!query)
        return -1;
    bind_text(query, 1, sandbox->id.text);
    int status;
    for (fp_id layer; (status = fp_query_step(query, err)) > 0;) {
        if (!fp_id_parse(column(query, 0), &layer))
            return fp_fail(err, FP_CORRUPT, "the record of %s is damaged", sandbox->name);
        g_array_append_val(sandbox->layers, layer);
    }
    return status;
}

static fp_sandbox *read_row(fp_query *query, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = g_new(fp_sandbox, 1);
    *sandbox = (fp_sandbox){
        .name = g_strdup(column(query, 1)),
        .project = { g_strdup(column(query, 2)), g_strdup(column(query, 3)) },
        .options = json_loads(column(query, 4), 0, NULL),
        .layers = g_array_new(FALSE, FALSE, sizeof(fp_id)),
        .created_us = sqlite3_column_int64(query, 5),
        .command = g_strdup(column(query, 6)),
        .exit_code = sqlite3_column_int(query, 7),
    };
    g_strlcpy(sandbox->id.text, column(query, 0), sizeof sandbox->id.text);
    return read_layers(sandbox, err) < 0 ? NULL : g_steal_pointer(&sandbox);
}

int fp_records_find(const char *name_or_id, fp_sandbox **found, fp_error *err)
{
    fp_id id;
    g_autoptr(fp_query) query = fp_query_new(
        fp_id_parse(name_or_id, &id) ? "SELECT " COLUMNS " FROM sandboxes WHERE id = ?"
                                     : "SELECT " COLUMNS " FROM sandboxes WHERE name = ?",
        err);
    if (!query)
        return -1;
    bind_text(query, 1, name_or_id);
    int status = fp_query_step(query, err);
    return status > 0 && found && !(*found = read_row(query, err)) ? -1 : status;
}

int fp_records_list(const char *project_path, size_t offset, size_t limit, GPtrArray *sandboxes,
                    fp_error *err)
{
#define PAGE " ORDER BY created_us DESC LIMIT ?1 OFFSET ?2"
    g_autoptr(fp_query) query =
        fp_query_new(project_path ? "SELECT " COLUMNS " FROM sandboxes WHERE project = ?3" PAGE
                                  : "SELECT " COLUMNS " FROM sandboxes" PAGE,
                     err);
    if (!query)
        return -1;
    sqlite3_bind_int64(query, 1, (int64_t)MIN(limit, INT64_MAX));
    sqlite3_bind_int64(query, 2, (int64_t)offset);
    if (project_path)
        bind_bytes(query, 3, project_path);
    int status;
    while ((status = fp_query_step(query, err)) > 0) {
        fp_sandbox *sandbox = read_row(query, err);
        if (!sandbox)
            return -1;
        g_ptr_array_add(sandboxes, sandbox);
    }
    return status;
}

int fp_records_names(GPtrArray *names, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT name FROM sandboxes", err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        g_ptr_array_add(names, g_strdup(column(query, 0)));
    return status;
}

static int run_with_text(const char *sql, const char *text, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    if (!query)
        return -1;
    bind_text(query, 1, text);
    return fp_query_step(query, err);
}

static int write_layer(const fp_sandbox *sandbox, guint position, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("INSERT INTO sandbox_layers (sandbox, position, layer) VALUES (?, ?, ?)", err);
    if (!query)
        return -1;
    bind_text(query, 1, sandbox->id.text);
    sqlite3_bind_int64(query, 2, position);
    bind_text(query, 3, g_array_index(sandbox->layers, fp_id, position).text);
    return fp_query_step(query, err);
}

static int write_rows(void *context, fp_error *err)
{
    const fp_sandbox *sandbox = context;
    g_autofree char *options = fp_json_text(sandbox->options, JSON_COMPACT);
    g_autoptr(fp_query) query =
        fp_query_new("INSERT INTO sandboxes (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
                     "ON CONFLICT (id) DO UPDATE SET command = ?7, exit_code = ?8",
                     err);
    if (!query)
        return -1;
    bind_text(query, 1, sandbox->id.text);
    bind_text(query, 2, sandbox->name);
    bind_bytes(query, 3, sandbox->project.path);
    bind_bytes(query, 4, sandbox->project.git_dir);
    bind_text(query, 5, options);
    sqlite3_bind_int64(query, 6, sandbox->created_us);
    bind_bytes(query, 7, sandbox->command);
    sqlite3_bind_int(query, 8, sandbox->exit_code);
    if (fp_query_step(query, err) < 0 ||
        run_with_text("DELETE FROM sandbox_layers WHERE sandbox = ?", sandbox->id.text, err) < 0)
        return -1;
    for (guint i = 0; i < sandbox->layers->len; i++)
        if (write_layer(sandbox, i, err) < 0)
            return -1;
    return 0;
}

int fp_records_save(const fp_sandbox *sandbox, fp_error *err)
{
    return fp_db_transaction(write_rows, (void *)sandbox, err);
}

int fp_records_delete(const fp_sandbox *sandbox, fp_error *err)
{
    return run_with_text("DELETE FROM sandboxes WHERE id = ?", sandbox->id.text, err);
}

bool fp_records_release_layer(const char *layer)
{
    fp_error ignored;
    return run_with_text("SELECT 1 FROM sandbox_layers WHERE layer = ? LIMIT 1", layer, &ignored) ==
               0 &&
           fp_remove_tree(fp_state.layers_fd, layer) == 0;
}
