#pragma once

#include "base/http_client.h"

/* Until the run ends, `make` answers each of the server's own requests, on that one's thread. */
void reply_with(void (*make)(const fp_http_request *request, fp_http_reply *reply));
