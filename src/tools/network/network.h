#pragma once

#include "core/tool.h"
#include "net/audit.h"
#include "sandbox/settings.h"

#define FP_ALLOW_NET_ARG                                                                          \
    {                                                                                             \
        "allow_net", FP_STRINGS,                                                                  \
            "Where it may connect: HOST[:PORT], *.DOMAIN, a subnet, packages, public or private", \
            .role = FP_OPERATOR, .for_tenants = true                                              \
    }
#define FP_SECRETS_ARG                                                      \
    {                                                                       \
        "secrets", FP_STRINGS, "Stored secrets that it may use, by name",   \
            .role = FP_OPERATOR, .for_tenants = true, .names_secrets = true \
    }

/* Reads those two and `publish` into the settings of a new sandbox. */
int fp_network_options_read(const fp_call *call, fp_settings *settings, fp_error *err);

/* Writes a connection's row as if it were a call of a tool named `connection`. */
int fp_record_connection(const fp_net_row *row, fp_error *err);
