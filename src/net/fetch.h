/* One HTTP request that the server makes on a sandbox's behalf, under that sandbox's rules. */
#pragma once

#include "net/egress.h"
#include "net/io/http.h"

typedef struct {
    const char *method;
    const char *url;
    const json_t *headers; /* an object of strings, or NULL */
    const char *body;      /* or NULL */
    size_t body_size;
    size_t most_bytes; /* of the response's body */
    unsigned most_redirects;
} fp_fetch_request;

typedef struct {
    char *url; /* after redirects */
    fp_http *head;
    GString *body;
    bool truncated;
    bool was_sent; /* also on failure: a server may have acted on it */
} fp_fetched;

void fp_fetched_clear(fp_fetched *fetched);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_fetched, fp_fetched_clear)

int fp_fetch(fp_passage *passage, const fp_fetch_request *request, fp_fetched *fetched,
             fp_error *err);

/* Refuses headers that are malformed, or that are the connection's to set. */
int fp_fetch_check_headers(const json_t *headers, fp_error *err);
