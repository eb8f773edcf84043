/* One request as libmicrohttpd sees it. Only this folder's listener and replies know that library.
 */
#pragma once

#include <microhttpd.h>

#include "fronts/http/listener.h"
#include "fronts/http/route.h"

enum {
    FP_HTTP_SILENCE_S = 60
};

typedef struct fp_http_exchange {
    fp_http_request request;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    const fp_listener_request *listener;
    char *target;
    const char *token;
    size_t body_size;
} fp_http_exchange;

static inline int fp_http_socket(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* libmicrohttpd takes the time that a callback blocked for the client's silence. This forgets it.
 */
static inline void fp_http_restart_silence(struct MHD_Connection *connection)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)FP_HTTP_SILENCE_S);
}
