/* HTTP clients that are lent for a request or two, so that their connections stay open. */
#pragma once

#include "base/http_client.h"

typedef fp_http_client fp_lent_client;

fp_lent_client *fp_client_borrow(void);
void fp_client_return(fp_lent_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_lent_client, fp_client_return)

/* Sends `request` to a path of the member. It and this one prove that they have the key. */
int fp_peer_send(const json_t *member, const char *target, fp_http_request request,
                 fp_http_reply *reply, fp_error *err);
