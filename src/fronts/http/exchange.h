/* One request as libmicrohttpd sees it. Only this folder's listener and replies know that library.
 */
#pragma once

#include <microhttpd.h>

#include "fronts/http/route.h"

typedef struct fp_http_exchange {
    fp_http_request request;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    const char *token;
    size_t body_size;
} fp_http_exchange;
