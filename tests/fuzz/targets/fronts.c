/* What clients send. None of it gets as far as a tool. */
#include "core/args.h"
#include "core/dispatch.h"
#include "core/schema.h"
#include "fronts/cli/connection.h"
#include "fronts/cli/parse.h"
#include "fronts/e2b/multipart.h"
#include "fronts/e2b/rpc.h"
#include "fronts/fusion/submission.h"
#include "fronts/mcp/lines.h"
#include "http.h"
#include "stand_in.h"
#include "tools/custom/custom.h"

FUZZ(command_line)
{
    char **words = take_words();
    g_auto(fp_invocation) cli = { .caller.environment = (char *[]){ "A=1", NULL } };
    if (!succeeded(fp_cli_parse((int)g_strv_length(words), words, &cli, fuzz_err) == 0))
        return false;
    must_be_json(cli.args);
    if (cli.command && cli.command->tool)
        json_decref(fp_args_validate(cli.command->tool, FP_OPERATOR, cli.args, fuzz_err));
    return true;
}

SEEDS(command_line)
{
    SEED("-C", "a", "run", "--timeout=2s", "--memory", "1g", "--env", "A", "--pids", "9", "--",
         "b");
    SEED("workspace", "save", "a", "--json", "-h");
    SEED("diff", "-z", "--name-status", "a", "--", "b");
    SEED("snapshots", "rn", "a");
}

FUZZ(tool_arguments)
{
    const fp_tool *tool = fp_registry_find(take_text());
    json_t *args = take_json();
    if (!tool || !args || !succeeded(fp_args_check_size(args, fuzz_err) == 0))
        return false;
    g_autoptr(json_t) valid = fp_args_validate(tool, take_byte() & 1, args, fuzz_err);
    if (succeeded(valid))
        must_be_json(valid);
    return valid;
}

SEEDS(tool_arguments)
{
    SEED_JSON("run", "{'sandbox': 'a', 'argv': ['b'], 'env': {'C': 'd'}, 'timeout_s': '2s'}", "\1");
    SEED_JSON("read_file", "{'sandbox': 'a', 'path': 'b', 'offset': 1.0, 'max_bytes': '1k',"
                           "'encoding': 'base64'}");
    SEED_JSON("sandbox_create", "{'cpus': 1.5, 'frozen': true, 'labels': {'a': 'b'}}", "\1");
}

FUZZ(schema)
{
    json_t *given = take_json(), *value = take_json();
    g_autoptr(json_t) schema = given ? fp_schema_prepare(given, fuzz_err) : NULL;
    if (!given || !succeeded(schema) || !value)
        return false;
    bool fits = succeeded(fp_schema_check(schema, value, "value", fuzz_err) == 0);
    /* A prepared schema is stored, and must mean the same when it is prepared again. */
    g_autoptr(json_t) again = fp_schema_prepare(schema, fuzz_err);
    MUST(!again || fits == (fp_schema_check(again, value, "value", fuzz_err) == 0));
    return fits;
}

SEEDS(schema)
{
    SEED_JSON("{'type': 'object', 'required': ['a'], 'additionalProperties': false, 'properties': {"
              "'a': {'$ref': '#/$defs/b', 'maxLength': 3}, 'c': {'multipleOf': 0.5, 'minimum': 1,"
              "'exclusiveMaximum': 9}}, 'propertyNames': {'minLength': 1}, 'maxProperties': 2,"
              "'$defs': {'b': {'type': ['string', 'null'], 'pattern': '^a+$'}}}",
              "{'a': 'aa', 'c': 1.5}");
    SEED_JSON(
        "{'prefixItems': [{'const': 1}], 'items': {'oneOf': [{'enum': [[], {}]}, {'not': true}]},"
        "'uniqueItems': true, 'minItems': 1, 'allOf': [{'anyOf': [{'type': 'integer'}, {}]}]}",
        "[1.0, [], {}]");
}

FUZZ(tool_manifest)
{
    json_t *given = take_json();
    g_autoptr(json_t) manifest = given ? fp_manifest_prepare(given, fuzz_err) : NULL;
    if (!given || !succeeded(manifest))
        return false;
    fp_autotool tool = fp_custom_tool_new(manifest, false);
    g_autoptr(json_t) schema = fp_args_schema(tool, FP_AGENT);
    must_be_json(schema);
    return true;
}

SEEDS(tool_manifest)
{
    SEED_JSON(
        "{'name': 'a', 'description': 'b', 'command': ['c'], 'family': 'reads', 'timeout_s': 1,"
        "'input_schema': {'properties': {'d': {}}, 'required': ['d']}, 'output_schema': {}}");
    SEED_JSON("{'name': 'a', 'description': 'b', 'url': 'c', 'secret': 'd', 'input_schema': {}}");
}

__typeof__(fp_mcp_peer_receive) __real_fp_mcp_peer_receive;

STAND_IN(void, fp_mcp_peer_receive, fp_mcp_peer *peer, const fp_mcp_message *message)
{
    MUST(!message->method || !message->params || json_is_object(message->params));
    if (tools_have_stand_in())
        __real_fp_mcp_peer_receive(peer, message);
    else if (message->method && message->id)
        fp_mcp_peer_send(peer, fp_mcp_result(message, json_object()));
}

