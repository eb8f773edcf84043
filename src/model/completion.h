/* What an endpoint answers. Servers differ in the details, and a model may write anything. */
#pragma once

#include "model/model.h"

/* `completion` is NULL if the answer was not JSON. `messages` is the conversation so far. */
int fp_completion_read(json_t *completion, const json_t *messages, fp_model_reply *reply,
                       fp_error *err);

/* The `messages` of a request. */
json_t *fp_completion_history(const fp_model_question *question);

/* The completion that a stream of chunks adds up to; NULL if the stream is broken or cut short. */
json_t *fp_completion_join(const char *events);

/* The message in an error's body, or NULL. */
const char *fp_completion_complaint(const json_t *body);

/* A string, or the `text` of an array's parts joined; NULL for anything else. */
json_t *fp_completion_text(json_t *content);
