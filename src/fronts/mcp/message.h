/*
 * JSON-RPC as MCP uses it. Two revisions are spoken: the one that opens with `initialize`, and the
 * stateless one, in which each request says who sends it.
 */
#pragma once

#include <stdbool.h>

#include "core/args.h"

#define FP_MCP_KEY(name) "io.modelcontextprotocol/" name

enum {
    FP_MCP_MAX_MESSAGE = FP_ARGS_MAX_BYTES,
};

typedef enum {
    FP_RPC_PARSE_ERROR = -32700,
    FP_RPC_BAD_REQUEST = -32600,
    FP_RPC_UNKNOWN_METHOD = -32601,
    FP_RPC_BAD_PARAMS = -32602,
    FP_RPC_INTERNAL_ERROR = -32603,
    FP_RPC_HEADER_MISMATCH = -32020,
    FP_RPC_UNSUPPORTED_VERSION = -32022,
} fp_rpc_code;

typedef struct {
    json_t *whole;      /* owns the rest */
    json_t *id;         /* NULL in a notification */
    const char *method; /* NULL in a response */
    json_t *params;     /* an object, or NULL; as is `meta` */
    json_t *meta;
    const char *stateless_version; /* NULL after a handshake */
} fp_mcp_message;

/* Returns NULL, or the error to send. Either way the message is to be cleared. */
json_t *fp_mcp_parse(const char *text, size_t size, fp_mcp_message *message);

void fp_mcp_message_clear(fp_mcp_message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_mcp_message, fp_mcp_message_clear)

/* The response to a request. It takes over `result`. */
json_t *fp_mcp_result(const fp_mcp_message *request, json_t *result);

/* `id` is NULL if the request had none that could be read. */
json_t *fp_mcp_error(json_t *id, fp_rpc_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A request, or with no `id` a notification. It takes over `params`. */
json_t *fp_mcp_request(const char *id, const char *method, json_t *params);

json_t *fp_mcp_server_info(void);

/* Those that open with a handshake, newest first, and the stateless one. */
extern const char *const fp_mcp_handshake_versions[];
#define FP_MCP_STATELESS_VERSION "2026-07-28"

json_t *fp_mcp_unsupported_version(json_t *id, const char *requested);
json_t *fp_mcp_all_versions(void);
