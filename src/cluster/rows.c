#include "cluster/rows.h"

#include "database/db.h"

static void bind_value(fp_query *query, int index, const json_t *value)
{
    size_t size;
    const char *encoded = json_string_value(json_object_get(value, "base64"));
    guchar *bytes = encoded ? g_base64_decode(encoded, &size) : NULL;
    if (bytes)
        sqlite3_bind_blob(query, index, bytes, (int)size, g_free);
    else if (json_is_integer(value))
        sqlite3_bind_int64(query, index, json_integer_value(value));
    else if (json_is_real(value))
        sqlite3_bind_double(query, index, json_real_value(value));
    else
        fp_query_bind_text(query, index, json_string_value(value));
}

static json_t *column_value(fp_query *query, int column)
{
    switch (sqlite3_column_type(query, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(query, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(query, column));
    case SQLITE_BLOB: {
        const guchar *bytes = sqlite3_column_blob(query, column);
        g_autofree char *text = g_base64_encode(bytes, (size_t)sqlite3_column_bytes(query, column));
        return json_pack("{ss}", "base64", text);
    }
    default:
        return fp_json_bytes(fp_query_text(query, column));
    }
}

int fp_rows_each(const char *sql, const json_t *values,
                 int (*take)(void *context, json_t *row, fp_error *err), void *context,
                 fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    for (int i = 1; query && i <= sqlite3_bind_parameter_count(query); i++)
        bind_value(query, i, json_object_get(values, sqlite3_bind_parameter_name(query, i) + 1));
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        g_autoptr(json_t) row = json_object();
        for (int i = 0; i < sqlite3_column_count(query); i++)
            json_object_set_new(row, sqlite3_column_name(query, i), column_value(query, i));
        if (take(context, row, err) < 0)
            return -1;
    }
    return status;
}

static int append(void *rows, json_t *row, G_GNUC_UNUSED fp_error *err)
{
    return json_array_append(rows, row);
}

json_t *fp_rows(const char *sql, const json_t *values, fp_error *err)
{
    g_autoptr(json_t) rows = json_array();
    return fp_rows_each(sql, values, append, rows, err) < 0 ? NULL : g_steal_pointer(&rows);
}

int fp_rows_change(const char *sql, const json_t *values, fp_error *err)
{
    g_autoptr(json_t) rows = fp_rows(sql, values, err);
    return rows ? 0 : -1;
}
