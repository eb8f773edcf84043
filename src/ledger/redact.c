/*
 * To find echoes of any number of secrets in one pass, each line of a secret is cut into pieces of
 * at most LONGEST_PIECE bytes that cover it, and each position of a text is looked up among them.
 */
#include "ledger/redact.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "ledger/credentials.h"

enum {
    SHORTEST_PIECE = 4, /* anything shorter occurs everywhere by chance */
    LONGEST_PIECE = 16,
    FILTER_BITS = 14,
};

struct fp_redactor {
    GHashTable *pieces; /* of fingerprints; NULL until there is a secret */
    uint16_t *lengths;  /* by a piece's first bytes: a bit for each length that one has */
    uint64_t seeds[3];  /* random, so that a caller cannot make fingerprints collide */
};

fp_redactor *fp_redactor_new(void)
{
    return g_new0(fp_redactor, 1);
}

void fp_redactor_free(fp_redactor *redactor)
{
    g_clear_pointer(&redactor->pieces, g_hash_table_unref);
    g_free(redactor->lengths);
    g_free(redactor);
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static void *fingerprint(const fp_redactor *redactor, const char *piece, size_t length)
{
    uint64_t words[LONGEST_PIECE / sizeof(uint64_t)] = { 0 };
    memcpy(words, piece, length);
    const uint64_t *seeds = redactor->seeds;
    return (void *)mix(mix(words[0] ^ seeds[0], words[1] ^ seeds[1]), seeds[2] + length);
}

static uint16_t *lengths_at(const fp_redactor *redactor, const char *piece)
{
    uint32_t start;
    memcpy(&start, piece, SHORTEST_PIECE);
    return &redactor->lengths[start * 2654435761U >> (32 - FILTER_BITS)];
}

static void learn_line(fp_redactor *redactor, const char *start, const char *end)
{
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (start < end && g_ascii_isspace(end[-1]))
        end--;
    size_t length = MIN((size_t)(end - start), LONGEST_PIECE);
    if (length < SHORTEST_PIECE)
        return;
    if (!redactor->pieces) {
        redactor->pieces = g_hash_table_new(NULL, NULL);
        redactor->lengths = g_new0(uint16_t, 1 << FILTER_BITS);
        arc4random_buf(redactor->seeds, sizeof redactor->seeds);
    }
    for (size_t offset = 0; offset < (size_t)(end - start); offset += length) {
        const char *piece = start + MIN(offset, (size_t)(end - start) - length);
        *lengths_at(redactor, piece) |= 1U << (length - SHORTEST_PIECE);
        g_hash_table_add(redactor->pieces, fingerprint(redactor, piece, length));
    }
}

static void learn(fp_redactor *redactor, const char *start, const char *end)
{
    for (const char *newline; (newline = memchr(start, '\n', (size_t)(end - start)));
         start = newline + 1)
        learn_line(redactor, start, newline);
    learn_line(redactor, start, end);
}

static void learn_strings(fp_redactor *redactor, json_t *value)
{
    const char *key, *text = json_string_value(value);
    json_t *member;
    if (text)
        learn(redactor, text, text + json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        learn_strings(redactor, json_array_get(value, i));
    json_object_foreach (value, key, member)
        learn_strings(redactor, member);
}

typedef struct {
    fp_redactor *redactor;
    const char *text;
    size_t size;
    bool *hidden; /* for each byte; NULL while none is */
} marks;

static void hide(marks *marked, const char *start, size_t length)
{
    if (!marked->hidden)
        marked->hidden = g_new0(bool, marked->size);
    memset(marked->hidden + (start - marked->text), true, length);
}

static void hide_credential(void *context, const char *start, const char *end)
{
    marks *marked = context;
    hide(marked, start, (size_t)(end - start));
    learn(marked->redactor, start, end);
}

static void hide_echoes(marks *marked)
{
    const fp_redactor *redactor = marked->redactor;
    for (size_t at = 0; redactor->pieces && at + SHORTEST_PIECE <= marked->size; at++) {
        const char *piece = marked->text + at;
        unsigned lengths = *lengths_at(redactor, piece);
        for (size_t length = SHORTEST_PIECE; lengths && at + length <= marked->size;
             length++, lengths >>= 1)
            if (lengths & 1 &&
                g_hash_table_contains(redactor->pieces, fingerprint(redactor, piece, length)))
                hide(marked, piece, length);
    }
}

/* Frees the marks. NULL if there were none. */
static GString *without_marked(marks *marked)
{
    g_autofree bool *hidden = marked->hidden;
    GString *kept = hidden ? g_string_new(NULL) : NULL;
    for (size_t i = 0; hidden && i < marked->size; i++) {
        if (!hidden[i])
            g_string_append_c(kept, marked->text[i]);
        else if (i == 0 || !hidden[i - 1])
            g_string_append(kept, FP_REDACTED);
    }
    return kept;
}

static json_t *redact_string(fp_redactor *redactor, json_t *string, fp_word_place place)
{
    marks marked = { redactor, json_string_value(string), json_string_length(string) };
    fp_find_credentials(marked.text, marked.size, place, hide_credential, &marked);
    hide_echoes(&marked);
    g_autoptr(GString) kept = without_marked(&marked);
    return kept ? json_stringn_nocheck(kept->str, kept->len) : json_incref(string);
}

/* Keys are not searched for echoes: a secret that says "stdout" must not rename a field. */
static void set_member(fp_redactor *redactor, json_t *object, const char *key, json_t *value)
{
    marks marked = { redactor, key, strlen(key) };
    fp_find_credentials(key, marked.size, (fp_word_place){ 0 }, hide_credential, &marked);
    g_autoptr(GString) kept = without_marked(&marked);
    json_object_set_new_nocheck(object, kept ? kept->str : key, value);
}

json_t *fp_redact_whole(fp_redactor *redactor, json_t *secret)
{
    learn_strings(redactor, secret);
    if (!json_is_object(secret))
        return json_is_null(secret) ? secret : json_string(FP_REDACTED);
    json_t *copy = json_object(), *member;
    const char *key;
    json_object_foreach (secret, key, member)
        set_member(redactor, copy, key, json_string(FP_REDACTED));
    return copy;
}

static json_t *redact_array(fp_redactor *redactor, json_t *array)
{
    json_t *copy = json_array(), *member;
    fp_word_place place = { 0 };
    size_t index;
    json_array_foreach (array, index, member) {
        json_array_append_new(copy, json_is_string(member) ? redact_string(redactor, member, place)
                                                           : fp_redact(redactor, member));
        fp_word_place_pass(&place, json_string_value(member));
    }
    return copy;
}

static json_t *redact_object(fp_redactor *redactor, json_t *object)
{
    json_t *copy = json_object(), *member;
    const char *key;
    json_object_foreach (object, key, member) {
        bool is_secret = json_is_string(member) && fp_is_secret_name(key, strlen(key));
        set_member(redactor, copy, key,
                   is_secret ? fp_redact_whole(redactor, member) : fp_redact(redactor, member));
    }
    return copy;
}

json_t *fp_redact(fp_redactor *redactor, json_t *value)
{
    if (json_is_string(value))
        return redact_string(redactor, value, (fp_word_place){ 0 });
    if (json_is_array(value))
        return redact_array(redactor, value);
    return json_is_object(value) ? redact_object(redactor, value) : json_incref(value);
}

json_t *fp_redact_base64_members(fp_redactor *redactor, json_t *object)
{
    json_t *copy = json_copy(object), *member;
    const char *key;
    json_object_foreach (object, key, member) {
        if (json_is_object(member))
            json_object_set_new_nocheck(copy, key, fp_redact_base64_members(redactor, member));
        if (json_string_length(member) == 0)
            continue;
        gsize size;
        g_autofree guchar *bytes = g_base64_decode(json_string_value(member), &size);
        g_autoptr(json_t) plain = json_stringn_nocheck((const char *)bytes, size);
        g_autoptr(json_t) safe = fp_redact(redactor, plain);
        if (json_equal(safe, plain))
            continue;
        g_autofree char *encoded =
            g_base64_encode((const guchar *)json_string_value(safe), json_string_length(safe));
        json_object_set_new_nocheck(copy, key, json_string(encoded));
    }
    return copy;
}
