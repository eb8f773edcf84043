/* A request that is addressed to a port of a sandbox, where E2B has its daemons. */
#pragma once

#include "fronts/e2b/passes.h"
#include "fronts/e2b/wire.h"

enum {
    FP_E2B_ENVD_PORT = 49983,
    FP_E2B_INTERPRETER_PORT = 49999,
};

typedef struct {
    char sandbox[65]; /* empty in a signed URL */
    int port;         /* 0 if the request is not of this kind */
    bool is_by_name;  /* in its Host, and not in headers */
} fp_e2b_address;

fp_e2b_address fp_e2b_address_of(const fp_http_request *request);

/* The request's `state`, once it is admitted. */
typedef struct {
    fp_http_request *request;
    fp_pass pass;
    fp_settings *settings;
    void *work; /* the endpoint's own */
    GDestroyNotify free_work;
} fp_e2b_visit;

/* For a route's `admit`. */
unsigned fp_e2b_admit(fp_http_request *request, fp_error *err);

/* Takes over `work`, to free it with the request. */
void *fp_e2b_keep(fp_e2b_visit *visit, void *work, GDestroyNotify free_work);

/* These add the sandbox to `args`. The second calls the tool. */
json_t *fp_e2b_in_sandbox(const fp_e2b_visit *visit, json_t *args);
json_t *fp_e2b_call(const fp_e2b_visit *visit, const char *tool, json_t *args, fp_error *err);

/* Fails, in the words that the SDKs look for, if the sandbox has since been killed or paused. */
int fp_e2b_check_present(const fp_e2b_visit *visit, fp_error *err);

/* Replies with a REST error; or with that one, which may be its cause. */
void fp_e2b_fail(const fp_e2b_visit *visit, fp_error *err);

/* A sandbox has one user. NULL and "" stand for it. */
int fp_e2b_check_user(const fp_e2b_visit *visit, const char *name, fp_error *err);

/* Absolute: one that is relative, or NULL, starts at home. */
char *fp_e2b_path(const fp_e2b_visit *visit, const char *path);
