/* What the fronts pass between a client and a sandbox that is running something. */
#include "code/protocol.h"
#include "code/transcript.h"
#include "fronts/e2b/pids.h"
#include "fronts/mcp/message.h"
#include "http.h"
#include "net/gateway.h"
#include "stand_in.h"
#include "transfer/protocol.h"

#define AND_CLOSE "\nConnection: close"
#define MARK FP_MARK_LEAD ID

/* Taken before the request, whose tool may have a thread of its own. */
static fuzz_bytes said;
static uint8_t pace;
static int port_server;

static const GString *ask(const char *head, const char *body, fuzz_tool *tools)
{
    char *json = keep(g_strdelimit(g_strdup(body), "'", '"'), g_free);
    g_autofree char *closing = g_strconcat(head, AND_CLOSE, NULL);
    stand_in_for_tools(tools);
    return serve(LONE_SERVER, make_request(closing, TEXT_BYTES(json)), true);
}

static json_t *run_really(const fp_caller *caller, const fp_tool *tool, json_t *args, fp_error *err)
{
    fp_autopolicy policy = fp_policy_parse("{}", err);
    g_autoptr(json_t) result = json_object(), details = json_object();
    fp_call call = { tool,
                     caller,
                     .args = args,
                     .result = result,
                     .details = details,
                     .policy = policy,
                     .sandbox = { ID } };
    return tool->run(&call, err) < 0 ? NULL : g_steal_pointer(&result);
}

STAND_IN(fp_egress *, fp_gateway_find, const fp_id *sandbox)
{
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    return fp_egress_new(sandbox, settings);
}

STAND_IN(fp_stream *, fp_inside_connect, G_GNUC_UNUSED fp_inside *inside,
         G_GNUC_UNUSED const fp_destination *to, const fp_patience *patience)
{
    return fp_stream_new(copy_fd(port_server), patience);
}

