/* Requests for approval, put to the person behind the client. */
#pragma once

#include "fronts/mcp/call.h"

/* Whether a client with these capabilities can show a form. */
bool fp_mcp_can_elicit(const json_t *capabilities);

/* After a handshake the call waits for the answer: this is the method of its fp_asker. */
void fp_mcp_elicit_now(fp_asker *self, const char *approval_id);

/* A stateless call ends with this result instead, or NULL if the request is gone... */
json_t *fp_mcp_elicit_later(const char *approval_id);

/* ...and comes again with the answer, which this passes on. -1 if `state` is not ours. */
int fp_mcp_take_answer(fp_mcp_call *call, const char *state);
