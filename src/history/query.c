#include "history/query.h"

static fp_query *prepare(fp_error *err, const char *sql, const char *types, va_list values)
{
    fp_query *query = fp_query_new(sql, err);
    for (int index = 1; query && *types; types++, index++) {
        if (*types == 'i') {
            sqlite3_bind_int64(query, index, va_arg(values, int64_t));
        } else if (*types == 'f') {
            sqlite3_bind_int(query, index, va_arg(values, int));
        } else if (*types == 'd') {
            const fp_id *id = va_arg(values, const fp_id *);
            fp_query_bind_text(query, index, id && *id->text ? id->text : NULL);
        } else {
            const char *text = va_arg(values, const char *);
            (*types == 't' ? fp_query_bind_text : fp_query_bind_bytes)(query, index, text);
        }
    }
    return query;
}

fp_query *fp_select_rows(fp_error *err, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    fp_query *query = prepare(err, sql, types, values);
    va_end(values);
    return query;
}

int fp_execute(fp_error *err, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    g_autoptr(fp_query) query = prepare(err, sql, types, values);
    va_end(values);
    return query ? fp_query_run(query, err) : -1;
}

fp_id fp_query_id(fp_query *query, int column)
{
    fp_id id = { "" };
    const char *text = fp_query_text(query, column);
    if (text)
        fp_id_parse(text, &id);
    return id;
}

GArray *fp_query_ids(fp_query *query, fp_error *err)
{
    g_autoptr(fp_query) rows = query;
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(fp_id));
    int status = -1;
    while (rows && (status = fp_query_step(rows, err)) > 0) {
        fp_id id = fp_query_id(rows, 0);
        g_array_append_val(ids, id);
    }
    return status < 0 ? NULL : g_steal_pointer(&ids);
}
