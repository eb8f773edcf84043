/* One `tools/call` while it runs. */
#pragma once

#include "fronts/mcp/peer.h"

typedef struct {
    fp_asker asker; /* first, so that its method can find the rest */
    fp_mcp_peer *peer;
    fp_mcp_message request;
    bool can_elicit;
    /* The tool's `connection`, and our end of it: shut to cancel, and written to on a reply. */
    int connection, far_end;
    gint64 started, progress_due;
    char *answer_failure; /* why the person's answer could not be carried out, or NULL */
} fp_mcp_call;

/* Does the call, and returns the response. */
json_t *fp_mcp_call_tool(fp_mcp_call *call);

/*
 * Sends the client a request, and returns its response, or NULL if instead the call was cancelled
 * or the approval was answered elsewhere. Takes over `params`.
 */
json_t *fp_mcp_call_ask(fp_mcp_call *call, const char *method, json_t *params,
                        const char *approval_id);
