#include "net/secrets/mask.h"

#include <stdint.h>

typedef struct {
    char *text, *stand_in;
    size_t size;
    size_t found_at; /* in the piece under way */
} pattern;

struct fp_mask {
    GArray *patterns;
    size_t longest;
    GString *held;
};

static void clear_pattern(void *data)
{
    pattern *one = data;
    explicit_bzero(one->text, one->size);
    g_free(one->text);
    g_free(one->stand_in);
}

fp_mask *fp_mask_new(void)
{
    fp_mask mask = { g_array_new(FALSE, FALSE, sizeof(pattern)), .held = g_string_new(NULL) };
    g_array_set_clear_func(mask.patterns, clear_pattern);
    return g_memdup2(&mask, sizeof mask);
}

void fp_mask_free(fp_mask *mask)
{
    g_array_unref(mask->patterns);
    g_string_free(mask->held, TRUE);
    g_free(mask);
}

/* Takes over `text`. */
static void add_pattern(fp_mask *mask, char *text, const char *stand_in)
{
    pattern added = { text, g_strdup(stand_in), strlen(text) };
    for (guint i = 0; i < mask->patterns->len; i++) {
        if (g_str_equal(g_array_index(mask->patterns, pattern, i).text, text)) {
            clear_pattern(&added);
            return;
        }
    }
    g_array_append_val(mask->patterns, added);
    mask->longest = MAX(mask->longest, added.size);
}

/* The characters of base64 that the value alone decides, when `offset` bytes come before it. */
static char *inside_base64(const char *value, size_t offset)
{
    g_autofree char *shifted = g_strdup_printf("%*s%s", (int)offset, "", value);
    g_autofree char *encoded = g_base64_encode((guchar *)shifted, strlen(shifted));
    size_t first = (offset * 8 + 5) / 6, end = strlen(shifted) * 8 / 6;
    return g_strndup(encoded + first, end - first);
}

static char *with_backslashes(const char *value, const char *before)
{
    GString *escaped = g_string_new(NULL);
    for (; *value; value++)
        g_string_append_c(g_string_append(escaped, strchr(before, *value) ? "\\" : ""), *value);
    return g_string_free(escaped, FALSE);
}

void fp_mask_add(fp_mask *mask, const char *value, const char *stand_in)
{
    add_pattern(mask, g_strdup(value), stand_in);
    add_pattern(mask, g_uri_escape_string(value, NULL, FALSE), stand_in);
    add_pattern(mask, with_backslashes(value, "\"\\"), stand_in);
    add_pattern(mask, with_backslashes(value, "\"\\/"), stand_in);
    for (size_t offset = 0; offset < 3; offset++)
        add_pattern(mask, inside_base64(value, offset), stand_in);
}

/*
 * How much can go now. No pattern holds a control character, so a stream of lines is never delayed.
 * Holding back just what looks like a secret's start would let a sandbox guess it letter by letter.
 */
static size_t count_settled(const fp_mask *mask, const GString *text)
{
    size_t settled = text->len;
    while (settled > 0 && text->len - settled + 1 < mask->longest &&
           !g_ascii_iscntrl(text->str[settled - 1]))
        settled--;
    return settled;
}

/* The first match from `from` on, and of those the longest; or NULL. */
static const pattern *next_match(fp_mask *mask, const GString *text, size_t from)
{
    const pattern *best = NULL;
    for (guint i = 0; i < mask->patterns->len; i++) {
        pattern *one = &g_array_index(mask->patterns, pattern, i);
        if (from == 0 || one->found_at < from) {
            const char *at = memmem(text->str + from, text->len - from, one->text, one->size);
            one->found_at = at ? (size_t)(at - text->str) : SIZE_MAX;
        }
        if (!best || one->found_at < best->found_at ||
            (one->found_at == best->found_at && one->size > best->size))
            best = one;
    }
    return best;
}

void fp_mask_apply(fp_mask *mask, GString *piece, bool is_last)
{
    GString *text = g_string_append_len(mask->held, piece->str, (gssize)piece->len);
    size_t settled = is_last ? text->len : count_settled(mask, text), done = 0;
    g_string_truncate(piece, 0);
    for (const pattern *match; (match = next_match(mask, text, done)) && match->found_at < settled;
         done = match->found_at + match->size) {
        g_string_append_len(piece, text->str + done, (gssize)(match->found_at - done));
        g_string_append(piece, match->stand_in);
    }
    settled = MAX(settled, done);
    g_string_append_len(piece, text->str + done, (gssize)(settled - done));
    g_string_erase(text, 0, (gssize)settled);
}
