/* IP addresses, and what kind of place each leads to. Pure functions. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* An IPv4 address is held in its IPv4-mapped form, so that both spellings are one address. */
typedef struct in6_addr fp_address;

typedef enum {
    FP_ADDRESS_PUBLIC,
    FP_ADDRESS_PRIVATE,
    FP_ADDRESS_LOOPBACK,
    FP_ADDRESS_LINK_LOCAL, /* and the other addresses at which clouds hand out credentials */
    FP_ADDRESS_UNUSABLE,   /* unspecified, multicast, reserved, or a tunnel to any of the above */
} fp_address_kind;

typedef struct {
    fp_address first;
    unsigned bits; /* of all 128 */
} fp_subnet;

typedef struct {
    char text[INET6_ADDRSTRLEN];
} fp_address_text;

/* Four decimal numbers, or IPv6 without brackets or a zone. */
bool fp_address_parse(const char *text, fp_address *address);
fp_address_text fp_address_format(const fp_address *address);
fp_address fp_address_of_ipv4(const void *four_bytes);

fp_address_kind fp_address_classify(const fp_address *address);

/* The IPv4 address that a NAT64 or 6to4 address leads to, or else the address itself. */
fp_address fp_address_untunnel(const fp_address *address);

/* An IPv6 subnet holds no IPv4 address. */
bool fp_subnet_holds(const fp_subnet *subnet, const fp_address *address);
