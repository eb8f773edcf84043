#include "fronts/http/address.h"

#include <netdb.h>

#include "base/fd.h"

static GUri *parse_authority(const char *authority)
{
    g_autofree char *text = g_strconcat("http://", authority, NULL);
    GUri *uri = strpbrk(authority, "/?#@\\") ? NULL : g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    return uri;
}

static char *describe_bound(int socket)
{
    struct sockaddr_storage bound = { 0 };
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(socket, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static int bind_to(const struct addrinfo *place)
{
    const int on = 1;
    fp_autoclose int listener =
        socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(listener, place->ai_addr, place->ai_addrlen) < 0 || listen(listener, SOMAXCONN) < 0)
        return -1;
    return fp_take_fd(&listener);
}

int fp_http_listen(const char *address, char **authority, fp_error *err)
{
    const char *port_alone = *address == ':' ? address + 1 : strchr(address, ':') ? NULL : address;
    g_autofree char *whole =
        port_alone ? g_strconcat("127.0.0.1:", port_alone, NULL) : g_strdup(address);
    g_autoptr(GUri) uri = parse_authority(whole);
    if (!uri || g_uri_get_port(uri) < 0)
        return fp_fail(err, FP_INVALID_ARGS, "'%.80s' is no address; write HOST:PORT or PORT",
                       address);
    const char *host = g_uri_get_host(uri);
    g_autofree char *port = g_strdup_printf("%d", g_uri_get_port(uri));
    struct addrinfo *places;
    int status = getaddrinfo(g_str_equal(host, "localhost") ? "127.0.0.1" : host, port,
                             &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &places);
    if (status != 0)
        return fp_fail(err, FP_NOT_FOUND, "cannot find %s: %s", host, gai_strerror(status));
    int listener = bind_to(places);
    if (listener < 0)
        fp_error_set_errno(err, "listen on %s", whole);
    else
        *authority = describe_bound(listener);
    freeaddrinfo(places);
    return listener;
}

bool fp_http_host_is_allowed(const char *host_header, const char *const *allowed)
{
    g_autoptr(GUri) uri = host_header ? parse_authority(host_header) : NULL;
    g_autofree char *host = uri ? g_ascii_strdown(g_uri_get_host(uri), -1) : NULL;
    return host && (g_hostname_is_ip_address(host) || g_str_equal(host, "localhost") ||
                    (allowed && g_strv_contains(allowed, host)));
}

bool fp_http_is_same_origin(const char *origin, const char *host_header)
{
    const char *site = strstr(origin, "://");
    return site && g_str_has_prefix(origin, "http") &&
           g_ascii_strcasecmp(site + 3, host_header) == 0;
}
