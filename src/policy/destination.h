/* Where a sandbox may connect: destinations, the rules that name them, and verdicts. Pure. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "policy/address.h"

enum {
    FP_LONGEST_HOST = 253
};

typedef struct {
    /* Lower-case ASCII with no final dot, or an address in its usual form with no brackets. */
    char host[FP_LONGEST_HOST + 1];
    bool is_address; /* `localhost` counts as 127.0.0.1 */
    fp_address address;
    uint16_t port;
} fp_destination;

/* HOST, HOST:PORT, [IPV6]:PORT or a bare IPv6 address. Spellings such as 0x7f.1 are refused. */
int fp_destination_parse(const char *text, uint16_t default_port, fp_destination *destination,
                         fp_error *err);

fp_destination fp_destination_at(const fp_address *address, uint16_t port);

typedef struct {
    char text[FP_LONGEST_HOST + sizeof "*.[]/128:65535"];
} fp_destination_text;

/* HOST:PORT, or HOST if the port is 0. It is also the rule that allows just this. */
fp_destination_text fp_destination_format(const fp_destination *destination);

typedef struct {
    enum {
        FP_DESTINATION_HOST,     /* example.org, 10.1.2.3 */
        FP_DESTINATION_WILDCARD, /* *.example.org */
        FP_DESTINATION_SUBNET,   /* 10.0.0.0/8 */
        FP_DESTINATION_PUBLIC,
        FP_DESTINATION_PRIVATE,
        FP_DESTINATION_PACKAGES,
    } kind;
    fp_destination named; /* a port of 0 is any */
    unsigned bits;        /* for a subnet */
} fp_destination_rule;

/* Of the hosts of `packages`, those that pip and uv, and npm, use unless told otherwise. */
extern const char *const fp_python_default_hosts[], *const fp_npm_default_hosts[];

/* Any of the forms above, with or without :PORT. `rule` may be NULL, to check only. */
int fp_destination_rule_parse(const char *text, fp_destination_rule *rule, fp_error *err);

/* The same for a rule that is to allow, which must also be one that can take effect. */
int fp_destination_rule_parse_allowing(const char *text, fp_destination_rule *rule, fp_error *err);

/* One spelling for each rule. */
fp_destination_text fp_destination_rule_format(const fp_destination_rule *rule);

/* By name for a name, and by address for an address. */
bool fp_destination_rule_matches(const fp_destination_rule *rule, const fp_destination *to);

typedef struct {
    const fp_destination_rule *allow, *deny;
    size_t allow_count, deny_count;
} fp_destination_rules;

typedef enum {
    FP_DESTINATION_ALLOWED,
    FP_DESTINATION_UNLISTED, /* a rule could allow it */
    FP_DESTINATION_DENIED,
} fp_destination_verdict;

/* Ask before a name is resolved: a DNS query is itself a message to the outside. */
fp_destination_verdict fp_destination_judge(const fp_destination_rules *rules,
                                            const fp_destination *to);

/* For an allowed name: whether it may lead to this address. */
fp_destination_verdict fp_destination_judge_address(const fp_destination_rules *rules,
                                                    const fp_destination *name,
                                                    const fp_address *address);
