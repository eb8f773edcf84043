/* The other members, and messages to them. A member is {name, life, address}. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

#define FP_PEER_PATH "/v1/cluster/"
#define FP_PEER_HEADER "Forkpen-Member"
/* Tells a message from a client's request that is passed on, which may have any path. */
#define FP_MESSAGE_HEADER "Forkpen-Message"

enum {
    /* A member answers so, having done nothing, if it lacks what is meant or is draining. */
    FP_PEER_NOT_HERE = 421
};

/* By name, with or without this one. */
json_t *fp_peers(bool with_self, fp_error *err);

/* Returns 1 and the member that has this life, 0 if none has, or -1. */
int fp_peer_with_life(const char *life, json_t **member, fp_error *err);

typedef struct {
    const char *verb; /* see fronts/cluster/messages.c */
    json_t *body;
    int connection;   /* given up if this hangs up; or -1 */
    double timeout_s; /* 0 for none */
} fp_peer_message;

typedef struct {
    json_t *value;     /* NULL on failure */
    bool is_in_motion; /* it lacks what is meant, but is handing sandboxes over or taking some */
    bool may_have_acted;
    fp_error err;
} fp_peer_answer;

fp_peer_answer fp_peer_ask(const json_t *member, const fp_peer_message *message);

/* Calls `work` for each of `members`, several at a time. Gives what each returned, or null. */
json_t *fp_peers_each(const json_t *members, json_t *(*work)(const json_t *member, void *context),
                      void *context);

/* The same for one message, and its answers. */
json_t *fp_peers_ask(const json_t *members, const fp_peer_message *message);

/* Has the others pull the shared tables. One that does not hear does so by itself in a second. */
void fp_peers_announce(void);
