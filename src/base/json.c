#include "base/json.h"

#include <float.h>
#include <stdbool.h>
#include <string.h>

enum {
    BYTES_PER_VALUE = 64, /* about what jansson needs for the smallest */
    HEAVIEST = 64 << 20,
};

json_t *fp_json_bytes(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

json_t *fp_json_strings(char *const *strings)
{
    json_t *array = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(array, fp_json_bytes(*strings));
    return array;
}

GStrv fp_json_strv(const json_t *array)
{
    GStrv strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings[i] = g_strdup(json_string_value(json_array_get(array, i)));
    return strings;
}

json_t *fp_json_set(const json_t *array)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(array); i++)
        json_object_set_new_nocheck(set, json_string_value(json_array_get(array, i)), json_true());
    return set;
}

size_t fp_json_weigh(const char *text, size_t size)
{
    size_t weight = size;
    bool in_string = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            in_string = !in_string;
        else if (!in_string && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
            weight += text[i] == ',' ? BYTES_PER_VALUE : 4 * BYTES_PER_VALUE;
    }
    return weight;
}

int fp_json_check_weight(const char *text, size_t size, fp_error *err)
{
    return fp_json_weigh(text, size) <= HEAVIEST
               ? 0
               : fp_fail(err, FP_TOO_LARGE,
                         "the JSON has so many values that it would take over %dMiB; pass them in "
                         "a file",
                         HEAVIEST >> 20);
}

/* Not g_utf8_make_valid, which also replaces NUL. */
static json_t *valid_string(const char *bytes, size_t size)
{
    g_autoptr(GString) text = g_string_sized_new(size);
    for (const char *end = bytes + size, *stop; bytes < end; bytes = stop + 1) {
        gboolean valid = g_utf8_validate_len(bytes, (size_t)(end - bytes), &stop);
        g_string_append_len(text, bytes, stop - bytes);
        if (valid)
            break;
        g_string_append_unichar(text, *stop ? 0xFFFD : 0);
    }
    return json_stringn_nocheck(text->str, text->len);
}

json_t *fp_json_valid(json_t *value)
{
    json_t *member;
    if (json_is_string(value))
        return valid_string(json_string_value(value), json_string_length(value));
    if (json_is_array(value)) {
        json_t *array = json_array();
        size_t index;
        json_array_foreach (value, index, member)
            json_array_append_new(array, fp_json_valid(member));
        return array;
    }
    if (json_is_object(value)) {
        json_t *object = json_object();
        const char *key;
        json_object_foreach (value, key, member) {
            g_autofree char *valid_key = g_utf8_make_valid(key, -1);
            json_object_set_new_nocheck(object, valid_key, fp_json_valid(member));
        }
        return object;
    }
    return json_incref(value);
}

/* The fewest significant digits, from 15 on, with which it reads back the same. */
static int digits_for(double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL) == number)
        return 15;
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.16g", number), NULL) == number ? 16
                                                                                               : 17;
}

typedef struct {
    bool may_be_invalid, has_long_real;
} survey;

static void look_over(json_t *value, survey *found)
{
    const char *key;
    json_t *member;
    if (json_is_string(value))
        found->may_be_invalid |=
            !g_utf8_validate_len(json_string_value(value), json_string_length(value), NULL);
    else if (json_is_real(value))
        found->has_long_real |= digits_for(json_real_value(value)) > DBL_DIG;
    for (size_t i = 0; i < json_array_size(value); i++)
        look_over(json_array_get(value, i), found);
    json_object_foreach (value, key, member) {
        found->may_be_invalid |= !g_utf8_validate(key, -1, NULL);
        look_over(member, found);
    }
}

static size_t quoted_length(const char *text)
{
    size_t length = 1;
    while (text[length] != '"')
        length += text[length] == '\\' ? 2 : 1;
    return length + 1;
}

/* jansson has one precision for a whole text, and at 17 digits 0.1 is 0.10000000000000001. */
static char *with_short_reals(const char *text)
{
    GString *out = g_string_new(NULL);
    for (size_t length; *text; text += length) {
        bool is_number = g_ascii_isdigit(*text);
        length = is_number      ? strspn(text, "0123456789.e+-")
                 : *text == '"' ? quoted_length(text)
                                : 1;
        if (!is_number || strspn(text, "0123456789") == length) {
            g_string_append_len(out, text, (gssize)length);
            continue;
        }
        g_autoptr(json_t) real = json_real(g_ascii_strtod(text, NULL));
        g_autofree char *shortest = json_dumps(
            real, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits_for(json_real_value(real))));
        g_string_append(out, shortest);
    }
    return g_string_free(out, FALSE);
}

char *fp_json_text(json_t *value, size_t flags)
{
    survey found = { 0 };
    look_over(value, &found);
    g_autoptr(json_t) valid = found.may_be_invalid ? fp_json_valid(value) : json_incref(value);
    if (!found.has_long_real)
        return json_dumps(valid, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
    g_autofree char *text = json_dumps(valid, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(17));
    return text ? with_short_reals(text) : NULL;
}

json_t *fp_json_time(gint64 time_us)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_us / G_USEC_PER_SEC);
    g_autofree char *text = g_date_time_format_iso8601(time);
    return time_us ? json_string(text) : NULL;
}
