#include "support.h"

#include <netdb.h>

#include "base/fd.h"
#include "services/reach.h"

static const fp_service tenants = { "acme", "store" };

/* It only judges the address, and connects to nothing. */
static bool passes(const char *text)
{
    struct addrinfo *found;
    assert_int_equal(getaddrinfo(text, NULL, &(struct addrinfo){ AI_NUMERICHOST }, &found), 0);
    bool is_allowed = fp_service_filter(&tenants)(found->ai_addr);
    freeaddrinfo(found);
    return is_allowed;
}

static void only_public_addresses_pass_for_a_tenant(G_GNUC_UNUSED void **state)
{
    static const char *const inner[] = { "127.0.0.1", "10.1.2.3", "169.254.1.1",    "0.0.0.0",
                                         "::1",       "fd00::1",  "::ffff:10.1.2.3" };
    for (size_t i = 0; i < G_N_ELEMENTS(inner); i++)
        assert_false(passes(inner[i]));
    assert_true(passes("93.184.216.34"));
    assert_null(fp_service_filter(&(fp_service){ .is_trusted = true }));
}

static void a_refused_address_gets_no_connection(G_GNUC_UNUSED void **state)
{
    fp_error err;
    struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    fp_autoclose int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(listener, 1), 0);
    getsockname(listener, (struct sockaddr *)&own, &(socklen_t){ sizeof own });
    g_autofree char *url = g_strdup_printf("https://127.0.0.1:%u/", ntohs(own.sin_port));
    g_setenv("no_proxy", "*", TRUE);
    for (int is_filtered = 0; is_filtered <= 1; is_filtered++) {
        g_auto(fp_http_reply) reply = { 0 };
        fp_http_request request = { "the listener", .url = url, .timeout_s = 1,
                                    .may_connect =
                                        is_filtered ? fp_service_filter(&tenants) : NULL };
        assert_int_equal(fp_http_send(NULL, &request, &reply, &err), -1);
        fp_autoclose int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        assert_int_equal(caller < 0, is_filtered);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_public_addresses_pass_for_a_tenant),
        cmocka_unit_test(a_refused_address_gets_no_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
