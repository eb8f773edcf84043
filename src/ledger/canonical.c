#include "ledger/canonical.h"

/* The EVP calls that replace these load providers at first use and look one up on each call. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

static decimal rounded(double value, int precision)
{
    char text[32], *at = text;
    snprintf(text, sizeof text, "%.*e", precision - 1, value);
    decimal number = { 0 };
    for (; *at != 'e'; at++)
        if (g_ascii_isdigit(*at))
            number.digits = number.digits * 10 + (uint64_t)(*at - '0');
    number.exponent = (int)strtol(at + 1, NULL, 10) - (precision - 1);
    return number;
}

static bool reads_back(decimal number, double value)
{
    char text[40];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", number.digits, number.exponent);
    return strtod(text, NULL) == value;
}

static decimal shortest(double value)
{
    /* A normal double keeps any DBL_DIG digits, so fewer would only drop zeros. */
    for (int precision = isnormal(value) ? DBL_DIG : 1;; precision++) {
        decimal number = rounded(value, precision);
        if (reads_back(number, value))
            return number;
        /* At a power of two, more of what lies above rounds to it than of what lies below. */
        number.digits++;
        if (reads_back(number, value))
            return number;
    }
}

/* As ECMAScript's Number::toString. */
static void append_number(GString *out, double value)
{
    static const char zeros[] = "000000000000000000000";
    char digits[24];
    if (fabs(value) <= 0x1p53 && value == trunc(value)) {
        g_string_append_len(out, digits, snprintf(digits, sizeof digits, "%lld", (long long)value));
        return;
    }
    decimal number = shortest(fabs(value));
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number.digits);
    int point = count + number.exponent;
    if (value < 0)
        g_string_append_c(out, '-');
    if (point > 21 || point <= -6)
        g_string_append_printf(out, "%c%s%se%+d", digits[0], count > 1 ? "." : "", digits + 1,
                               point - 1);
    else if (point >= count)
        g_string_append_printf(out, "%s%.*s", digits, point - count, zeros);
    else if (point > 0)
        g_string_append_printf(out, "%.*s.%s", point, digits, digits + point);
    else
        g_string_append_printf(out, "0.%.*s%s", -point, zeros, digits);
}

/* Takes one character off the text; a byte that begins none is U+FFFD, as in fp_json_valid. */
static gunichar take_character(const char **text, const char *end)
{
    if ((unsigned char)**text < 0x80)
        return (gunichar)(*(*text)++);
    gunichar character = g_utf8_get_char_validated(*text, end - *text);
    bool valid = g_unichar_validate(character);
    *text = valid ? g_utf8_next_char(*text) : *text + 1;
    return valid ? character : 0xFFFD;
}

static void append_escape(GString *out, unsigned unit)
{
    static const char hex[] = "0123456789abcdef";
    char escape[] = { '\\',          'u', hex[unit >> 12], hex[unit >> 8 & 15], hex[unit >> 4 & 15],
                      hex[unit & 15] };
    g_string_append_len(out, escape, sizeof escape);
}

static void append_string(GString *out, const char *text, size_t size)
{
    static const char short_escapes[] = { ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                          ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\' };
    g_string_append_c(out, '"');
    for (const char *end = text + size; text < end;) {
        const char *plain = text;
        while (text < end && (signed char)*text >= ' ' && *text != '"' && *text != '\\')
            text++;
        g_string_append_len(out, plain, text - plain);
        if (text == end)
            break;
        gunichar character = take_character(&text, end);
        if (character >= sizeof short_escapes)
            g_string_append_unichar(out, character);
        else if (short_escapes[character])
            g_string_append_len(out, ((char[]){ '\\', short_escapes[character] }), 2);
        else
            append_escape(out, character);
    }
    g_string_append_c(out, '"');
}

/* UTF-16 differs from UTF-8 in one place: U+E000..U+FFFF come after the surrogate pairs. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xEE || byte == 0xEF ? byte + 0x100 : byte;
}

static int compare_keys(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    for (; *a && *a == *b; a++)
        b++;
    return utf16_rank((unsigned char)*a) - utf16_rank((unsigned char)*b);
}

static void append_object(GString *out, json_t *object)
{
    g_autofree const char **keys = g_new(const char *, json_object_size(object) + 1);
    size_t count = 0;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        if (!g_utf8_validate(key, -1, NULL)) {
            /* Mending a key can move it, or make it equal to another. */
            g_autoptr(json_t) valid = fp_json_valid(object);
            append_object(out, valid);
            return;
        }
        keys[count++] = key;
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    g_string_append_c(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        append_string(out, keys[i], strlen(keys[i]));
        g_string_append_c(out, ':');
        fp_canonical_append(out, json_object_iter_value(json_object_key_to_iter(keys[i])));
    }
    g_string_append_c(out, '}');
}

static void append_array(GString *out, json_t *array)
{
    g_string_append_c(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        fp_canonical_append(out, json_array_get(array, i));
    }
    g_string_append_c(out, ']');
}

void fp_canonical_append(GString *out, json_t *value)
{
    if (json_is_object(value))
        append_object(out, value);
    else if (json_is_array(value))
        append_array(out, value);
    else if (json_is_string(value))
        append_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_number(value))
        append_number(out, json_number_value(value));
    else
        g_string_append(out, json_is_true(value)    ? "true"
                             : json_is_false(value) ? "false"
                                                    : "null");
}

GString *fp_canonical(json_t *value)
{
    GString *out = g_string_sized_new(1000);
    fp_canonical_append(out, value);
    return out;
}

void fp_append_inert_json(GString *out, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        if (g_ascii_isprint(*text) || *text == '\n') {
            g_string_append_c(out, *text++);
            continue;
        }
        gunichar character = take_character(&text, end);
        if (g_unichar_isprint(character) && !g_unichar_isspace(character)) {
            g_string_append_unichar(out, character);
        } else if (character > 0xFFFF) {
            append_escape(out, 0xD800 + ((character - 0x10000) >> 10));
            append_escape(out, 0xDC00 + (character & 0x3FF));
        } else {
            append_escape(out, character);
        }
    }
}

fp_digest fp_sha256(const void *data, size_t size)
{
    SHA256_CTX context;
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    SHA256_Init(&context);
    SHA256_Update(&context, data, size);
    SHA256_Final(bytes, &context);
    fp_digest digest = { 0 };
    for (size_t i = 0; i < 2 * sizeof bytes; i++)
        digest.text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return digest;
}
