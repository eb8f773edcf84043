#include <stdlib.h>

#include "runner.h"

static const char *unread, *end;

void fuzz_set_input(const void *data, size_t size)
{
    unread = data;
    end = unread + size;
}

bool input_remains(void)
{
    return unread < end;
}

uint8_t take_byte(void)
{
    return input_remains() ? (uint8_t)*unread++ : 0;
}

static fuzz_bytes copy_of(const char *data, size_t size)
{
    return (fuzz_bytes){ memcpy(keep(malloc(size ? size : 1), free), data, size), size };
}

fuzz_bytes take_bytes(size_t most)
{
    fuzz_bytes taken = copy_of(unread, MIN(most, (size_t)(end - unread)));
    unread += taken.size;
    return taken;
}

fuzz_bytes take_rest(void)
{
    return take_bytes(SIZE_MAX);
}

char *take_text(void)
{
    size_t length = strnlen(unread, (size_t)(end - unread));
    char *text = keep(g_strndup(unread, length), g_free);
    unread += length;
    take_byte();
    return text;
}

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

GString *keep_string(GString *string)
{
    return keep(string, free_string);
}

GString *take_string(void)
{
    return keep_string(g_string_new(take_text()));
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *take_json(void)
{
    return keep(json_loads(take_text(), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL), release_json);
}

char **take_words(void)
{
    GPtrArray *words = g_ptr_array_new();
    while (input_remains())
        g_ptr_array_add(words, take_text());
    g_ptr_array_add(words, NULL);
    return keep(g_ptr_array_free(words, FALSE), g_free);
}

fuzz_bytes next_piece(fuzz_bytes *rest, uint8_t pace)
{
    size_t wanted = pace ? 1 + rest->size * 7 % pace : rest->size;
    fuzz_bytes piece = copy_of(rest->data, MIN(wanted, rest->size));
    *rest = (fuzz_bytes){ rest->data + piece.size, rest->size - piece.size };
    return piece;
}
