/* Finding addresses and reaching them, with no judgement: see net/dial.h for that. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"
#include "net/io/stream.h"
#include "policy/destination.h"

/* Of fp_address, in the order in which to try them. */
GArray *fp_resolve(const fp_destination *destination, const fp_patience *patience, fp_error *err);

int fp_address_family(const fp_address *address);

/* These three return -1 with errno set. A socket does not block. */
int fp_socket_new(const fp_address *address);
int fp_socket_connect(int socket, const fp_address *address, uint16_t port,
                      const fp_patience *patience);
int fp_socket_listen(int socket, const fp_destination *at);

/* Where a socket is bound. */
fp_destination fp_socket_place(int socket);

/* Also true if the kernel cannot tell. */
bool fp_address_is_this_hosts(const fp_address *address);

/* Connects to the first address that answers, which `*reached` then holds. */
fp_stream *fp_connect_any(const GArray *addresses, uint16_t port, const fp_patience *patience,
                          fp_address *reached);
