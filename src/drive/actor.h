/*
 * Runs tool calls as one sandbox's agent: each passes the gate and is in the ledger, and none can
 * name another sandbox, or a tool or an argument that was not offered.
 */
#pragma once

#include "core/scope.h"

typedef struct {
    fp_caller caller; /* set its asker, approval_wait_s or attachment as needed */
    json_t *tools;    /* what is offered, as OpenAI's function schemas */
    double timeout_s; /* the most that a call may ask for, and gets by default; 0 for the usual */
    json_t *env;      /* borrowed, or NULL: a call's `env`, where its text must not show that */
    fp_scope *scope;  /* its own */
} fp_actor;

/*
 * Offers those of `tools` that the sandbox's policy and skill permit. NULL means the shell, the
 * file tools and what else the skill declares. It borrows from `giver`, whose leaving ends a call.
 */
fp_actor *fp_actor_new(const fp_caller *giver, const char *sandbox, const char *const *tools,
                       fp_error *err);
void fp_actor_free(fp_actor *actor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_actor, fp_actor_free)

/* Fails unless each is a tool that an agent can call in a sandbox. */
int fp_actor_check_tools(const char *tenant, const char *const *tools, fp_error *err);

/* The envelope. One for a call that was not offered has no request_id. */
json_t *fp_actor_call(const fp_actor *actor, const char *tool, json_t *args);

/* The same for a tool call in a model's message, which may be malformed. */
json_t *fp_actor_answer(const fp_actor *actor, const json_t *tool_call);

/* What a model is shown of an envelope, as JSON text: nothing that differs from run to run. */
json_t *fp_observation(json_t *envelope);

/* Whether a call failed through no fault of the agent's: forkpen or the machine could not do it. */
bool fp_actor_was_let_down(const fp_actor *actor, const json_t *envelope, fp_error *err);
