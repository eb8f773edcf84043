#include "support.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "base/wire.h"
#include "isolate/protocol.h"
#include "net/inside.h"
#include "net/io/http.h"
#include "net/own.h"
#include "net/secrets/mask.h"

#define SECRET "abab/abc"

static GString *random_text(GRand *random, const char *const *parts, int count, int most)
{
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 0, most); left > 0; left--)
        g_string_append(text, parts[g_rand_int_range(random, 0, count)]);
    return text;
}

static void a_mask_finds_an_echo_however_it_is_split(void **state G_GNUC_UNUSED)
{
    static const char *const parts[] = { SECRET, "abab/ab", "ab", "c", "\n", "/" };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(fp_mask) mask = fp_mask_new();
    fp_mask_add(mask, SECRET, "<>");
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = random_text(random, parts, G_N_ELEMENTS(parts), 20);
        g_autoptr(GString) masked = g_string_new(NULL);
        size_t at = 0;
        do {
            size_t size = (size_t)g_rand_int_range(random, 0, 12);
            size = MIN(size, text->len - at);
            g_autoptr(GString) piece = g_string_new_len(text->str + at, (gssize)size);
            fp_mask_apply(mask, piece, (at += size) == text->len);
            g_string_append(masked, piece->str);
        } while (at < text->len);
        g_string_replace(text, SECRET, "<>", 0);
        assert_string_equal(masked->str, text->str);
    }
}

static size_t released_of(const char *text)
{
    g_autoptr(fp_mask) mask = fp_mask_new();
    g_autoptr(GString) piece = g_string_new(text);
    fp_mask_add(mask, SECRET, "<>");
    fp_mask_apply(mask, piece, false);
    return piece->len;
}

static void what_is_held_back_tells_nothing_of_the_secret(void **state G_GNUC_UNUSED)
{
    assert_int_equal(released_of("a guess of some length: abab"),
                     released_of("a guess of some length: zzzz"));
    assert_int_equal(released_of("abab\n"), 5);
}

static const fp_patience patient = { -1, -1, G_MAXINT64 };

static fp_stream *stream_of(const GString *text)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(fp_write_all(ends[1], text->str, text->len), 0);
    close(ends[1]);
    return fp_stream_new(ends[0], &patient);
}

/* Writes every whole request of a text as the proxy would, and counts them. */
static GString *rewrite(const GString *text, int *count)
{
    fp_error err;
    g_autoptr(fp_stream) stream = stream_of(text);
    for (*count = 0;; ++*count) {
        g_autoptr(fp_http) request = fp_http_read_request(stream, &err);
        g_autoptr(GString) body = g_string_new(NULL);
        uint64_t size = request ? request->unread : 0;
        int more = request ? 1 : -1;
        while (more > 0)
            more = fp_http_read_body(request, stream, body);
        if (more < 0)
            return g_string_new_len(stream->unsent->str, (gssize)stream->unsent->len);
        request->unread = size;
        fp_http_put_head(stream, request, request->framing, false);
        fp_http_put_piece(stream, body, request->framing, true);
    }
}

static void rewritten_requests_are_read_the_same_again(void **state G_GNUC_UNUSED)
{
    static const char *const parts[] = { "\r\nPOST / HTTP/1.1\r\n",
                                         "Content-Length: 3\r\n",
                                         "Transfer-Encoding: chunked\r\n",
                                         "\r\n",
                                         "\r\n3\r\nabc\r\n0\r\n\r\n",
                                         "\r\nabc",
                                         "X: y\r\n",
                                         "Y:\r\n",
                                         " z\r\n",
                                         "\n" };
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    int in_all = 0, count, again;
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = random_text(random, parts, G_N_ELEMENTS(parts), 10);
        g_autoptr(GString) once = rewrite(g_string_prepend(text, parts[0]), &count);
        g_autoptr(GString) twice = rewrite(once, &again);
        assert_string_equal(once->str, twice->str);
        assert_int_equal(count, again);
        in_all += count;
    }
    assert_true(in_all > 1000);
}

