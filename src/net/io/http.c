#include "net/io/http.h"

#include <inttypes.h>

static void clear_field(void *data)
{
    fp_http_field *field = data;
    g_string_free(field->name, TRUE);
    g_string_free(field->value, TRUE);
}

fp_http *fp_http_new(void)
{
    fp_http *message = g_new0(fp_http, 1);
    message->line = g_string_new(NULL);
    message->fields = g_array_new(FALSE, FALSE, sizeof(fp_http_field));
    g_array_set_clear_func(message->fields, clear_field);
    return message;
}

void fp_http_free(fp_http *message)
{
    g_string_free(message->line, TRUE);
    g_array_unref(message->fields);
    g_free(message->upgrade);
    g_free(message);
}

static bool is_named(const fp_http *message, guint index, const char *name)
{
    return g_ascii_strcasecmp(g_array_index(message->fields, fp_http_field, index).name->str,
                              name) == 0;
}

const char *fp_http_get(const fp_http *message, const char *name)
{
    for (guint i = 0; i < message->fields->len; i++)
        if (is_named(message, i, name))
            return g_array_index(message->fields, fp_http_field, i).value->str;
    return NULL;
}

size_t fp_http_count(const fp_http *message, const char *name)
{
    size_t count = 0;
    for (guint i = 0; i < message->fields->len; i++)
        count += is_named(message, i, name);
    return count;
}

void fp_http_add(fp_http *message, const char *name, const char *value)
{
    fp_http_field field = { g_string_new(name), g_string_new(value) };
    g_array_append_val(message->fields, field);
}

void fp_http_set(fp_http *message, const char *name, const char *value)
{
    for (guint i = message->fields->len; i-- > 0;)
        if (is_named(message, i, name))
            g_array_remove_index(message->fields, i);
    if (value)
        fp_http_add(message, name, value);
}

bool fp_http_is_token(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!g_ascii_isalnum(text[i]) && (!text[i] || !strchr("!#$%&'*+-.^_`|~", text[i])))
            return false;
    return size > 0;
}

bool fp_http_is_field_value(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (g_ascii_iscntrl(text[i]) && text[i] != '\t')
            return false;
    return true;
}

bool fp_http_is_hop_field(const char *name)
{
    static const char *const names[] = { "Connection",
                                         "Content-Length",
                                         "Expect",
                                         "Keep-Alive",
                                         "Proxy-Authenticate",
                                         "Proxy-Authorization",
                                         "Proxy-Connection",
                                         "TE",
                                         "Trailer",
                                         "Transfer-Encoding",
                                         "Upgrade" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_ascii_strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static void put_field(GString *out, const char *name, const char *value)
{
    g_string_append(g_string_append(g_string_append(g_string_append(out, name), ": "), value),
                    "\r\n");
}

void fp_http_put_head(fp_stream *to, const fp_http *message, fp_framing framing, bool closes)
{
    GString *out = to->unsent;
    if (message->method)
        g_string_append_printf(out, "%s %s HTTP/1.1\r\n", message->method, message->line->str);
    else
        g_string_append_printf(out, "HTTP/1.1 %03u %s\r\n", message->status, message->line->str);
    for (guint i = 0; i < message->fields->len; i++) {
        const fp_http_field *field = &g_array_index(message->fields, fp_http_field, i);
        put_field(out, field->name->str, field->value->str);
    }
    if (framing == FP_BODY_SIZED)
        g_string_append_printf(out, "Content-Length: %" PRIu64 "\r\n", message->unread);
    if (framing == FP_BODY_CHUNKED)
        put_field(out, "Transfer-Encoding", "chunked");
    if (message->upgrade)
        put_field(out, "Upgrade", message->upgrade);
    if (message->upgrade || closes)
        put_field(out, "Connection", message->upgrade ? "Upgrade" : "close");
    g_string_append(out, "\r\n");
}

void fp_http_put_piece(fp_stream *to, const GString *piece, fp_framing framing, bool is_last)
{
    bool chunked = framing == FP_BODY_CHUNKED;
    if (chunked && piece->len > 0)
        g_string_append_printf(to->unsent, "%zx\r\n", piece->len);
    g_string_append_len(to->unsent, piece->str, (gssize)piece->len);
    if (chunked && piece->len > 0)
        g_string_append(to->unsent, "\r\n");
    if (chunked && is_last)
        g_string_append(to->unsent, "0\r\n\r\n");
}

int fp_url_parse(const char *text, fp_url *url, fp_error *err)
{
    url->is_secure = g_ascii_strncasecmp(text, "https://", 8) == 0;
    if (!url->is_secure && g_ascii_strncasecmp(text, "http://", 7) != 0)
        return fp_fail(err, FP_INVALID_ARGS, "the URL must start with http:// or https://");
    text = strchr(text, '/') + 2;
    url->rest = text + strcspn(text, "/?#");
    g_autofree char *authority = g_strndup(text, (size_t)(url->rest - text));
    if (strchr(authority, '@'))
        return fp_fail(err, FP_INVALID_ARGS,
                       "the URL holds a user name; send an Authorization header instead");
    /* An upstream proxy might take the last group for a port, and so go to another address. */
    if (*authority != '[' && strchr(authority, ':') != strrchr(authority, ':'))
        return fp_fail(err, FP_INVALID_ARGS, "write the URL's IPv6 address in brackets");
    if (fp_destination_parse(authority, url->is_secure ? 443 : 80, &url->destination, err) < 0)
        return -1;
    bool as_written = g_str_is_ascii(authority) && strlen(authority) < sizeof url->authority.text;
    url->authority = fp_destination_format(&url->destination);
    if (as_written)
        g_strlcpy(url->authority.text, authority, sizeof url->authority.text);
    return 0;
}

const char *fp_url_server_name(const fp_url *url)
{
    bool by_name = g_ascii_strncasecmp(url->authority.text, "localhost", 9) == 0;
    return url->destination.is_address && by_name ? "localhost" : url->destination.host;
}

void fp_http_aim(fp_http *request, const fp_url *url, bool at_proxy)
{
    GString *target = g_string_new(NULL);
    if (at_proxy)
        g_string_printf(target, "http://%s", url->authority.text);
    if (*url->rest != '/')
        g_string_append_c(target, '/');
    for (const char *c = url->rest; *c && *c != '#'; c++) {
        if (g_ascii_isgraph(*c))
            g_string_append_c(target, *c);
        else
            g_string_append_printf(target, "%%%02X", (unsigned char)*c);
    }
    g_string_free(request->line, TRUE);
    request->line = target;
    fp_http_set(request, "Host", NULL);
    fp_http_field host = { g_string_new("Host"), g_string_new(url->authority.text) };
    g_array_prepend_val(request->fields, host);
}
