#include "support.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>

#include "base/fd.h"
#include "base/http_client.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define TUNNEL "HTTP/1.1 200 OK\r\nVia: proxy\r\n\r\n"

/* Gives each request the next answer. "" hangs up, and TLS begins after TUNNEL. */
typedef struct {
    const char *const *answers;
    int listener, requests;
    char url[32];
    GThread *thread;
} server;

static BIO *begin_tls(BIO *plain)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_certificate_file(context, "cert.pem", SSL_FILETYPE_PEM);
    SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM);
    BIO *secure = BIO_push(BIO_new_ssl(context, 0), plain);
    SSL_CTX_free(context);
    return secure;
}

static void *serve(void *context)
{
    server *self = context;
    for (int fd; (fd = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        BIO *stream = BIO_new_socket(fd, BIO_CLOSE);
        for (char head[4096]; BIO_read(stream, head, sizeof head) > 0;) {
            const char *answer = self->answers[self->requests++];
            if (!*answer)
                break;
            BIO_puts(stream, answer);
            if (g_str_equal(answer, TUNNEL))
                stream = begin_tls(stream);
        }
        BIO_free_all(stream);
    }
    return NULL;
}

static void start(server *self)
{
    struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    self->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(self->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(self->listener, 1), 0);
    getsockname(self->listener, (struct sockaddr *)&address, &size);
    g_snprintf(self->url, sizeof self->url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    self->thread = g_thread_new("server", serve, self);
}

static void stop(server *self)
{
    shutdown(self->listener, SHUT_RDWR);
    g_thread_join(self->thread);
    fp_close(&self->listener);
}

/* Loses the answer to the second request on a connection. Returns how often that one arrived. */
static int arrivals(const char *method, int expected_status)
{
    server site = { (const char *[]){ OK, "", OK } };
    fp_error err;
    g_auto(fp_http_reply) reply = { 0 };
    start(&site);
    fp_http_client *client = fp_http_client_new();
    fp_http_request request = { "the site", method, site.url };
    assert_ok(fp_http_send(client, &request, &reply, &err), err);
    assert_int_equal(fp_http_send(client, &request, &reply, &err), expected_status);
    assert_true(expected_status == 0 || (reply.may_have_arrived && err.code == FP_UNAVAILABLE));
    fp_http_client_free(client);
    stop(&site);
    return site.requests - 1;
}

static void a_post_is_not_quietly_sent_twice(G_GNUC_UNUSED void **state)
{
    assert_int_equal(arrivals("GET", 0), 2);
    assert_int_equal(arrivals("POST", -1), 1);
}

static int get_through_proxy(const char *variable, const char *value, fp_http_reply *reply,
                             fp_error *err)
{
    server proxy = { (const char *[]){ TUNNEL, OK } };
    g_setenv(variable, value, true);
    start(&proxy);
    g_setenv("https_proxy", proxy.url, true);
    fp_http_request request = { "the site", .url = "https://site.test/" };
    int status = fp_http_send(NULL, &request, reply, err);
    stop(&proxy);
    g_unsetenv(variable);
    return status;
}

static void a_company_proxy_can_be_trusted(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_auto(fp_http_reply) reply = { 0 };
    sh("openssl req -x509 -newkey ed25519 -nodes -subj /CN=site.test -keyout key.pem -out cert.pem"
       " 2>/dev/null; mkdir roots; cp cert.pem roots; openssl rehash roots");
    g_autofree char *file = g_canonicalize_filename("cert.pem", NULL);
    g_autofree char *folder = g_canonicalize_filename("roots", NULL);
    assert_ok(get_through_proxy("SSL_CERT_FILE", file, &reply, &err), err);
    assert_null(g_hash_table_lookup(reply.headers, "via"));
    assert_ok(get_through_proxy("SSL_CERT_DIR", folder, &reply, &err), err);
    assert_int_equal(get_through_proxy("SSL_CERT_FILE", "", &reply, &err), -1);
    assert_false(reply.may_have_arrived);
    assert_non_null(strstr(err.message, "SSL_CERT_FILE"));
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    g_setenv("no_proxy", "127.0.0.1", true);
    g_unsetenv("SSL_CERT_DIR");
    const struct CMUnitTest tests[] = {
        scratch_test(a_post_is_not_quietly_sent_twice),
        scratch_test(a_company_proxy_can_be_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
