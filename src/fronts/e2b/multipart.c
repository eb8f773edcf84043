#include "fronts/e2b/multipart.h"

#include <stdbool.h>

enum {
    LONGEST_BOUNDARY = 200,
    LONGEST_HEADERS = 32 << 10,
};

struct fp_multipart {
    fp_multipart_sink sink;
    char *delimiter;
    GString *pending;
    size_t used;
    enum {
        IN_PREAMBLE,
        AFTER_DELIMITER,
        IN_PART,
        AT_END
    } place;
};

/* Browsers and Node write these three with a percent sign; Python also doubles a backslash. */
static char *unquote(const char *text)
{
    static const char *const escapes[][2] = {
        { "%22", "\"" }, { "%0D", "\r" }, { "%0A", "\n" }, { "\\\\", "\\" }
    };
    GString *value = g_string_new_len(text, (gssize)strcspn(text, "\"\r"));
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
        g_string_replace(value, escapes[i][0], escapes[i][1], 0);
    return g_string_free(value, FALSE);
}

/* `opening` is such as "name=". */
static char *parameter(const char *headers, const char *opening)
{
    for (const char *at = headers; (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " \t");
        if (g_ascii_strncasecmp(at, opening, strlen(opening)) != 0)
            continue;
        at += strlen(opening);
        return *at == '"' ? unquote(at + 1) : g_strndup(at, strcspn(at, "; \r"));
    }
    return NULL;
}

fp_multipart *fp_multipart_new(const char *type, fp_multipart_sink sink, fp_error *err)
{
    g_autofree char *boundary = parameter(type, "boundary=");
    if (!boundary || !*boundary || strlen(boundary) > LONGEST_BOUNDARY) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "send application/octet-stream, or multipart/form-data with a boundary");
        return NULL;
    }
    /* The first delimiter has no line before it. */
    fp_multipart reader = { sink, g_strconcat("\r\n--", boundary, NULL), g_string_new("\r\n") };
    return g_memdup2(&reader, sizeof reader);
}

void fp_multipart_free(fp_multipart *reader)
{
    g_free(reader->delimiter);
    g_string_free(reader->pending, TRUE);
    g_free(reader);
}

/* These two return 1 if they got to the next place, 0 if they need more, or -1. */

static int read_headers(fp_multipart *self, const char *data, size_t size, fp_error *err)
{
    static const char blank_line[] = "\r\n\r\n";
    if (g_str_has_prefix(data, "--")) {
        self->place = AT_END;
        return 1;
    }
    const char *end = memmem(data, MIN(size, LONGEST_HEADERS), blank_line, strlen(blank_line));
    if (!end)
        return size < LONGEST_HEADERS
                   ? 0
                   : fp_fail(err, FP_INVALID_ARGS, "a part's headers are too long");
    g_autofree char *headers = g_strndup(data, (size_t)(end - data));
    g_autofree char *filename = parameter(headers, "filename=");
    self->used += (size_t)(end - data) + strlen(blank_line);
    self->place = IN_PART;
    return self->sink.begin(self->sink.context, filename, err) < 0 ? -1 : 1;
}

static int read_content(fp_multipart *self, const char *data, size_t size, fp_error *err)
{
    size_t length = strlen(self->delimiter);
    const char *end = memmem(data, size, self->delimiter, length);
    size_t certain = end ? (size_t)(end - data) : size - MIN(size, length - 1);
    bool is_part = self->place == IN_PART;
    if (is_part && certain > 0)
        self->sink.write(self->sink.context, data, certain);
    self->used += certain + (end ? length : 0);
    if (!end)
        return 0;
    self->place = AFTER_DELIMITER;
    return is_part && self->sink.end(self->sink.context, err) < 0 ? -1 : 1;
}

int fp_multipart_feed(fp_multipart *reader, const char *data, size_t size, fp_error *err)
{
    if (reader->place == AT_END)
        return 0;
    GString *pending = g_string_append_len(reader->pending, data, (gssize)size);
    int status = 1;
    while (status > 0 && reader->place != AT_END)
        status = (reader->place == AFTER_DELIMITER ? read_headers : read_content)(
            reader, pending->str + reader->used, pending->len - reader->used, err);
    g_string_erase(pending, 0, (gssize)reader->used);
    reader->used = 0;
    return MIN(status, 0);
}

int fp_multipart_finish(const fp_multipart *reader, fp_error *err)
{
    return reader->place == AT_END
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "the body ends before its last boundary");
}
