/* The OpenAPI document: a fixed frame, and a path for each tool that the caller's manifest lists.
 */
#include "core/dispatch.h"
#include "fronts/http/routes.h"

#define JSON_OF(schema) \
    "{'application/json': {'schema': {'$ref': '#/components/schemas/" schema "'}}}"
#define BYTES "{'application/octet-stream': {}}"
#define FAILURE "'default': {'$ref': '#/components/responses/Failure'}"
#define STRING_IN(place, name, required, help)                                                \
    "{'in': '" place "', 'name': '" name "', 'required': " required ", 'description': '" help \
    "', 'schema': {'type': 'string'}}"

/* clang-format off */
static const char frame[] =
    "{'openapi': '3.1.0',"
    " 'info': {'title': 'forkpen', 'version': '" FP_VERSION "',"
    "          'license': {'name': 'Apache-2.0', 'identifier': 'Apache-2.0'}},"
    " 'servers': [{'url': '/'}],"
    " 'security': [{'token': []}],"
    " 'paths': {"
    "  '/healthz': {'get': {'operationId': 'health', 'summary': 'Say that the server is up.',"
    "    'security': [], 'responses': {'200': {'description': 'It is'}}}},"
    "  '/metrics': {'get': {'operationId': 'metrics', 'summary': 'Give metrics for Prometheus.',"
    "    'responses': {'200': {'description': 'The metrics', 'content': {'text/plain': {}}}, " FAILURE "}}},"
    "  '/v1/events': {'get': {'operationId': 'events', 'summary': 'Follow events.',"
    "    'parameters': [" STRING_IN("query", "sandbox", "false", "Only those of this sandbox") ","
                          STRING_IN("query", "after", "false", "Start after this id") ","
                          STRING_IN("header", "Last-Event-ID", "false", "The same, and wins") "],"
    "    'responses': {'200': {'description': 'Server-sent events', 'content': {'text/event-stream': {}}}, " FAILURE "}}},"
    "  '/v1/sandboxes/{sandbox}/files': {"
    "    'parameters': [" STRING_IN("path", "sandbox", "true", "Its name or id") ","
                          STRING_IN("query", "path", "true", "The file") "],"
    "    'get': {'operationId': 'download', 'summary': 'Read a file of any size.',"
    "      'responses': {'200': {'description': 'Its bytes', 'content': " BYTES "}, " FAILURE "}},"
    "    'put': {'operationId': 'upload', 'summary': 'Write a file of any size.',"
    "      'requestBody': {'content': " BYTES "},"
    "      'responses': {'200': {'$ref': '#/components/responses/Success'}, " FAILURE "}}}},"
    " 'components': {"
    "  'securitySchemes': {'token': {'type': 'http', 'scheme': 'bearer'}},"
    "  'parameters': {"
    "   'Key': " STRING_IN("header", "Idempotency-Key", "false", "Run the call at most once") ","
    "   'Wait': " STRING_IN("query", "wait", "false", "Wait this long for an approval, such as 30s") "},"
    "  'responses': {"
    "   'Success': {'description': 'The tool did its job', 'content': " JSON_OF("Envelope") "},"
    "   'Failure': {'description': 'It did not', 'content': " JSON_OF("Envelope") "}},"
    "  'schemas': {'Envelope': {'type': 'object', 'required': ['ok'], 'properties': {"
    "   'ok': {'type': 'boolean'}, 'tool': {'type': 'string'}, 'request_id': {'type': 'string'},"
    "   'input_sha256': {'type': 'string'}, 'output_sha256': {'type': 'string'},"
    "   'elapsed_ms': {'type': 'number'}, 'result': {'type': 'object'},"
    "   'error': {'type': 'object', 'required': ['code', 'message'], 'properties': {"
    "    'code': {'type': 'string'}, 'message': {'type': 'string'}}}}}}}}";

static const char operation[] =
    "{'parameters': [{'$ref': '#/components/parameters/Key'}, {'$ref': '#/components/parameters/Wait'}],"
    " 'responses': {'200': {'$ref': '#/components/responses/Success'}, " FAILURE "}}";
/* clang-format on */

static json_t *parse(const char *single_quoted)
{
    g_autofree char *text = g_strdelimit(g_strdup(single_quoted), "'", '"');
    return json_loads(text, 0, NULL);
}

static void add_tool(json_t *paths, const json_t *tool)
{
    json_t *name = json_object_get(tool, "name"), *post = parse(operation);
    g_autofree char *path = g_strconcat("/v1/tools/", json_string_value(name), NULL);
    json_object_update_new(post, json_pack("{sO sO s[O] s{s{s{sO}}}}", "operationId", name,
                                           "summary", json_object_get(tool, "description"), "tags",
                                           json_object_get(tool, "family"), "requestBody",
                                           "content", "application/json", "schema",
                                           json_object_get(tool, "input_schema")));
    json_object_set_new(paths, path, json_pack("{so}", "post", post));
}

static void describe(fp_http_request *request)
{
    g_autoptr(json_t) envelope = fp_dispatch(&request->access.caller, "manifest", NULL);
    const json_t *tools = json_object_get(json_object_get(envelope, "result"), "tools");
    if (!tools) {
        fp_http_reply_envelope(request, envelope);
        return;
    }
    g_autoptr(json_t) document = parse(frame);
    for (size_t i = 0; i < json_array_size(tools); i++)
        add_tool(json_object_get(document, "paths"), json_array_get(tools, i));
    fp_http_reply_json(request, 200, document);
}

const fp_http_route fp_route_openapi = { "GET", "/openapi.json", describe };
