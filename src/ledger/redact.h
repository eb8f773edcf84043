/* Takes the secrets of one call out of what is recorded about it. */
#pragma once

#include "base/json.h"

#define FP_REDACTED "[redacted]"

typedef struct fp_redactor fp_redactor;
fp_redactor *fp_redactor_new(void);
void fp_redactor_free(fp_redactor *redactor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_redactor, fp_redactor_free)

/* A stand-in that keeps only an object's keys. The strings in `secret` are looked for from now on.
 */
json_t *fp_redact_whole(fp_redactor *redactor, json_t *secret);

/* A copy without those strings, and without anything shaped like a credential. */
json_t *fp_redact(fp_redactor *redactor, json_t *value);

/* A copy of an object in which each base64 member, nested too, is redacted as its bytes. */
json_t *fp_redact_base64_members(fp_redactor *redactor, json_t *object);
