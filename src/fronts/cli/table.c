#include "base/text.h"
#include "base/units.h"
#include "fronts/cli/command.h"

enum {
    GUTTER = 2,
    NARROWEST_CUT = 16
};

struct fp_table {
    size_t columns;
    GPtrArray *cells; /* escaped, and so UTF-8 */
};

fp_table *fp_table_new(size_t columns)
{
    fp_table *table = g_new(fp_table, 1);
    *table = (fp_table){ columns, g_ptr_array_new_with_free_func(g_free) };
    return table;
}

void fp_table_free(fp_table *table)
{
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void fp_table_add(fp_table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(table->cells, fp_printable(text));
}

static size_t width_at(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_at(text);
    return width;
}

static void print_cut(FILE *out, const char *text, size_t room)
{
    if (width_of(text) <= room) {
        fprintf(out, "%s\n", text);
        return;
    }
    const char *end = text;
    for (size_t width = sizeof "..." - 1; (width += width_at(end)) <= room;)
        end = g_utf8_next_char(end);
    fprintf(out, "%.*s...\n", (int)(end - text), text);
}

/* `screen` is the width to fit, or 0. */
static void print_table(const fp_table *table, FILE *out, size_t screen)
{
    g_autofree size_t *widths = g_new0(size_t, table->columns);
    for (size_t i = 0; i < table->cells->len; i++) {
        size_t width = width_of(table->cells->pdata[i]) + GUTTER;
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
    }
    size_t used = 0, room = SIZE_MAX;
    for (size_t column = 0; column + 1 < table->columns; column++)
        used += widths[column];
    if (screen)
        room = MAX(screen, used + NARROWEST_CUT) - used;

    for (size_t i = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
        size_t column = i % table->columns;
        if (column + 1 == table->columns)
            print_cut(out, cell, room);
        else
            fprintf(out, "%s%*s", cell, (int)(widths[column] - width_of(cell)), "");
    }
}

void fp_table_print(const fp_table *table, const fp_invocation *cli)
{
    print_table(table, cli->session->out,
                cli->session->out_is_terminal ? cli->session->columns : 0);
}

void fp_table_print_whole(const fp_table *table, const fp_invocation *cli)
{
    print_table(table, cli->session->out, 0);
}

static bool names_a_size(const char *key)
{
    return g_str_has_suffix(key, "memory") || g_str_has_suffix(key, "disk") ||
           g_str_has_suffix(key, "size");
}

static void add_fields(fp_table *table, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        bool is_size = json_is_integer(value) && names_a_size(key);
        if (json_is_object(value)) {
            add_fields(table, value);
        } else if (!json_is_array(value) || json_array_size(value) > 0) {
            g_autofree char *text = fp_cli_describe(value);
            fp_table_add(table, "%s", key);
            fp_table_add(table, "%s",
                         is_size ? fp_format_size(json_integer_value(value)).text : text);
        }
    }
}

void fp_cli_print_fields(const fp_invocation *cli, json_t *object)
{
    g_autoptr(fp_table) table = fp_table_new(2);
    add_fields(table, object);
    fp_table_print_whole(table, cli);
}
