/* Kubernetes through the caller's own kubectl, which knows every kind of credential. */
#pragma once

#include "core/tool.h"

typedef struct {
    const fp_caller *caller;
    const char *context, *namespace; /* or NULL for the kubeconfig's */
} fp_kubectl;

/* What it printed. `input` may be NULL; `words` end with NULL. */
GString *fp_kubectl_run(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err);

/* The same as JSON, which is an empty object if it printed nothing. */
json_t *fp_kubectl_json(const fp_kubectl *kubectl, json_t *input, const char *const *words,
                        fp_error *err);

#define FP_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* {context, namespace, server}, once that server has answered. */
json_t *fp_kubectl_locate(const fp_kubectl *kubectl, fp_error *err);

/* The member at the end of a path such as "status.active", or NULL. An array gives its first. */
json_t *fp_member_at(const json_t *object, const char *path);
const char *fp_text_at(const json_t *object, const char *path); /* "" if there is none */
