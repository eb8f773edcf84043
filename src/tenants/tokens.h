/* Bearer tokens. Only a hash of each is stored. */
#pragma once

#include "core/scope.h"

typedef struct {
    fp_role role;
    const char *folder; /* whose project the administrator's agent is given; NULL for none */
    const char *tenant, *user, *sandbox; /* the last by id; each may be NULL */
    double ttl_s;                        /* 0 for ever */
    const char *parent; /* the id of the token that makes it, which it does not outlast; or NULL */
    const char *front;  /* the only one that takes it; NULL for all */
} fp_token_request;

/* Returns the token, which cannot be read again, and gives its id. */
char *fp_token_create(const fp_token_request *request, fp_id *id, fp_error *err);

/* Descriptions of those in force, oldest first. Here and below `tenant` is NULL for all. */
json_t *fp_token_list(const char *tenant, int64_t offset, int64_t limit, fp_error *err);

/* With all that it made. */
int fp_token_revoke(const char *tenant, const char *id, fp_error *err);

/* What a token lets a caller do. It must not move once it is filled in. */
typedef struct {
    fp_id token;
    fp_caller caller;
    fp_scope scope;
    char *folder, *tenant, *user;
    bool is_for_one_front;
} fp_access;

/* `front` is the caller as far as the front knows it. A token that is not in force is denied. */
int fp_token_admit(const char *token, const fp_caller *front, fp_access *access, fp_error *err);

/* The same for a caller who has proved in another way that it acts for the token with this id. */
int fp_token_admit_id(const char *id, const fp_caller *front, fp_access *access, fp_error *err);

/* The holder as an agent, for a model that it lends the token to. It borrows from `access`. */
int fp_access_as_agent(fp_access *access, fp_caller *agent, fp_error *err);

void fp_access_clear(fp_access *access);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_access, fp_access_clear)
