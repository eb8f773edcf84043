/* Bearer tokens. Only a hash of each is stored. */
#pragma once

#include "core/scope.h"

typedef struct {
    fp_role role;
    const char *folder; /* whose project an agent is given; NULL for none */
} fp_token_request;

/* Returns the token, which cannot be read again, and gives its id. */
char *fp_token_create(const fp_token_request *request, fp_id *id, fp_error *err);

/* What a token lets a caller do. It must not move once it is filled in. */
typedef struct {
    fp_id token;
    fp_caller caller;
    fp_scope scope;
    char *folder;
} fp_access;

/* `front` is the caller as far as the front knows it. An unknown token is denied. */
int fp_token_admit(const char *token, const fp_caller *front, fp_access *access, fp_error *err);

void fp_access_clear(fp_access *access);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_access, fp_access_clear)
