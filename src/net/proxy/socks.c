/* SOCKS5 as in RFC 1928: no authentication, and only CONNECT. */
#include "net/proxy/serve.h"

#include <errno.h>

#include "net/dial.h"
#include "net/proxy/exchange.h"
#include "net/proxy/tunnel.h"

enum {
    VERSION = 5,
    NO_AUTHENTICATION = 0,
    NO_METHOD = 0xff,
    CONNECT = 1,
    IPV4 = 1,
    NAME = 3,
    IPV6 = 4,
};

typedef enum {
    SUCCEEDED,
    FAILED,
    NOT_ALLOWED,
    HOST_UNREACHABLE = 4,
    REFUSED,
    UNKNOWN_COMMAND = 7,
    UNKNOWN_ADDRESS_TYPE,
} reply;

static bool agree_on_method(fp_stream *client)
{
    const unsigned char *head = fp_stream_take(client, 2);
    size_t count = head ? head[1] : 0;
    const unsigned char *methods = head ? fp_stream_take(client, count) : NULL;
    bool agreed = methods && memchr(methods, NO_AUTHENTICATION, count);
    g_string_append_c(client->unsent, VERSION);
    g_string_append_c(client->unsent, (char)(agreed ? NO_AUTHENTICATION : NO_METHOD));
    return fp_stream_flush(client) == 0 && agreed;
}

static char *read_host(fp_stream *client, unsigned char type)
{
    const unsigned char *length = type == NAME ? fp_stream_take(client, 1) : NULL;
    size_t size = length ? *length : type == IPV4 ? 4 : type == IPV6 ? sizeof(fp_address) : 0;
    const unsigned char *bytes = size ? fp_stream_take(client, size) : NULL;
    if (!bytes)
        return NULL;
    if (type == NAME)
        return memchr(bytes, '\0', size) ? NULL : g_strndup((const char *)bytes, size);
    fp_address address = fp_address_of_ipv4(bytes);
    if (type == IPV6)
        memcpy(&address, bytes, size);
    return g_strdup(fp_address_format(&address).text);
}

static int read_request(fp_stream *client, fp_destination *to, fp_error *err)
{
    const unsigned char *head = fp_stream_take(client, 4);
    if (head && head[3] != IPV4 && head[3] != NAME && head[3] != IPV6) {
        fp_error_set(err, FP_UNSUPPORTED, "SOCKS5 has no address of type %d", head[3]);
        err->errnum = EAFNOSUPPORT;
        return -1;
    }
    bool connects = head && head[1] == CONNECT;
    g_autofree char *host = head && head[0] == VERSION ? read_host(client, head[3]) : NULL;
    const unsigned char *bytes = host ? fp_stream_take(client, 2) : NULL;
    uint16_t port = bytes ? (uint16_t)(bytes[0] << 8 | bytes[1]) : 0;
    if (bytes && !connects)
        return fp_fail(err, FP_UNSUPPORTED, "of SOCKS5's commands, only CONNECT is supported");
    if (port == 0)
        return fp_fail(err, FP_INVALID_ARGS, "the request is not well-formed SOCKS5");
    return fp_destination_parse(host, port, to, err);
}

static reply reply_for(const fp_error *failure)
{
    switch (failure->code) {
    case FP_DENIED:
    case FP_APPROVAL_REQUIRED:
        return NOT_ALLOWED;
    case FP_UNSUPPORTED:
        return failure->errnum == EAFNOSUPPORT ? UNKNOWN_ADDRESS_TYPE : UNKNOWN_COMMAND;
    case FP_UNAVAILABLE:
        return failure->errnum == ECONNREFUSED ? REFUSED : HOST_UNREACHABLE;
    default:
        return FAILED;
    }
}

void fp_serve_socks(fp_passage *passage, fp_stream *client)
{
    fp_error err;
    fp_destination to;
    g_autoptr(fp_peer) peer = NULL;
    passage->via = "socks5";
    if (!agree_on_method(client)) {
        fp_error_set(&err, FP_INVALID_ARGS, "the SOCKS5 client must offer no authentication");
        fp_passage_record_failure(passage, NULL, &err);
        return;
    }
    if (read_request(client, &to, &err) < 0) {
        fp_passage_record_failure(passage, NULL, &err);
    } else {
        fp_expect_progress(passage);
        peer = fp_dial(passage, &to, FP_DIAL_TUNNEL, &err);
    }
    const char answer[10] = { VERSION, (char)(peer ? SUCCEEDED : reply_for(&err)), 0, IPV4 };
    g_string_append_len(client->unsent, answer, sizeof answer);
    if (peer)
        fp_tunnel(passage, client, peer);
    else
        fp_stream_flush(client);
}
