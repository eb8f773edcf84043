#include "live/command/capture.h"

#include "base/fd.h"

fp_capture fp_capture_new(size_t limit)
{
    return (fp_capture){
        .limit = limit, .head = g_string_new(NULL), .tail = g_string_new(NULL), .log = -1
    };
}

void fp_capture_clear(fp_capture *capture)
{
    g_autoptr(GString) head = g_steal_pointer(&capture->head);
    g_autoptr(GString) tail = g_steal_pointer(&capture->tail);
    fp_close(&capture->log);
}

static size_t tail_limit(const fp_capture *capture)
{
    return capture->limit - capture->limit / 2;
}

static void log_bytes(fp_capture *capture, const char *data, size_t size)
{
    if (!capture->log_error && (capture->log < 0 || fp_log_append(capture->log, data, size) < 0))
        capture->log_error = errno;
}

int fp_capture_spill(fp_capture *capture)
{
    if (capture->log < 0 && !capture->log_error) {
        capture->log = fp_log_create();
        log_bytes(capture, capture->head->str, capture->head->len);
        log_bytes(capture, capture->tail->str, capture->tail->len);
    }
    errno = capture->log_error;
    return capture->log_error ? -1 : 0;
}

void fp_capture_add(fp_capture *capture, const char *data, size_t size)
{
    bool is_logged = capture->log >= 0 || capture->total + size > capture->limit;
    if (is_logged && fp_capture_spill(capture) == 0)
        log_bytes(capture, data, size);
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
