#include "services/reach.h"

#include "base/clock.h"
#include "base/stopping.h"
#include "net/io/socket.h"
#include "services/fields.h"

enum {
    LOOKUP_S = 15
};

static bool is_outside(const fp_address *address)
{
    return fp_address_classify(address) == FP_ADDRESS_PUBLIC && !fp_address_is_this_hosts(address);
}

static bool leads_outside(const struct sockaddr *to)
{
    fp_address address = to->sa_family == AF_INET
                             ? fp_address_of_ipv4(&((const struct sockaddr_in *)to)->sin_addr)
                             : ((const struct sockaddr_in6 *)to)->sin6_addr;
    return is_outside(&address);
}

fp_address_filter *fp_service_filter(const fp_service *service)
{
    return service->is_trusted ? NULL : leads_outside;
}

int fp_service_check_address(const fp_service *service, const fp_address *address, fp_error *err)
{
    if (service->is_trusted || is_outside(address))
        return 0;
    return fp_fail(err, FP_DENIED,
                   "%s leads to a private address, so only the administrator may set it up",
                   service->name);
}

GArray *fp_service_resolve(const fp_service *service, const fp_destination *to, fp_error *err)
{
    fp_patience patience = { fp_stopping_fd(), -1, fp_deadline(g_get_monotonic_time(), LOOKUP_S) };
    g_autoptr(GArray) addresses = fp_resolve(to, &patience, err);
    for (guint i = 0; addresses && i < addresses->len; i++)
        if (fp_service_check_address(service, &g_array_index(addresses, fp_address, i), err) < 0)
            return NULL;
    return g_steal_pointer(&addresses);
}

int fp_service_check_url(const fp_service *service, const char *url, fp_error *err)
{
    fp_destination to;
    if (service->is_trusted)
        return 0;
    g_autofree char *bare = g_strndup(url, strcspn(url, "?"));
    g_autoptr(GArray) addresses =
        fp_url_destination(bare, &to, err) < 0 ? NULL : fp_service_resolve(service, &to, err);
    if (!addresses)
        return -1;
    return g_str_has_prefix(url, "https://")
               ? 0
               : fp_fail(err, FP_DENIED, "%s must use https, unless the administrator sets it up",
                         service->name);
}
