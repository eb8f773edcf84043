/* The control plane's endpoints, and what they share. */
#pragma once

#include "fronts/e2b/wire.h"

/* What E2B keeps about a sandbox is in labels, beside its metadata. */
#define FP_E2B_LABELS "forkpen."
#define FP_E2B_FRONT_LABEL FP_E2B_LABELS "front"
#define FP_E2B_TEMPLATE_LABEL FP_E2B_LABELS "template"
#define FP_E2B_ON_TIMEOUT_LABEL FP_E2B_LABELS "on_timeout"

/* The SDKs refuse to ask for what is newer than the daemon in the sandbox. */
#define FP_E2B_ENVD_VERSION "0.6.4"

fp_e2b_answer fp_e2b_create, fp_e2b_connect, fp_e2b_fork, fp_e2b_set_timeout, fp_e2b_pause,
    fp_e2b_kill;
fp_e2b_answer fp_e2b_info, fp_e2b_list, fp_e2b_metrics;
fp_e2b_answer fp_e2b_snapshot, fp_e2b_list_snapshots, fp_e2b_remove_snapshot;
fp_e2b_answer fp_e2b_find_template, fp_e2b_update_network;

/* Calls a tool that takes nothing but the sandbox. */
json_t *fp_e2b_call_on(fp_http_request *request, const char *tool, const char *sandbox,
                       fp_error *err);

/* The same for whether it worked; it takes over `args`. */
int fp_e2b_do(fp_http_request *request, const char *tool, json_t *args, fp_error *err);

/* The members that every description has, from `sandbox_info`'s. */
json_t *fp_e2b_identity(const fp_http_request *request, const json_t *sandbox);

/* Refuses a request that says, in its member `name`, that it wants memory kept. */
int fp_e2b_refuse_memory(const json_t *body, const char *name, fp_error *err);

/* Calls `sandbox_create` with `options`, and with what the template stands for. */
json_t *fp_e2b_instantiate(fp_http_request *request, const char *template, json_t *options,
                           fp_error *err);

/* By its id or its name. */
bool fp_e2b_is_snapshot(fp_http_request *request, const char *name);

/* What a request asks of a sandbox's way out. */
typedef struct {
    const json_t *allow; /* rules, or NULL */
    bool only_those;
    bool is_public;
} fp_e2b_network;

int fp_e2b_network_read(const json_t *network, const json_t *internet, fp_e2b_network *wanted,
                        fp_error *err);
int fp_e2b_network_apply(fp_http_request *request, const char *sandbox,
                         const fp_e2b_network *wanted, fp_error *err);

/* The request's `limit`. */
int64_t fp_e2b_page_size(const fp_http_request *request, fp_error *err);

/* The members `name` of all the pages of a tool's listing. Takes over `args`. */
json_t *fp_e2b_all_pages(fp_http_request *request, const char *tool, json_t *args, const char *name,
                         fp_error *err);