static void assert_rewritten(const char *given, const char *expected)
{
    int count;
    g_autoptr(GString) text = g_string_new(given), rewritten = rewrite(text, &count);
    assert_string_equal(rewritten->str, expected);
}

static void fields_that_connection_names_go_unless_the_proxy_needs_them(void **state G_GNUC_UNUSED)
{
    assert_rewritten("GET / HTTP/1.1\r\nA: 1\r\nConnection: a ,,\tB\r\nb: 2\r\nAb: 3\r\nC: 4\r\n"
                     "connection: c\r\nA: 5\r\n\r\n",
                     "GET / HTTP/1.1\r\nAb: 3\r\n\r\n");
    assert_rewritten("PUT / HTTP/1.1\r\nConnection: host, content-length, content-encoding\r\n"
                     "Host: h\r\nContent-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx",
                     "PUT / HTTP/1.1\r\nHost: h\r\nContent-Encoding: gzip\r\n"
                     "Content-Length: 1\r\n\r\nx");
    assert_rewritten("PUT / HTTP/1.1\r\nConnection: transfer-encoding\r\n"
                     "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
                     "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n");
}

static void an_old_request_cannot_upgrade(void **state G_GNUC_UNUSED)
{
    assert_rewritten("GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n",
                     "GET / HTTP/1.1\r\n\r\n");
}

/* Plays an init that answers with a socket of this kind. */
static bool accepts(int family, int type, uint64_t namespace_offset)
{
    int ends[2];
    fp_inside inside = { 0 };
    fp_autoclose int offered = socket(family, type, 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    fp_inside_attach(&inside, ends[0], offered);
    inside.namespace_cookie += namespace_offset;
    fp_socket_request answer = { AF_INET, 1 };
    fp_wire_send_fds(ends[1], FP_ISOLATE_SOCKET, &answer, sizeof answer, &offered, 1);
    fp_address loopback = fp_address_of_ipv4((uint8_t[]){ 127, 0, 0, 1 });
    fp_autoclose int taken = fp_inside_socket(&inside, &loopback);
    close(ends[0]);
    close(ends[1]);
    return taken >= 0;
}

static void only_a_tcp_socket_of_the_sandbox_is_taken_from_init(void **state G_GNUC_UNUSED)
{
    assert_true(accepts(AF_INET, SOCK_STREAM, 0));
    assert_false(accepts(AF_INET, SOCK_STREAM, 1));
    assert_false(accepts(AF_INET, SOCK_DGRAM, 0));
    assert_false(accepts(AF_UNIX, SOCK_STREAM, 0));
}

static void a_published_port_is_closed_to_other_tenants(void **state G_GNUC_UNUSED)
{
    static const char *const tenants[] = { NULL, "one", "two" };
    fp_error err;
    fp_destination at;
    assert_int_equal(fp_destination_parse("127.0.0.1:8000", 0, &at, &err), 0);
    for (size_t owner = 0; owner < G_N_ELEMENTS(tenants); owner++) {
        fp_own_port *port = fp_own_port_keep_for(&at, tenants[owner]);
        for (size_t i = 0; i < G_N_ELEMENTS(tenants); i++)
            assert_int_equal(fp_own_port_is_closed(&at.address, 8000, tenants[i]), i != owner);
        assert_false(fp_own_port_is_closed(&at.address, 8001, "other"));
        assert_false(fp_own_port_is_closed(&in6addr_loopback, 8000, "other"));
        fp_own_port_forget(port);
        assert_false(fp_own_port_is_closed(&at.address, 8000, "other"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_finds_an_echo_however_it_is_split),
        cmocka_unit_test(what_is_held_back_tells_nothing_of_the_secret),
        cmocka_unit_test(rewritten_requests_are_read_the_same_again),
        cmocka_unit_test(fields_that_connection_names_go_unless_the_proxy_needs_them),
        cmocka_unit_test(an_old_request_cannot_upgrade),
        cmocka_unit_test(only_a_tcp_socket_of_the_sandbox_is_taken_from_init),
        cmocka_unit_test(a_published_port_is_closed_to_other_tenants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
