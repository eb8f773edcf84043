#include "live/capture.h"

fp_capture fp_capture_new(size_t limit)
{
    return (fp_capture){ .limit = limit, .head = g_string_new(NULL), .tail = g_string_new(NULL) };
}

void fp_capture_clear(fp_capture *capture)
{
    g_autoptr(GString) head = g_steal_pointer(&capture->head);
    g_autoptr(GString) tail = g_steal_pointer(&capture->tail);
}

static size_t tail_limit(const fp_capture *capture)
{
    return capture->limit - capture->limit / 2;
}

void fp_capture_add(fp_capture *capture, const char *data, size_t size)
{
    size_t to_head = MIN(size, capture->limit / 2 - capture->head->len);
    size_t to_tail = MIN(size - to_head, tail_limit(capture));
    capture->total += size;
    g_string_append_len(capture->head, data, (gssize)to_head);
    g_string_append_len(capture->tail, data + size - to_tail, (gssize)to_tail);
    /* Trimming only at twice the size keeps the cost per byte constant. */
    if (capture->tail->len >= 2 * tail_limit(capture))
        g_string_erase(capture->tail, 0, (gssize)(capture->tail->len - tail_limit(capture)));
}

GString *fp_capture_text(const fp_capture *capture)
{
    GString *text = g_string_new_len(capture->head->str, (gssize)capture->head->len);
    size_t kept = MIN(capture->tail->len, tail_limit(capture));
    if (fp_capture_truncated(capture))
        g_string_append_printf(text, "\n[forkpen: %" G_GUINT64_FORMAT " bytes left out]\n",
                               capture->total - capture->limit);
    return g_string_append_len(text, capture->tail->str + capture->tail->len - kept, (gssize)kept);
}