FUZZ(mcp_lines)
{
    fp_mcp_service service = { .agent.connection = -1 };
    int input = file_with(take_rest()), output = file_with((fuzz_bytes){ "" });
    MUST(fp_mcp_serve_stdio(&service, input, output, fuzz_err) == 0);
    g_autoptr(GString) said = fp_read_file(AT_FDCWD, fp_name_of_fd(output).text, 1 << 30);
    for (const char *line = said->str, *end; *line; line = end + 1) {
        MUST((end = rawmemchr(line, '\n')));
        g_autoptr(json_t) reply = json_loadb(line, (size_t)(end - line), JSON_ALLOW_NUL, NULL);
        MUST(json_object_get(reply, json_object_get(reply, "result") ? "id" : "error"));
    }
    return strstr(said->str, "\"result\"");
}

SEEDS(mcp_lines)
{
    SEED_JSON("{'jsonrpc': '2.0', 'id': 1, 'method': 'ping'}\r\n\n{'jsonrpc': '2.0', 'result': 1}\n"
              "{'jsonrpc': '2.0', 'id': 'a', 'method': 'server/discover', 'params': {'_meta': {"
              "'" FP_MCP_KEY("protocolVersion") "': '" FP_MCP_STATELESS_VERSION "',"
                                                "'" FP_MCP_KEY("clientCapabilities") "': {}}}}\n[");
}

static int begin_part(void *story, const char *filename, G_GNUC_UNUSED fp_error *err)
{
    g_string_append_printf(story, "<%s>", filename ? filename : "no file");
    return 0;
}

static void write_part(void *story, const char *data, size_t size)
{
    g_string_append_len(story, data, (gssize)size);
}

static int end_part(void *story, G_GNUC_UNUSED fp_error *err)
{
    g_string_append(story, "</>");
    return 0;
}

static GString *read_parts(const char *type, fuzz_bytes rest, uint8_t pace)
{
    g_autoptr(GString) story = g_string_new(NULL);
    g_autoptr(fp_multipart) reader = fp_multipart_new(
        type, (fp_multipart_sink){ begin_part, write_part, end_part, story }, fuzz_err);
    bool is_sound = reader;
    while (is_sound && rest.size > 0) {
        fuzz_bytes piece = next_piece(&rest, pace);
        is_sound = fp_multipart_feed(reader, piece.data, piece.size, fuzz_err) == 0;
    }
    is_sound = is_sound && fp_multipart_finish(reader, fuzz_err) == 0;
    return succeeded(is_sound) ? g_steal_pointer(&story) : NULL;
}

FUZZ(multipart)
{
    uint8_t pace = take_byte();
    const char *type = take_text();
    fuzz_bytes body = take_rest();
    g_autoptr(GString) whole = read_parts(type, body, 0), pieces = read_parts(type, body, pace);
    MUST(whole && pieces ? g_string_equal(whole, pieces) : whole == pieces);
    return whole;
}

SEEDS(multipart)
{
    SEED("\3multipart/form-data; boundary=\"b\"",
         "--b\r\nContent-Disposition: form-data; filename=\"a%22\\\\\"\r\n\r\ntext\r\n-\r\n"
         "--b\r\n\r\n\r\n--b--\r\n");
}

FUZZ(e2b_frames)
{
    fuzz_bytes bytes = take_rest();
    g_autoptr(GString) frames = g_string_new_len(bytes.data, (gssize)bytes.size);
    for (size_t offset = 0;;) {
        g_autoptr(json_t) message = NULL;
        int status = fp_rpc_take(frames, &offset, &message, fuzz_err);
        if (!succeeded(status >= 0) || status == 0)
            return offset == frames->len;
        MUST(json_is_object(message) && offset <= frames->len);
    }
}

SEEDS(e2b_frames)
{
    SEED_BYTES("\0\0\0\0\20{\"a\":null,\"b\":1}\0\0\0\0\0");
}

FUZZ(fusion_request)
{
    fp_submission submission;
    json_t *body = take_json();
    if (!json_is_object(body) || !succeeded(fp_submission_read(body, &submission, fuzz_err) == 0))
        return false;
    MUST(json_is_string(submission.code) && submission.run_timeout_s > 0 && submission.memory >= 0);
    return true;
}

SEEDS(fusion_request)
{
    SEED_JSON(
        "{'code': 'a', 'language': 'cpp', 'stdin': 'b', 'files': {'c': 'ZA==', 'e': null},"
        "'fetch_files': ['f'], 'compile_timeout': 1, 'run_timeout': 2.5, 'memory_limit_MB': 9}");
}

FUZZ(client_greeting)
{
    g_autoptr(fp_connection) connection =
        fp_connection_accept(copy_fd(socket_with(take_rest(), NULL)));
    if (!connection || !fp_connection_is_same_version(connection))
        return false;
    MUST((int)g_strv_length(connection->session.argv) == connection->session.argc);
    return true;
}

SEEDS(client_greeting)
{
    begin_seed();
    PUT_FRAME(FP_CLIENT_HELLO, "/project\0ls\0A=1\0", (fp_hello){ FP_VERSION, 1, 1 });
}
