#include "providers/aws/eventstream.h"

#include <stdbool.h>
#include <zlib.h>

enum {
    PRELUDE = 12, /* the whole length, the headers' length, and the checksum of those two */
    CHECKSUM = 4,
    BYTES_TYPE = 6,
    STRING_TYPE = 7,
};

typedef struct {
    const guint8 *at, *end;
} cursor;

static size_t big_endian(const guint8 *bytes, size_t count)
{
    size_t number = 0;
    while (count-- > 0)
        number = number << 8 | *bytes++;
    return number;
}

static const guint8 *take(cursor *rest, size_t size)
{
    if (size > (size_t)(rest->end - rest->at))
        return NULL;
    rest->at += size;
    return rest->at - size;
}

static const guint8 *take_counted(cursor *rest, size_t count_size, size_t *size)
{
    const guint8 *count = take(rest, count_size);
    return count ? take(rest, *size = big_endian(count, count_size)) : NULL;
}

static bool read_header(cursor *rest, fp_stream_event *event)
{
    /* true, false, byte, short, integer, long, bytes, string, time, UUID */
    static const guint8 sizes[] = { 0, 0, 1, 2, 4, 8, 0, 0, 8, 16 };
    size_t name_size = 0, size = 0;
    const guint8 *name = take_counted(rest, 1, &name_size), *type = name ? take(rest, 1) : NULL;
    if (!type || *type >= sizeof sizes)
        return false;
    const guint8 *value = *type == BYTES_TYPE || *type == STRING_TYPE ? take_counted(rest, 2, &size)
                                                                      : take(rest, sizes[*type]);
    g_autofree char *key = g_strndup((const char *)name, name_size);
    const char *const naming[] = { ":event-type", ":exception-type", ":error-code", NULL };
    char *kept = g_str_equal(key, ":message-type") ? event->type
                 : g_strv_contains(naming, key)    ? event->name
                                                   : NULL;
    if (value && kept && *type == STRING_TYPE) {
        size = MIN(size, sizeof event->type - 1);
        memcpy(kept, value, size);
        kept[size] = '\0';
    }
    return value != NULL;
}

static bool is_intact(const guint8 *bytes, size_t size)
{
    return crc32_z(0, bytes, size - CHECKSUM) == big_endian(bytes + size - CHECKSUM, CHECKSUM);
}

int fp_event_stream_next(const void *stream, size_t size, size_t *offset, fp_stream_event *event,
                         fp_error *err)
{
    const guint8 *start = (const guint8 *)stream + *offset;
    size_t left = size - *offset;
    if (left == 0)
        return 0;
    if (left < PRELUDE || (is_intact(start, PRELUDE) && big_endian(start, 4) > left))
        return fp_fail(err, FP_UNAVAILABLE, "an answer from AWS was cut short");
    size_t length = big_endian(start, 4), headers_size = big_endian(start + 4, 4);
    bool is_sound = is_intact(start, PRELUDE) && length >= PRELUDE + CHECKSUM &&
                    headers_size <= length - PRELUDE - CHECKSUM && is_intact(start, length);
    cursor headers = { start + PRELUDE, start + PRELUDE + (is_sound ? headers_size : 0) };
    *event = (fp_stream_event){ 0 };
    while (is_sound && headers.at < headers.end)
        is_sound = read_header(&headers, event);
    if (!is_sound)
        return fp_fail(err, FP_UNAVAILABLE, "an answer from AWS was damaged");
    event->payload = (const char *)headers.end;
    event->payload_size = length - PRELUDE - CHECKSUM - headers_size;
    *offset += length;
    return 1;
}
