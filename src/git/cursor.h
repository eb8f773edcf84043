/* The numbers of git's binary formats, which are big-endian. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reading past the end sets `failed` and yields zeros. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} fp_cursor;

static inline fp_cursor fp_take(fp_cursor *in, size_t size)
{
    if (in->failed || size > in->left) {
        in->failed = true;
        return (fp_cursor){ .failed = true };
    }
    fp_cursor part = { in->at, size };
    in->at += size;
    in->left -= size;
    return part;
}

static inline uint64_t fp_take_number(fp_cursor *in, size_t size)
{
    fp_cursor bytes = fp_take(in, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.at[i];
    return number;
}

/* Seven bits to a byte. Each further byte also adds one, so that no number has two spellings. */
static inline uint64_t fp_take_varint(fp_cursor *in)
{
    uint64_t byte = fp_take_number(in, 1), number = byte & 127;
    while (byte & 128) {
        in->failed |= number >= UINT64_MAX >> 7;
        byte = fp_take_number(in, 1);
        number = (number + 1) << 7 | (byte & 127);
    }
    return number;
}

static inline void fp_append_number(GString *out, uint64_t number, int size)
{
    while (size-- > 0)
        g_string_append_c(out, (char)(number >> 8 * size));
}
