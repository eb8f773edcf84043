/* What E2B's REST endpoints share: bodies, errors, and finding the one that is meant. */
#pragma once

#include "fronts/http/route.h"

#define FP_E2B_FRONT "e2b"
#define FP_E2B_ACCOUNT "user"

enum {
    FP_E2B_MAX_BODY = 16 << 20
};

/* The SDKs choose the exception's class by the status, and some by its copy in the body. */
unsigned fp_e2b_status(const fp_error *err);
json_t *fp_e2b_error(unsigned status, const fp_error *err);
void fp_e2b_refuse(fp_http_request *request, unsigned status, const fp_error *err);

/* An object, without its null members: the SDKs send those for what is left out. */
json_t *fp_e2b_parse(const char *text, size_t size, fp_error *err);

/* Takes over `value`. */
int fp_e2b_reply(fp_http_request *request, unsigned status, json_t *value);
int fp_e2b_reply_nothing(fp_http_request *request);

/* A member that is a string, or NULL. */
const char *fp_e2b_text(const json_t *object, const char *name);
bool fp_e2b_text_is(const json_t *object, const char *name, const char *text);

/* RFC 3339, to the millisecond. */
json_t *fp_e2b_time(int64_t time_us);

/* Replies, or fails. `name` is what the `*` in its path stands for. */
typedef int fp_e2b_answer(fp_http_request *request, const char *name, json_t *body, fp_error *err);

typedef struct {
    const char *method, *path;
    fp_e2b_answer *answer;
} fp_e2b_endpoint;

/* The list ends with a zeroed entry. What is not in it is unsupported. */
int fp_e2b_dispatch(fp_http_request *request, const char *path, const fp_e2b_endpoint *endpoints,
                    fp_error *err);