static bool has_header(const GString *reply, const char *pattern)
{
    const char *end = strstr(reply->str, "\r\n\r\n");
    g_autofree char *head = g_strndup(reply->str, end ? (size_t)(end - reply->str) : 0);
    g_autofree char *line = g_strconcat("\n(", pattern, ")", NULL);
    return g_regex_match_simple(line, head, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The input is how the port is asked, and what the server on it answers. */
FUZZ(port_reply)
{
    uint8_t how = take_byte();
    const char *method = how & 2 ? "HEAD" : "GET";
    bool is_by_name = how & 1;
    g_autofree char *head =
        g_strdup_printf("%s / HTTP/1.1\nE2B-Traffic-Access-Token: traffic\nHost: %s", method,
                        is_by_name ? "80-" ID ".a.example"
                                   : "localhost:1\nE2b-Sandbox-Id: " ID "\nE2b-Sandbox-Port: 80");
    port_server = socket_with(take_rest(), NULL);
    const GString *reply = ask(head, "", run_really), *body = body_of(reply, method);
    MUST(!has_header(reply, "x-accel-|x-sendfile|alt-svc:|set-cookie:[^\n]*; *domain *="));
    if (!is_by_name && body && !g_str_has_prefix(reply->str, "HTTP/1.1 5") &&
        !g_str_has_prefix(reply->str, "HTTP/1.1 413"))
        MUST(has_header(reply, "Content-Security-Policy: sandbox;") &&
             !has_header(reply, "set-cookie:"));
    return body && g_str_equal(body->str, "text");
}

SEEDS(port_reply)
{
    for (uint8_t how = 0; how < 4; how++) {
        begin_seed();
        PUT_VALUE(how);
        PUT("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nSet-Cookie: a=b; Domain=example\r\n"
            "X-Accel-Redirect: /a\r\nAlt-Svc: clear\r\nETag: \xff\r\n");
        if (how & 2)
            PUT("Content-Length: 4\r\n\r\n");
        else
            PUT("Transfer-Encoding: chunked\r\n\r\n4\r\ntext\r\n0\r\n\r\n");
    }
    SEED("\1HTTP/1.1 304 Not Modified\r\n\r\n");
    SEED("\1HTTP/1.1 204 No Content\r\n\r\n");
}

/* A Connect stream is whole frames of JSON, of which the last, and no other, says that it is. */
static json_t *messages_in(const GString *reply)
{
    const GString *body = body_of(reply, "POST");
    json_t *messages = keep(json_array(), (GDestroyNotify)json_delete);
    MUST(body && body->len > 0);
    for (const char *frame = body->str, *end = frame + body->len; frame < end;) {
        guint32 size;
        MUST(end - frame > (ptrdiff_t)sizeof size);
        memcpy(&size, frame + 1, sizeof size);
        size = GUINT32_FROM_BE(size);
        const char *text = frame + 1 + sizeof size;
        MUST(size <= end - text && *frame == (text + size == end ? 2 : 0));
        MUST(json_array_append_new(messages, json_loadb(text, size, JSON_ALLOW_NUL, NULL)) == 0);
        frame = text + size;
    }
    return messages;
}

static const json_t *ending;

static json_t *run_job(G_GNUC_UNUSED const fp_caller *caller, const fp_tool *tool, json_t *args,
                       G_GNUC_UNUSED fp_error *err)
{
    if (!g_str_equal(tool->name, "job_follow"))
        return json_pack("{ss}", "job_id", "a");
    size_t offset = (size_t)json_integer_value(json_object_get(args, "stdout_offset"));
    size_t size = MIN(said.size - offset, 1 + pace + said.size / 8);
    g_autofree char *encoded = g_base64_encode((guchar *)said.data + offset, size);
    json_t *news = json_pack("{s{ss} sI sb}", "output", "stdout", encoded, "stdout_offset",
                             (json_int_t)offset + size, "eof", offset + size == said.size);
    json_object_update_missing(news, (json_t *)ending);
    return news;
}

/* The input is how a command ends, why, and what it prints. All of that must reach the client. */
FUZZ(e2b_process)
{
    pace = take_byte();
    int exit_code = take_byte(), signal_number = take_byte();
    g_autoptr(json_t) end =
        json_pack("{si si sb so}", "exit_code", exit_code, "signal", signal_number, "timed_out",
                  pace & 1, "message", fp_json_bytes(take_text()));
    ending = end;
    said = take_rest();
    json_t *messages =
        messages_in(ask(STREAM("process.Process/Start"), "{'process': {'cmd': 'a'}}", run_job));
    g_autoptr(GString) printed = g_string_new(NULL);
    size_t index, size;
    json_t *message;
    int reported = INT_MIN;
    json_array_foreach (messages, index, message) {
        const char *encoded = "";
        json_unpack(message, "{s{s{ss}}}", "event", "data", "stdout", &encoded);
        json_unpack(message, "{s{s{si}}}", "event", "end", "exitCode", &reported);
        g_autofree guchar *bytes = g_base64_decode(encoded, &size);
        g_string_append_len(printed, (char *)bytes, (gssize)size);
    }
    MUST(printed->len == said.size && memcmp(printed->str, said.data, said.size) == 0);
    bool has_failed = json_object_get(json_array_get(messages, index - 1), "error");
    MUST(has_failed || reported == (signal_number ? -1 : exit_code));
    return !has_failed;
}

SEEDS(e2b_process)
{
    SEED("\2\1\11out of \xffmemory", "caf\xc3\xa9 \xff");
}

static json_t *run_code(const fp_caller *caller, const fp_tool *tool, G_GNUC_UNUSED json_t *args,
                        G_GNUC_UNUSED fp_error *err)
{
    if (g_str_equal(tool->name, "read_file")) {
        g_autofree char *encoded = g_base64_encode((guchar *)said.data, said.size);
        return json_pack("{ss}", "content", encoded);
    }
    if (!g_str_equal(tool->name, "run_code"))
        return json_object();
    fp_frames frames[] = { fp_frames_new(&(fp_id){ ID }), fp_frames_new(&(fp_id){ ID }) };
    g_auto(fp_transcript) transcript = fp_transcript_new(1 << 20, caller->code_listener);
    transcript.frames = frames;
    fp_transcript_add(&transcript, 0, said.data, said.size);
    fp_transcript_flush(&transcript);
    g_autoptr(GString) text = fp_capture_text(&transcript.output[0]);
    json_t *result = json_pack(
        "{so ss sO si s{si}}", "stdout", json_stringn_nocheck(text->str, text->len), "stderr", "",
        "files", transcript.files, "exit_code", transcript.status, "usage", "wall_time_s", 1);
    fp_transcript_report(&transcript, result);
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        fp_frames_clear(&frames[i]);
    return result;
}

#define MCP_CALL(tool, args)                                                                     \
    {                                                                                            \
        AS_BEARER("POST /mcp?tools=all&sandbox=" ID)                                             \
        "\nMcp-Method: tools/call\nMcp-Name: " tool "\nMCP-Protocol-Version: " MCP_VERSION,      \
            "{'jsonrpc': '2.0', 'id': 1, 'method': 'tools/call', 'params': {'name': '" tool "'," \
            "'arguments': " args ", '_meta': {" MCP_FACTS "}}}"                                  \
    }
#define MCP_VERSION FP_MCP_STATELESS_VERSION
#define MCP_FACTS                                        \
    "'" FP_MCP_KEY("protocolVersion") "': '" MCP_VERSION \
                                      "', '" FP_MCP_KEY("clientCapabilities") "': {}"

static const struct {
    const char *head, *body;
} code_requests[] = {
    MCP_CALL("run_code", "{'code': 'a'}"),
    MCP_CALL("read_file", "{'path': 'a.png'}"),
    { INSIDE("49999", "POST /execute"), "{'code': 'a'}" },
    { AS_BEARER("POST /run_code"), "{'code': 'a', 'language': 'python'}" },
    { AS_BEARER("POST /v1/tools/run_code"), "{'code': 'a'}" },
};

static void must_be_object(const char *text, size_t size)
{
    json_error_t fault;
    g_autoptr(json_t) value = json_loadb(text, size, JSON_ALLOW_NUL, &fault);
    MUST(json_is_object(value) || json_error_code(&fault) == json_error_stack_overflow);
}

/* The input is a front, and what the code prints. No output may keep a front from answering. */
FUZZ(code_output)
{
    size_t choice = take_byte() % G_N_ELEMENTS(code_requests);
    said = take_rest();
    const GString *reply = ask(code_requests[choice].head, code_requests[choice].body, run_code);
    const GString *body = body_of(reply, "POST");
    MUST(body && g_str_has_prefix(reply->str, "HTTP/1.1 200"));
    if (!has_header(reply, "Content-Type: application/x-ndjson")) {
        must_be_object(body->str, body->len);
        return strstr(body->str, "image/png");
    }
    MUST(g_str_is_ascii(body->str) && g_str_has_suffix(body->str, "\"end_of_execution\"}\n"));
    for (const char *line = body->str, *end; (end = strchr(line, '\n')); line = end + 1)
        must_be_object(line, (size_t)(end - line));
    return true;
}

SEEDS(code_output)
{
    for (uint8_t choice = 0; choice < (uint8_t)G_N_ELEMENTS(code_requests); choice++) {
        begin_seed();
        PUT_VALUE(choice);
        PUT_JSON(
            "\x89PNG\r\n\x1a\n" MARK "={'type':'result','png':'iVBORw0KGgo=','json':[1]}\n" MARK
            "={'type':'error','name':'\\u0000'}\n" MARK
            "={'type':'file','path':'a','content':'YQ=='}\n" MARK "={'type':'done','status':1}\n");
    }
}

/* The input is a request, and what forkpen-files says: see the stand-in in transfer.c. */
FUZZ(e2b_files)
{
    static const char *const heads[] = { UNARY("filesystem.Filesystem/ListDir"),
                                         UNARY("filesystem.Filesystem/MakeDir"),
                                         STREAM("filesystem.Filesystem/WatchDir"),
                                         INSIDE("49983", "GET /files?path=a") };
    const char *head = heads[take_byte() % G_N_ELEMENTS(heads)];
    const GString *reply = ask(head, "{'path': '/a', 'includeEntry': true}", run_really);
    if (strstr(head, "WatchDir"))
        return messages_in(reply);
    const GString *body = body_of(reply, "POST");
    if (has_header(reply, "Content-Type: application/octet-stream"))
        MUST(has_header(reply, "Content-Disposition: attachment"));
    else
        must_be_object(body->str, body->len);
    return g_str_has_prefix(reply->str, "HTTP/1.1 200");
}

SEEDS(e2b_files)
{
    for (uint8_t choice = 0; choice < 3; choice++) {
        begin_seed();
        PUT_VALUE(choice);
        if (choice == 2)
            PUT_BARE_FRAME(FP_FRAME_END, "");
        for (int entries = choice == 1 ? 1 : 2; entries > 0; entries--)
            PUT_FRAME(FP_FRAME_STATUS, "/a/\xff\0b\0/b\0",
                      (fp_status_frame){ S_IFLNK | 0755, 1, 1, .event = entries, S_IFDIR });
        PUT_FRAME(FP_FRAME_DONE, "", (int64_t){ 1 });
    }
    SEED_BYTES("\3");
    PUT_BARE_FRAME(FP_FRAME_DATA, "text");
    PUT_BARE_FRAME(FP_FRAME_END, "");
    PUT_FRAME(FP_FRAME_DONE, "", (fp_read_done){ 4, 0, 1 });
}

/* Every sandbox has these two. */
STAND_IN(json_t *, fp_pids_list, G_GNUC_UNUSED const fp_id *sandbox)
{
    return json_pack("[{si ss s{}} {si ss ss sb s{}}]", "pid", 1, "job_id", "piped", "config",
                     "pid", 2, "job_id", "typed", "tag", "a", "pty", true, "config");
}

static bool is_steered;

static json_t *steer(G_GNUC_UNUSED const fp_caller *caller, const fp_tool *tool, json_t *args,
                     G_GNUC_UNUSED fp_error *err)
{
    const char *job = json_string_value(json_object_get(args, "job_id"));
    const char *signal_name = json_string_value(json_object_get(args, "signal"));
    MUST(g_str_equal(tool->name, signal_name ? "job_kill" : "job_input"));
    MUST(g_str_equal(job, "piped") || g_str_equal(job, "typed"));
    MUST(!signal_name || g_str_equal(signal_name, "TERM") || g_str_equal(signal_name, "KILL"));
    is_steered = true;
    return json_object();
}

/* The input is a method, and its messages. */
FUZZ(e2b_steering)
{
    static const char *const heads[] = { UNARY("process.Process/StreamInput"),
                                         UNARY("process.Process/SendInput"),
                                         UNARY("process.Process/SendSignal"),
                                         UNARY("process.Process/Update"),
                                         UNARY("process.Process/CloseStdin") };
    size_t choice = take_byte() % G_N_ELEMENTS(heads);
    GString *body = choice ? take_string() : keep_string(g_string_new(NULL));
    while (!choice && input_remains())
        append_frame(body, bytes_of(take_string()));
    is_steered = false;
    stand_in_for_tools(steer);
    const GString *reply = serve(LONE_SERVER, make_request(heads[choice], bytes_of(body)), false);
    MUST(!choice || !is_steered || g_str_has_prefix(reply->str, "HTTP/1.1 200"));
    return is_steered;
}

SEEDS(e2b_steering)
{
    SEED_JSON("\5{'start': {'process': {'pid': 1}}}", "{'data': {'input': {'stdin': 'YQ=='}}}",
              "{'keepalive': {}}");
    SEED_JSON("\1{'process': {'tag': 'a'}, 'input': {'pty': 'YQ=='}}");
    SEED_JSON("\2{'process': {'pid': 1}, 'signal': 'SIGNAL_SIGTERM'}");
    SEED_JSON("\3{'process': {'pid': 2}, 'pty': {'size': {'rows': 1, 'cols': 2}}}");
    SEED_JSON("\4{'process': {'pid': 1}}");
}
