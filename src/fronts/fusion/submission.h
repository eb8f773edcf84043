/* One request of SandboxFusion's: what it asks for, and the tool calls that carry it out. */
#pragma once

#include "fronts/http/route.h"

typedef struct {
    const char *names[4]; /* ends with NULL */
    const char *file;     /* that the code goes in; NULL for Python, which run_code takes */
    const char *compile[10], *run[3];
} fp_fusion_language;

/* It borrows from the request's body. */
typedef struct {
    const fp_fusion_language *language;
    json_t *code, *input, *files, *fetched; /* all but the first may be NULL */
    double compile_timeout_s, run_timeout_s;
    int64_t memory; /* 0 for the usual limit */
} fp_submission;

int fp_submission_read(json_t *body, fp_submission *submission, fp_error *err);

/* Gives the reply; or NULL if it could not be run, which says nothing of the code. */
json_t *fp_submission_run(fp_http_request *request, const fp_submission *submission, fp_error *err);

/* The reply for that case. */
json_t *fp_submission_failure(const fp_error *err);
