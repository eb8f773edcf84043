/*
 * Questions that wait for the operator, and their answers. They are rows of the database, so they
 * outlive the server. Safe on any thread; never wait while holding a sandbox.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"

enum {
    FP_MOST_PENDING = 100 /* in one realm */
};

/* Nothing in it but `identity` may hold a secret. */
typedef struct {
    const char *kind;     /* "call", "review", "apply" or "host" */
    const char *realm;    /* the sandbox's: see fp_settings */
    const fp_id *sandbox; /* or NULL */
    /* With those three, all that an answer is bound to. Only a hash is kept. */
    const char *identity;
    const char *subject; /* one line: what is wanted */
    const char *why;     /* one line: why it needs an answer */
    json_t *rules;       /* strings for "always" to store; NULL if it can only be allowed once */
    json_t *shown;       /* an object with more for the operator to read, or NULL */
    json_t *effect;      /* what approving has to carry out, or NULL */
    const fp_id *fork;   /* a sandbox that is needed only as long as the question, or NULL */
    double pending_s, always_s; /* as in the policy */
} fp_question;

typedef enum {
    FP_APPROVAL_NONE, /* never asked, expired, or used */
    FP_APPROVAL_PENDING,
    FP_APPROVAL_APPROVED,
    FP_APPROVAL_DENIED,
} fp_approval_state;

const char *fp_approval_state_name(fp_approval_state state);

typedef struct {
    fp_approval_state state;
    char id[13];
    char *reason;   /* of a denial, or NULL */
    json_t *effect; /* or NULL */
} fp_answer;

void fp_answer_clear(fp_answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_answer, fp_answer_clear)

/* Where the question stands. An answer is given to one caller, and is then gone. */
int fp_approval_take(const fp_question *question, fp_answer *answer, fp_error *err);

/* The same, but a question that is not in the queue is put there. */
int fp_approval_ask(const fp_question *question, fp_answer *answer, fp_error *err);

/*
 * Returns the state once it is not pending, or at `deadline` (see base/clock.h), or when `fd`,
 * which may be -1, hangs up or has one of the poll `events`. It uses no answer up.
 */
fp_approval_state fp_approval_wait(const char *id, gint64 deadline, int fd, short events);

/* Fails, as asking would, if the realm has its fill of pending questions. */
int fp_approvals_check_room(const char *realm, fp_error *err);

/* Takes a question out of the queue. */
void fp_approval_withdraw(const char *id);

typedef struct {
    bool approved;
    bool always;
    const char *reason; /* or NULL */
    json_t *effect;     /* replaces the question's, unless NULL */
} fp_reply;

/* Answers a pending question. */
int fp_approval_answer(const char *id, const fp_reply *reply, fp_error *err);

/* Descriptions of the pending questions, oldest first, without what is `shown`. `realm` is NULL for
 * all. */
json_t *fp_approvals_list(const char *realm, size_t offset, size_t limit, fp_error *err);

/* The whole description of one, in any state; and its effect, unless `effect` is NULL. */
json_t *fp_approval_describe(const char *id, json_t **effect, fp_error *err);

/* The same, but one outside `realm`, unless that is NULL, is not found. */
json_t *fp_approval_describe_in(const char *realm, const char *id, json_t **effect, fp_error *err);

/* For the server, as it starts: has the forks expire that no question came to hold. */
int fp_approvals_recover(fp_error *err);

/* For the server: forgets what has expired; and ends every wait, now and from now on. */
void fp_approvals_expire(void);
void fp_approvals_close(void);
bool fp_approvals_are_closed(void);
