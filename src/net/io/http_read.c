#include "net/io/http.h"

#include <errno.h>

enum {
    LARGEST_HEAD = 64 << 10,
    MOST_FIELDS = 256,
    MOST_INTERIM_ANSWERS = 16,
};

typedef struct {
    fp_http *message;
    bool in_name;
} head_reader;

static fp_http_field *last_field(const fp_http *message)
{
    return &g_array_index(message->fields, fp_http_field, message->fields->len - 1);
}

static int on_line(http_parser *parser, const char *at, size_t size)
{
    g_string_append_len(((head_reader *)parser->data)->message->line, at, (gssize)size);
    return 0;
}

static int on_name(http_parser *parser, const char *at, size_t size)
{
    head_reader *reader = parser->data;
    if (!reader->in_name)
        fp_http_add(reader->message, "", "");
    reader->in_name = true;
    g_string_append_len(last_field(reader->message)->name, at, (gssize)size);
    return reader->message->fields->len > MOST_FIELDS;
}

static int on_value(http_parser *parser, const char *at, size_t size)
{
    head_reader *reader = parser->data;
    reader->in_name = false;
    if (reader->message->fields->len == 0)
        return 1;
    g_string_append_len(last_field(reader->message)->value, at, (gssize)size);
    return 0;
}

static int on_piece(http_parser *parser, const char *at, size_t size)
{
    g_string_append_len(parser->data, at, (gssize)size);
    return 0;
}

static int stop_here(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

/* Parses what one read gives. Returns 1 if the parser stopped, 0 if it wants more, or -1. */
static int feed(fp_http *message, fp_stream *from, const http_parser_settings *settings,
                size_t *total)
{
    ssize_t size =
        fp_stream_buffered(from) ? (ssize_t)fp_stream_buffered(from) : fp_stream_fill(from);
    if (size == 0)
        errno = ECONNRESET;
    if (size <= 0)
        return -1;
    http_parser *parser = &message->parser;
    size_t used = http_parser_execute(parser, settings, from->data + from->start, (size_t)size);
    from->start += used;
    *total += used;
    switch (HTTP_PARSER_ERRNO(parser)) {
    case HPE_OK:
        return 0;
    case HPE_PAUSED:
        http_parser_pause(parser, 0);
        return 1;
    default:
        errno = parser->http_errno == HPE_CB_header_field ? EMSGSIZE : EBADMSG;
        return -1;
    }
}

/* The parser lets some characters pass that a server might split a line or a name at. */
static bool tidy(fp_http *message)
{
    for (guint i = 0; i < message->fields->len; i++) {
        const fp_http_field *field = &g_array_index(message->fields, fp_http_field, i);
        if (!fp_http_is_token(field->name->str, field->name->len) ||
            !fp_http_is_field_value(field->value->str, field->value->len))
            return false;
        g_string_truncate(field->value, strlen(g_strchomp(field->value->str)));
    }
    const char *coding = fp_http_get(message, "Transfer-Encoding");
    return fp_http_is_field_value(message->line->str, message->line->len) &&
           message->parser.http_major == 1 && fp_http_count(message, "Transfer-Encoding") <= 1 &&
           (coding ? g_ascii_strcasecmp(coding, "chunked") == 0 : true) &&
           (coding != NULL) == ((message->parser.flags & F_CHUNKED) != 0);
}

/* `answers` is the method of the request, or NULL if this is one. */
static fp_framing framing_of(const fp_http *message, const char *answers)
{
    unsigned status = message->status;
    if (answers && (status < 200 || status == 204 || status == 304 ||
                    g_str_equal(answers, "HEAD") || g_str_equal(answers, "CONNECT")))
        return FP_BODY_NONE;
    if (message->parser.flags & F_CHUNKED)
        return FP_BODY_CHUNKED;
    if (message->parser.flags & F_CONTENTLENGTH)
        return FP_BODY_SIZED;
    return answers ? FP_BODY_UNTIL_CLOSE : FP_BODY_NONE;
}

/* The names that Connection lists, in lower case. It cannot hide what the proxy's checks read. */
static GHashTable *connection_options(const fp_http *message)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < message->fields->len; i++) {
        const fp_http_field *field = &g_array_index(message->fields, fp_http_field, i);
        if (g_ascii_strcasecmp(field->name->str, "Connection") != 0)
            continue;
        g_auto(GStrv) listed = g_strsplit_set(field->value->str, ", \t", -1);
        for (char **name = listed; *name; name++)
            g_hash_table_add(names, g_ascii_strdown(*name, -1));
    }
    g_hash_table_remove(names, "host");
    g_hash_table_remove(names, "content-encoding");
    return names;
}

