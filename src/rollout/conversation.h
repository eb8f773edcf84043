/* An agent's turns in its sandbox. A step is one of its messages, with the calls that it makes. */
#pragma once

#include "drive/actor.h"
#include "rollout/attempt.h"

typedef struct {
    const fp_attempt_plan *plan;
    const json_t *task;
    int64_t number; /* of the attempt */
    fp_http_client *client;
    fp_actor *actor;
    json_t *messages, *steps;
    json_t *difference; /* the first from the script, or NULL */
    int64_t prompt_tokens, completion_tokens;
    double tool_time_s;
    const char *reasoning_name; /* see fp_model_question */
    const char *stop_reason;
    const char *stage; /* where a failure lies */
} fp_conversation;

/* Until there is a stop reason. */
int fp_conversation_hold(fp_conversation *talk, fp_error *err);

/* The agent's last message if that called no tool, else NULL. */
const char *fp_conversation_answer(const fp_conversation *talk);
