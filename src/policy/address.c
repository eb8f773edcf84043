#include "policy/address.h"

#include <arpa/inet.h>
#include <glib.h>

enum {
    IPV4_OFFSET = 12,
    IPV4_PREFIX_BITS = 8 * IPV4_OFFSET,
};

/* clang-format off */
#define BYTES(...) { { { __VA_ARGS__ } } }
#define V4(a, b, c, d, bits) { BYTES([10] = 0xff, 0xff, a, b, c, d), IPV4_PREFIX_BITS + (bits) }
#define V6(bits, ...) { BYTES(__VA_ARGS__), bits }

/* From IANA's special-purpose registries. The first that holds an address decides. */
static const struct {
    fp_subnet subnet;
    fp_address_kind kind;
} ranges[] = {
    { V4(100, 100, 100, 200, 32), FP_ADDRESS_LINK_LOCAL }, /* Alibaba Cloud's metadata */
    { V4(168, 63, 129, 16, 32), FP_ADDRESS_LINK_LOCAL },   /* Azure's host */
    { V4(169, 254, 0, 0, 16), FP_ADDRESS_LINK_LOCAL },
    { V4(127, 0, 0, 0, 8), FP_ADDRESS_LOOPBACK },
    { V4(10, 0, 0, 0, 8), FP_ADDRESS_PRIVATE },
    { V4(100, 64, 0, 0, 10), FP_ADDRESS_PRIVATE },
    { V4(172, 16, 0, 0, 12), FP_ADDRESS_PRIVATE },
    { V4(192, 168, 0, 0, 16), FP_ADDRESS_PRIVATE },
    { V4(198, 18, 0, 0, 15), FP_ADDRESS_PRIVATE },
    { V4(0, 0, 0, 0, 8), FP_ADDRESS_UNUSABLE },
    { V4(192, 0, 0, 0, 24), FP_ADDRESS_UNUSABLE },
    { V4(224, 0, 0, 0, 3), FP_ADDRESS_UNUSABLE },
    { V4(0, 0, 0, 0, 0), FP_ADDRESS_PUBLIC },

    { V6(128, [15] = 1), FP_ADDRESS_LOOPBACK },
    { V6(10, 0xfe, 0x80), FP_ADDRESS_LINK_LOCAL },
    { V6(32, 0xfd, 0x00, 0x0e, 0xc2), FP_ADDRESS_LINK_LOCAL }, /* EC2's metadata */
    { V6(32, 0xfd, 0x20, 0x00, 0xce), FP_ADDRESS_LINK_LOCAL }, /* Google Cloud's */
    { V6(7, 0xfc), FP_ADDRESS_PRIVATE },
    { V6(23, 0x20, 0x01), FP_ADDRESS_UNUSABLE }, /* Teredo and other protocols' own */
    { V6(3, 0x20), FP_ADDRESS_PUBLIC },
};

static const fp_subnet nat64 = V6(96, 0x00, 0x64, 0xff, 0x9b);
static const fp_subnet six_to_four = V6(16, 0x20, 0x02);
/* clang-format on */

fp_address fp_address_of_ipv4(const void *four_bytes)
{
    fp_address address = BYTES([10] = 0xff, 0xff);
    memcpy(address.s6_addr + IPV4_OFFSET, four_bytes, 4);
    return address;
}

bool fp_address_parse(const char *text, fp_address *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = fp_address_of_ipv4(&ipv4);
    return true;
}

fp_address_text fp_address_format(const fp_address *address)
{
    fp_address_text shown;
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_OFFSET, shown.text, sizeof shown.text);
    else
        inet_ntop(AF_INET6, address, shown.text, sizeof shown.text);
    return shown;
}

bool fp_subnet_holds(const fp_subnet *subnet, const fp_address *address)
{
    unsigned whole = subnet->bits / 8, rest = subnet->bits % 8;
    const uint8_t *first = subnet->first.s6_addr;
    return IN6_IS_ADDR_V4MAPPED(&subnet->first) == IN6_IS_ADDR_V4MAPPED(address) &&
           memcmp(first, address->s6_addr, whole) == 0 &&
           (rest == 0 || (first[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}

fp_address fp_address_untunnel(const fp_address *address)
{
    if (fp_subnet_holds(&nat64, address))
        return fp_address_of_ipv4(address->s6_addr + IPV4_OFFSET);
    if (fp_subnet_holds(&six_to_four, address))
        return fp_address_of_ipv4(address->s6_addr + 2);
    return *address;
}

fp_address_kind fp_address_classify(const fp_address *address)
{
    fp_address end = fp_address_untunnel(address);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        if (fp_subnet_holds(&ranges[i].subnet, &end))
            return ranges[i].kind == FP_ADDRESS_PUBLIC || IN6_ARE_ADDR_EQUAL(&end, address)
                       ? ranges[i].kind
                       : FP_ADDRESS_UNUSABLE;
    return FP_ADDRESS_UNUSABLE;
}
