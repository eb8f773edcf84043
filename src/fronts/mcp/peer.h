/*
 * The translator's side of one client, whatever the transport. Each tool call has a thread, so that
 * the transport can go on reading.
 */
#pragma once

#include "fronts/mcp/message.h"

enum {
    /* The official SDKs, and Codex, give a call 60 s. */
    FP_MCP_DEFAULT_PATIENCE_S = 50,
    FP_MCP_PROGRESS_INTERVAL_US = G_USEC_PER_SEC,
};

/* What a client is offered. */
typedef struct {
    fp_caller agent;           /* makes the calls; it has a scope */
    const fp_caller *approver; /* whom the client's answers count as; NULL if it is not asked */
    const char *sandbox;       /* the default, if the scope has none; or NULL */
    bool all_tools;
    double patience_s; /* after which a command becomes a job */
} fp_mcp_service;

typedef struct fp_mcp_peer fp_mcp_peer;

struct fp_mcp_peer {
    fp_mcp_service service;
    char *session;   /* owned. Peers with the same one may cancel and answer each other's calls */
    bool can_elicit; /* as the handshake said */
    /* Called on any thread, one at a time. `response` is false for what comes ahead of one. */
    void (*send)(fp_mcp_peer *self, const char *text, const json_t *response);

    int bell; /* rung whenever a call has ended */
    GMutex lock;
    GCond ended;
    GQueue calls;
};

/* Call with the first four members set. The peer is to be closed also if this fails. */
int fp_mcp_peer_open(fp_mcp_peer *peer, fp_error *err);

/* Cancels its calls, and waits until they have ended. */
void fp_mcp_peer_close(fp_mcp_peer *peer);

/* Acts on a message that fp_mcp_parse accepted. A request's response is sent now or later. */
void fp_mcp_peer_receive(fp_mcp_peer *peer, const fp_mcp_message *message);

/* Takes over the message. */
void fp_mcp_peer_send(fp_mcp_peer *peer, json_t *message);

/* Reports the progress that is due, and returns whether any call is under way. */
bool fp_mcp_peer_tick(fp_mcp_peer *peer);

/* No more will come from the client, so nobody is to wait for its answers. */
void fp_mcp_peer_stop_asking(fp_mcp_peer *peer);