static void remove_hop_fields(fp_http *message)
{
    g_autoptr(GHashTable) options = connection_options(message);
    for (guint i = message->fields->len; i-- > 0;) {
        g_autofree char *name =
            g_ascii_strdown(g_array_index(message->fields, fp_http_field, i).name->str, -1);
        /* The answer to HEAD still says how long the body would be. */
        if (message->framing == FP_BODY_NONE && g_str_equal(name, "content-length"))
            continue;
        if (fp_http_is_hop_field(name) || g_hash_table_contains(options, name))
            g_array_remove_index(message->fields, i);
    }
}

static void interpret(fp_http *message, const char *answers)
{
    http_parser *parser = &message->parser;
    message->method = answers ? NULL : http_method_str(parser->method);
    message->status = parser->status_code;
    message->is_old = parser->http_minor == 0;
    message->framing = framing_of(message, answers);
    message->unread = message->framing == FP_BODY_SIZED ? parser->content_length : 0;
    if (answers && message->framing == FP_BODY_NONE)
        parser->flags |= F_SKIPBODY;
    message->keeps_alive = http_should_keep_alive(parser);
    message->expects_continue = !answers && fp_http_get(message, "Expect");
    if (parser->upgrade && (answers || !message->is_old))
        message->upgrade = g_strdup(fp_http_get(message, "Upgrade"));
    remove_hop_fields(message);
}

static fp_http *read_head(fp_stream *from, const char *answers, fp_error *err)
{
    static const http_parser_settings settings = { .on_url = on_line,
                                                   .on_status = on_line,
                                                   .on_header_field = on_name,
                                                   .on_header_value = on_value,
                                                   .on_headers_complete = stop_here };
    const char *what = answers ? "response" : "request";
    g_autoptr(fp_http) message = fp_http_new();
    head_reader reader = { message };
    http_parser_init(&message->parser, answers ? HTTP_RESPONSE : HTTP_REQUEST);
    message->parser.data = &reader;
    size_t total = 0;
    int status = 0;
    while (status == 0 && total <= LARGEST_HEAD)
        status = feed(message, from, &settings, &total);
    message->parser.data = NULL;
    if (total > LARGEST_HEAD || (status < 0 && errno == EMSGSIZE)) {
        fp_error_set(err, FP_TOO_LARGE, "the %s has more than %d KiB or %d lines of headers", what,
                     LARGEST_HEAD >> 10, MOST_FIELDS);
    } else if (status < 0 && errno != EBADMSG) {
        fp_error_set_errno(err, "read the %s", what);
    } else if (status < 0 || !tidy(message)) {
        fp_error_set(err, answers ? FP_UNAVAILABLE : FP_INVALID_ARGS,
                     "the %s is not well-formed HTTP/1", what);
    } else {
        interpret(message, answers);
        /* The parser stops before the head's last byte, and goes on only to read chunks. */
        from->start += message->framing != FP_BODY_CHUNKED;
        return g_steal_pointer(&message);
    }
    return NULL;
}

fp_http *fp_http_read_request(fp_stream *from, fp_error *err)
{
    return read_head(from, NULL, err);
}

fp_http *fp_http_read_response(fp_stream *from, const char *method, fp_error *err)
{
    for (int i = 0; i < MOST_INTERIM_ANSWERS; i++) {
        g_autoptr(fp_http) response = read_head(from, method, err);
        if (!response || response->status >= 200 || response->status == 101)
            return g_steal_pointer(&response);
    }
    fp_error_set(err, FP_UNAVAILABLE, "the server sent only interim answers");
    return NULL;
}

int fp_http_read_body(fp_http *message, fp_stream *from, GString *into)
{
    static const http_parser_settings settings = { .on_body = on_piece,
                                                   .on_message_complete = stop_here };
    bool sized = message->framing == FP_BODY_SIZED;
    if (message->framing == FP_BODY_NONE || (sized && message->unread == 0))
        return 0;
    if (message->framing == FP_BODY_CHUNKED) {
        message->parser.data = into;
        int stopped = feed(message, from, &settings, &(size_t){ 0 });
        return stopped < 0 ? -1 : !stopped;
    }
    ssize_t got = fp_stream_buffered(from) ? 1 : fp_stream_fill(from);
    if (got == 0)
        errno = ECONNRESET;
    if (got <= 0)
        return got == 0 && !sized ? 0 : -1;
    size_t size = MIN(fp_stream_buffered(from), sized ? message->unread : SIZE_MAX);
    g_string_append_len(into, from->data + from->start, (gssize)size);
    from->start += size;
    message->unread -= sized ? size : 0;
    return !sized || message->unread > 0;
}
