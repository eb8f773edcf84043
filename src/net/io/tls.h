/* forkpen as a TLS client. Nothing is set up before the first use. */
#pragma once

#include "base/error.h"
#include "net/io/stream.h"

/* The system's file of trusted authorities, or NULL. */
const char *fp_tls_system_roots(void);

/*
 * Shakes hands, and verifies that the server is `host`, a name or an address. `roots` is a file of
 * authorities to trust instead of the system's, or NULL.
 */
int fp_tls_connect(fp_stream *server, const char *host, const char *roots, fp_error *err);

/* Fails with OpenSSL's last reason: "cannot <action>: ...". */
int fp_tls_fail(fp_error *err, const char *action);
