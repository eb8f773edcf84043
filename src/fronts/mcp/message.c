#include "fronts/mcp/message.h"

const char *const fp_mcp_handshake_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", NULL };

json_t *fp_mcp_all_versions(void)
{
    json_t *versions = fp_json_strings((char *const *)fp_mcp_handshake_versions);
    json_array_insert_new(versions, 0, json_string(FP_MCP_STATELESS_VERSION));
    return versions;
}

json_t *fp_mcp_server_info(void)
{
    return json_pack("{ss ss}", "name", "forkpen", "version", FP_VERSION);
}

json_t *fp_mcp_result(const fp_mcp_message *request, json_t *result)
{
    if (request->stateless_version)
        json_object_update_missing_new(result,
                                       json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                 FP_MCP_KEY("serverInfo"), fp_mcp_server_info()));
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", request->id, "result", result);
}

json_t *fp_mcp_error(json_t *id, fp_rpc_code code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    /* Unlike JSON-RPC, MCP has no null id, and its clients would drop the message. */
    return json_pack("{ss sO* s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", fp_json_bytes(text));
}

json_t *fp_mcp_request(const char *id, const char *method, json_t *params)
{
    return json_pack("{ss ss* ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params",
                     params);
}

json_t *fp_mcp_unsupported_version(json_t *id, const char *requested)
{
    json_t *reply = fp_mcp_error(id, FP_RPC_UNSUPPORTED_VERSION,
                                 "the protocol version '%.32s' is not supported", requested);
    json_object_set_new(json_object_get(reply, "error"), "data",
                        json_pack("{so so}", "supported", fp_mcp_all_versions(), "requested",
                                  fp_json_bytes(requested)));
    return reply;
}

static bool is_well_formed(const fp_mcp_message *message)
{
    const json_t *whole = message->whole;
    if (g_strcmp0(json_string_value(json_object_get(whole, "jsonrpc")), "2.0") != 0)
        return false;
    if (!message->method)
        return json_object_get(whole, "result") || json_object_get(whole, "error");
    return json_object_get(whole, "id") == message->id &&
           (!message->params || json_is_object(message->params));
}

static json_t *check_revision(fp_mcp_message *request)
{
    const json_t *version = json_object_get(request->meta, FP_MCP_KEY("protocolVersion"));
    if (!version && !g_str_equal(request->method, "server/discover"))
        return NULL;
    request->stateless_version = json_string_value(version);
    if (json_is_string(version) &&
        !g_str_equal(request->stateless_version, FP_MCP_STATELESS_VERSION))
        return fp_mcp_unsupported_version(request->id, request->stateless_version);
    if (json_is_string(version) &&
        json_is_object(json_object_get(request->meta, FP_MCP_KEY("clientCapabilities"))))
        return NULL;
    return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS, "_meta needs both %s and %s",
                        FP_MCP_KEY("protocolVersion"), FP_MCP_KEY("clientCapabilities"));
}

json_t *fp_mcp_parse(const char *text, size_t size, fp_mcp_message *message)
{
    fp_error err;
    json_error_t fault;
    *message = (fp_mcp_message){ 0 };
    if (fp_json_check_weight(text, size, &err) < 0)
        return fp_mcp_error(NULL, FP_RPC_BAD_REQUEST, "%s", err.message);
    json_t *whole =
        json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    json_t *id = json_object_get(whole, "id"), *params = json_object_get(whole, "params");
    *message = (fp_mcp_message){ whole, json_is_string(id) || json_is_number(id) ? id : NULL,
                                 json_string_value(json_object_get(whole, "method")), params,
                                 json_object_get(params, "_meta") };
    if (!whole)
        return fp_mcp_error(NULL, FP_RPC_PARSE_ERROR, "the message is not JSON: %s", fault.text);
    if (!is_well_formed(message))
        return fp_mcp_error(message->id, FP_RPC_BAD_REQUEST,
                            "send one JSON-RPC 2.0 message at a time, with an object as params");
    return message->method && message->id ? check_revision(message) : NULL;
}

void fp_mcp_message_clear(fp_mcp_message *message)
{
    json_decref(message->whole);
}
