/*
 * A call with an Idempotency-Key runs at most once for each token. That it ran is kept on disk for
 * a day. Its answer, which may hold secrets, is kept only in memory.
 */
#pragma once

#include "fronts/http/route.h"

/* Runs `call`, unless this key has; gives the envelope, or NULL. */
json_t *fp_once(fp_http_request *request, const char *key, json_t *(*call)(fp_http_request *),
                bool *replayed, fp_error *err);
