/* The cluster's bucket, and this server as a member. */
#pragma once

#include "base/http_client.h"
#include "base/json.h"

/* Until the run ends. Pauses take no time. */
void join_cluster(void);

/* Answers if the request is for the bucket. A document is `document`, sealed; NULL for none. */
bool reply_as_bucket(const fp_http_request *request, const char *document, fp_http_reply *reply);

/* Its text, with a sandbox's usual settings unless it has some. NULL unless it is an object. */
const char *with_settings(json_t *document);
