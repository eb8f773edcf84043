#include "fronts/mcp/methods.h"

#include "fronts/mcp/catalog.h"
#include "fronts/mcp/elicit.h"

enum {
    CACHE_MS = 5 * 60 * 1000
};

static json_t *introduction(const fp_mcp_service *service)
{
    g_autoptr(fp_settings) skilled = fp_mcp_skill_settings(service);
    return json_pack("{s{s{} so*} so}", "capabilities", "tools", "prompts",
                     skilled ? json_object() : NULL, "instructions", fp_mcp_instructions(service));
}

static json_t *initialize(fp_mcp_peer *peer, const fp_mcp_message *request)
{
    const char *wanted = json_string_value(json_object_get(request->params, "protocolVersion"));
    bool is_spoken = wanted && g_strv_contains(fp_mcp_handshake_versions, wanted);
    peer->can_elicit = fp_mcp_can_elicit(json_object_get(request->params, "capabilities"));
    json_t *result = introduction(&peer->service);
    json_object_update_new(result, json_pack("{ss so}", "protocolVersion",
                                             is_spoken ? wanted : *fp_mcp_handshake_versions,
                                             "serverInfo", fp_mcp_server_info()));
    return fp_mcp_result(request, result);
}

static json_t *cacheable(const fp_mcp_message *request, json_t *result)
{
    if (request->stateless_version)
        json_object_update_new(result,
                               json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "private"));
    return fp_mcp_result(request, result);
}

static json_t *discover(const fp_mcp_peer *peer, const fp_mcp_message *request)
{
    json_t *result = introduction(&peer->service);
    json_object_set_new(result, "supportedVersions", fp_mcp_all_versions());
    return cacheable(request, result);
}

static json_t *list_tools(const fp_mcp_peer *peer, const fp_mcp_message *request)
{
    const json_t *cursor = json_object_get(request->params, "cursor");
    if (cursor && !json_is_null(cursor))
        return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS,
                            "the list has one page; leave out cursor");
    return cacheable(request, json_pack("{so}", "tools", fp_mcp_catalog(&peer->service)));
}

static json_t *list_prompts(const fp_settings *skilled, const fp_mcp_message *request)
{
    return cacheable(request, json_pack("{s[{ss ss*}]}", "prompts", "name", skilled->skill.name,
                                        "description", skilled->skill.description));
}

static json_t *get_prompt(const fp_settings *skilled, const fp_mcp_message *request)
{
    if (g_strcmp0(json_string_value(json_object_get(request->params, "name")),
                  skilled->skill.name) != 0)
        return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS, "the only prompt is '%s'",
                            skilled->skill.name);
    return fp_mcp_result(request,
                         json_pack("{ss* s[{ss s{ss ss}}]}", "description",
                                   skilled->skill.description, "messages", "role", "user",
                                   "content", "type", "text", "text", skilled->skill.prompt));
}

json_t *fp_mcp_answer(fp_mcp_peer *peer, const fp_mcp_message *request)
{
    const char *method = request->method;
    if (g_str_equal(method, "tools/list"))
        return list_tools(peer, request);
    g_autoptr(fp_settings) skilled =
        g_str_has_prefix(method, "prompts/") ? fp_mcp_skill_settings(&peer->service) : NULL;
    if (skilled && g_str_equal(method, "prompts/list"))
        return list_prompts(skilled, request);
    if (skilled && g_str_equal(method, "prompts/get"))
        return get_prompt(skilled, request);
    if (g_str_equal(method, "server/discover"))
        return discover(peer, request);
    if (!request->stateless_version && g_str_equal(method, "initialize"))
        return initialize(peer, request);
    if (!request->stateless_version && g_str_equal(method, "ping"))
        return fp_mcp_result(request, json_object());
    return fp_mcp_error(request->id, FP_RPC_UNKNOWN_METHOD, "there is no method '%.64s'", method);
}
