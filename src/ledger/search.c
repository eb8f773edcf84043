#include "ledger/search.h"

enum {
    WINDOW = 200,
    MOST_SEARCHED = 20000,
};

typedef struct {
    const fp_ledger_search *search;
    GArray *rows;
} window;

static void clear_copy(void *row)
{
    g_string_free(((fp_row *)row)->entry, TRUE);
}

static int keep_match(void *context, const fp_row *row, G_GNUC_UNUSED fp_error *err)
{
    window *found = context;
    if (found->search->matches(row, found->search->context)) {
        fp_row copy = { row->link, g_string_new_len(row->entry->str, (gssize)row->entry->len) };
        g_array_append_val(found->rows, copy);
    }
    return 0;
}

int fp_ledger_find(fp_ledger_search *search, fp_row_visitor *visit, void *context, fp_error *err)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(fp_row));
    g_array_set_clear_func(rows, clear_copy);
    size_t wanted = search->limit;
    for (int64_t end = MAX(search->last - MOST_SEARCHED, 0); search->last > end;) {
        int64_t first = MAX(search->last - WINDOW, end) + 1;
        g_array_set_size(rows, 0);
        if (fp_ledger_read(search->tenant, first, search->last, keep_match,
                           &(window){ search, rows }, err) < 0)
            return -1;
        for (guint i = rows->len; i-- > 0;) {
            const fp_row *row = &g_array_index(rows, fp_row, i);
            if (visit(context, row, err) < 0)
                return -1;
            search->last = row->link.seq - 1;
            if (--wanted == 0)
                return 0;
        }
        search->last = first - 1;
    }
    return 0;
}
