/* What a client sends to the listener. No tool runs. */
#include "http.h"

#include <microhttpd.h>
#include <netinet/in.h>

#include "cluster/moves.h"
#include "cluster/peers.h"
#include "cluster/self.h"
#include "cluster/shared.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "fronts/cluster/doors.h"
#include "fronts/e2b/passes.h"
#include "fronts/http/address.h"
#include "fronts/http/listener.h"
#include "fronts/mcp/message.h"
#include "net/io/http.h"
#include "stand_in.h"

#define SANDBOX \
    "{\"id\": \"" ID "\", \"state\": \"ready\", \"created_us\": 1, \"labels\": {\"a\": \"b\"}}"
#define SNAPSHOT "{\"sandbox_id\": \"" ID "\", \"snapshot\": \"a\"}"

enum {
    MOST_SILENT_TURNS = 64
};

static struct MHD_Daemon *server;

STAND_IN(int, fp_http_listen, const char *address, char **authority, G_GNUC_UNUSED fp_error *err)
{
    *authority = g_strdup(address);
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); /* never bound */
}

__typeof__(MHD_start_daemon) __real_MHD_start_daemon;

/* With the listener's callbacks and limits, but no thread, and not its first option: the socket. */
STAND_IN(struct MHD_Daemon *, MHD_start_daemon, G_GNUC_UNUSED unsigned flags, uint16_t port,
         MHD_AcceptPolicyCallback accept, void *accept_context, MHD_AccessHandlerCallback handle,
         void *context, ...)
{
    va_list rest;
    va_start(rest, context);
    MUST(va_arg(rest, int) == MHD_OPTION_ARRAY);
    struct MHD_OptionItem *options = va_arg(rest, struct MHD_OptionItem *);
    va_end(rest);
    MUST(options->option == MHD_OPTION_LISTEN_SOCKET && close((int)options->value) == 0);
    return server = __real_MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, port, accept, accept_context,
                                            handle, context, MHD_OPTION_ARRAY, options + 1,
                                            MHD_OPTION_END);
}

static int admit_if(bool is_known, const fp_caller *front, fp_access *access, fp_error *err)
{
    if (!is_known)
        return fp_fail(err, FP_DENIED, "there is no such token");
    *access = (fp_access){ { ID }, *front };
    access->caller.role = FP_OPERATOR;
    access->caller.token = ID;
    return 0;
}

STAND_IN(int, fp_token_admit, const char *token, const fp_caller *front, fp_access *access,
         fp_error *err)
{
    return admit_if(g_str_equal(token, TOKEN), front, access, err);
}

STAND_IN(int, fp_token_admit_id, const char *id, const fp_caller *front, fp_access *access,
         fp_error *err)
{
    return admit_if(g_str_equal(id, ID), front, access, err);
}

STAND_IN(int, fp_pass_find, G_GNUC_UNUSED const char *sandbox,
         bool (*fits)(const fp_pass *pass, const void *context), const void *context,
         fp_pass *found, fp_error *err)
{
    *found = (fp_pass){ { ID }, { ID }, { ACCESS }, { "traffic" } };
    return fits(found, context) ? 0 : fp_fail(err, FP_DENIED, "no pass fits");
}

STAND_IN(bool, fp_pass_stands, G_GNUC_UNUSED const fp_pass *pass)
{
    return true;
}

STAND_IN(fp_settings *, fp_sandbox_settings, const char *name, fp_id *id, fp_error *err)
{
    if (g_str_equal(name, ID) && fp_id_parse(name, id))
        return fp_settings_new_guest("user");
    fp_error_set(err, FP_NOT_FOUND, "there is no such sandbox");
    return NULL;
}

/* For the tools whose results a route pages or filters by what the request says. */
static json_t *result_of(const char *tool)
{
    static const char *const results[][2] = {
        { "event_position", "{\"id\": 0}" },
        { "sandbox_info", SANDBOX },
        { "sandbox_list", "{\"sandboxes\": [" SANDBOX "," SANDBOX "]}" },
        { "snapshot_list", "{\"snapshots\": [" SNAPSHOT "," SNAPSHOT "]}" },
        { "resources", "{\"id\": \"a\", \"usage\": {\"memory\": 1, \"disk\": 1}}" },
        { "code_context_list", "{\"contexts\": []}" },
        { "network_list", "{\"allow\": [\"a\"]}" },
        { "write_file", "{}" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        if (g_str_equal(tool, results[i][0]))
            return json_loads(results[i][1], 0, NULL);
    return NULL;
}

static void must_show_no_token(json_t *headers)
{
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        MUST(g_ascii_strcasecmp(name, "X-Access-Token") && g_ascii_strcasecmp(name, "X-API-Key"));
}

static fuzz_tool *run_tool;

void stand_in_for_tools(fuzz_tool *instead)
{
    run_tool = instead;
    keep(&run_tool, (GDestroyNotify)g_nullify_pointer);
}

bool tools_have_stand_in(void)
{
    return run_tool;
}

/* It may be on a conduit's thread, and so takes no input. */
STAND_IN(json_t *, fp_dispatch, const fp_caller *caller, const char *name, json_t *args)
{
    fp_error err = { FP_NOT_FOUND, .message = "no tool runs here" };
    const fp_tool *tool = fp_registry_find(name);
    MUST(caller->token || fp_self.password);
    if (g_str_equal(name, "port_request"))
        must_show_no_token(json_object_get(args, "headers"));
    for (char piece[4096]; caller->input && fread(piece, 1, sizeof piece, caller->input) > 0;)
        continue;
    g_autoptr(json_t) valid =
        tool && args ? fp_args_validate(tool, caller->role, args, &err) : NULL;
    json_t *result = !valid     ? NULL
                     : run_tool ? run_tool(caller, tool, valid, &err)
                                : result_of(name);
    return result ? json_pack("{sb ss so}", "ok", true, "tool", name, "result", result)
                  : json_pack("{sb s{ss so}}", "ok", false, "error", "code", fp_code_name(err.code),
                              "message", fp_json_bytes(err.message));
}

void append_frame(GString *frames, fuzz_bytes message)
{
    guint32 length = GUINT32_TO_BE(message.size);
    g_string_append_len(g_string_append_c(frames, '\0'), (char *)&length, sizeof length);
    g_string_append_len(frames, message.data, (gssize)message.size);
}

GString *make_request(const char *head, fuzz_bytes body)
{
    GString *request = keep_string(g_string_new(head));
    g_autoptr(GString) sent = g_string_new(NULL);
    if (strstr(head, "connect+json"))
        append_frame(sent, body);
    else
        g_string_append_len(sent, body.data, (gssize)body.size);
    if (body.size > 0 && !strstr(head, "chunked"))
        g_string_append_printf(request, "\nContent-Length: %zu", sent->len);
    return g_string_append_len(g_string_append(request, "\n\n"), sent->str, (gssize)sent->len);
}

static void must_be_what_it_says(const GString *reply)
{
    static const char sized[] = "\r\nContent-Length: ";
    const char *end = strstr(reply->str, "\r\n\r\n");
    g_autofree char *head = g_strndup(reply->str, end ? (size_t)(end - reply->str) + 2 : 0);
    const char *length = strstr(head, sized);
    if (!length || !strstr(head, "\r\nContent-Type: application/json\r\n"))
        return;
    size_t size = reply->len - strlen(head) - 2;
    g_autoptr(json_t) body = json_loadb(reply->str + reply->len - size, size, JSON_ALLOW_NUL, NULL);
    MUST(body || size != g_ascii_strtoull(length + strlen(sized), NULL, 10));
}

GString *serve(fuzz_listener which, const GString *request, bool stays)
{
    int pair[2];
    struct sockaddr_in from = { AF_INET };
    fp_listener_request settings = { .address = "nowhere" };
    if (which != LONE_SERVER)
        settings.admit = which == PUBLIC_DOOR ? fp_door_public : fp_door_members;
    settings.operator= &(fp_caller){ .environment = (char *[]){ NULL } };
    settings.hosts = (const char *[]){ "a.example", NULL };
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0);
    int client = keep_fd(pair[1]);
    fp_write_all(client, request->str, request->len); /* or as much as fits */
    MUST(stays || shutdown(client, SHUT_WR) == 0);
    fp_listener *listener = fp_listener_start(&settings, fuzz_err);
    MUST(listener && MHD_add_connection(server, pair[0], (void *)&from, sizeof from));
    GString *reply = keep_string(g_string_new(NULL));
    for (int silent_turns = 0; silent_turns < MOST_SILENT_TURNS;) {
        bool is_open =
            MHD_run(server) &&
            MHD_get_daemon_info(server, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
        g_autoptr(GString) more = heard_at(client);
        g_string_append_len(reply, more->str, (gssize)more->len);
        silent_turns = !is_open ? MOST_SILENT_TURNS : more->len ? 0 : silent_turns + 1;
    }
    fp_listener_stop(listener);
    return reply;
}

GString *body_of(const GString *reply, const char *method)
{
    static const fp_patience patient = { -1, -1, G_MAXINT64 };
    g_autoptr(fp_stream) stream =
        fp_stream_new(copy_fd(socket_with(TEXT_BYTES(""), NULL)), &patient);
    /* As if it had been read, since it may not fit a socket. */
    stream->data =
        memcpy(g_realloc(stream->data, FP_STREAM_BUFFER + reply->len), reply->str, reply->len);
    stream->end = reply->len;
    g_autoptr(fp_http) response = fp_http_read_response(stream, method, fuzz_err);
    if (!response) {
        MUST(reply->len == 0 || fuzz_err->code == FP_TOO_LARGE);
        return NULL;
    }
    GString *body = keep_string(g_string_new(NULL));
    for (int more = 1; more;)
        if ((more = fp_http_read_body(response, stream, body)) < 0)
            return NULL;
    MUST(!fp_stream_buffered(stream) && fp_stream_fill(stream) == 0);
    return body;
}

/* The input is the head, and then the body. */
static bool serve_input(fuzz_listener which)
{
    const char *head = take_text();
    const GString *reply = serve(which, make_request(head, take_rest()), false);
    must_be_what_it_says(reply);
    return g_str_has_prefix(reply->str, "HTTP/1.1 2");
}

FUZZ(http_request)
{
    return serve_input(LONE_SERVER);
}

SEEDS(http_request)
{
    SEED(AS_BEARER("GET /v1/events?after=1&sandbox=a") "\nLast-Event-ID: 0");
    SEED_JSON(AS_BEARER("POST /v1/tools/run?wait=1s") "\nOrigin: http://localhost:1", "{}");
    SEED_JSON(AS_BEARER("POST /v1/tools/run") "\nIdempotency-Key: a", "{}");
    SEED(AS_BEARER("PUT /v1/sandboxes/a/files?path=b%20c") "\nTransfer-Encoding: chunked",
         "1\r\na\r\n0\r\n\r\n");
    SEED(AS_BEARER("GET /v1/sandboxes/a/files?path=b"));
    SEED("GET /v1/downloads/a HTTP/1.1\nHost: [::1]:1");
    SEED(TO("GET /"));
    SEED_JSON(AS_BEARER("POST /run_code?wait=0s"), "{'code': 'a', 'language': 'python'}");
    SEED_JSON(
        AS_BEARER("POST /mcp?patience=1s&tools=all&sandbox=a") "\nMcp-Session-Id: a\n"
                                                               "MCP-Protocol-Version: 2025-06-18",
        "{'jsonrpc': '2.0', 'id': 1, 'method': 'initialize'}");
    SEED_JSON(
        AS_BEARER("POST /mcp") "\nMCP-Protocol-Version: " FP_MCP_STATELESS_VERSION
                               "\nMcp-Method: tools/call\nMcp-Name: =?base64?YQ==?=",
        "{'jsonrpc': '2.0', 'id': 1, 'method': 'tools/call', 'params': {'name': 'a', '_meta': {"
        "'" FP_MCP_KEY("protocolVersion") "': '" FP_MCP_STATELESS_VERSION "',"
                                          "'" FP_MCP_KEY("clientCapabilities") "': {}}}}");
}

FUZZ(e2b_request)
{
    return serve_input(LONE_SERVER);
}

SEEDS(e2b_request)
{
    SEED(WITH_KEY("GET /v2/sandboxes?limit=1&state=running&order=asc&nextToken=0&template=a"
                  "&metadata=a%3Db%2520c&startedAfter=1970-01-01T00:00:00Z"));
    SEED("GET /sandboxes/a HTTP/1.1\nHost: 127.0.0.1:1\nX-API-Key: " TOKEN);
    SEED(WITH_KEY("GET /snapshots?limit=1&name=a&nextToken=" ID "@a"));
    SEED(WITH_KEY("GET /templates/aliases/a"));
    SEED_JSON(WITH_KEY("POST /sandboxes"),
              "{'templateID': 'a', 'timeout': 1, 'envVars': {'A': 'b'},"
              "'metadata': {'c': 'd'}, 'autoPause': true}");
    SEED_JSON(WITH_KEY("PUT /sandboxes/a/network"),
              "{'allowOut': ['b'], 'denyOut': ['0.0.0.0/0']}");
    SEED_JSON(WITH_KEY("POST /sandboxes/a/fork"), "{'count': 2, 'timeout': 0}");
    SEED_JSON(WITH_KEY("POST /sandboxes/a/snapshots"), "{'name': 'b'}");
    SEED_JSON(WITH_KEY("POST /sandboxes/a/connect"), "{'timeout': 1}");
    SEED_JSON(WITH_KEY("POST /sandboxes/a/timeout"), "{'timeout': 1}");
    SEED_JSON(WITH_KEY("POST /sandboxes/a/pause"), "{'memory': false}");
    SEED(WITH_KEY("GET /sandboxes/a/metrics?start=1&end=2"));
    SEED(WITH_KEY("DELETE /sandboxes/a"));
    SEED(WITH_KEY("DELETE /templates/a"));
}

FUZZ(e2b_visit)
{
    return serve_input(LONE_SERVER);
}

SEEDS(e2b_visit)
{
    SEED(TO("POST /files?path=~/a&username=user&signature_expiration=9999999999"
            "&signature=v1_LBYtob0UIiiQwot9rkLfrkhflwUZ9LSlAf%2B9rnPVxc8") "\nContent-Type: "
                                                                           "application/"
                                                                           "octet-stream",
         "a");
    SEED(INSIDE("49983", "POST /files") "\nContent-Type: multipart/form-data; boundary=b",
         "--b\r\nContent-Disposition: form-data; filename=\"a\"\r\n\r\ntext\r\n--b--\r\n");
    SEED(INSIDE("49983", "POST /files?path=a") "\nContent-Type: application/octet-stream\n"
                                               "Content-Encoding: gzip",
         "");
    PUT("\37\213\10\0\0\0\0\0\0\3\113\4\0\103\276\267\350\1\0\0\0");
    SEED(TO(
        "GET /a?b") "\nE2b-Sandbox-Id: " ID "\nE2b-Sandbox-Port: 80\nCookie: a\nA: b\nA: c\n"
                    "E2B-Traffic-Access-Token: traffic\nX-API-Key: a\nAuthorization: Bearer fp_a");
    SEED_JSON(UNARY("filesystem.Filesystem/ListDir"), "{'path': '~', 'depth': 2}");
    SEED_JSON(UNARY("filesystem.Filesystem/CreateWatcher"), "{'path': 'a', 'recursive': true}");
    SEED_JSON(UNARY("process.Process/SendInput"),
              "{'process': {'pid': 1}, 'input': {'stdin': ''}}");
    SEED_JSON(
        INSIDE(
            "49983",
            "POST /process.Process/Start") "\nConnect-Timeout-Ms: 9\n"
                                           "Content-Type: "
                                           "application/connect+json\nKeepalive-Ping-Interval: 5",
        "{'process': {'cmd': 'a', 'args': ['b'], 'envs': {}, 'cwd': 'c'}, 'tag': 'd'}");
    SEED_JSON(INSIDE("49999", "POST /execute"), "{'code': 'a', 'language': 'js', 'env_vars': {}}");
    SEED(INSIDE("49983", "GET /files?path=a&username=user"));
    SEED_JSON(UNARY("filesystem.Filesystem/Move"), "{'source': 'a', 'destination': 'b'}");
    SEED_JSON(UNARY("filesystem.Filesystem/GetWatcherEvents"), "{'watcherId': 'a'}");
    SEED_JSON(UNARY("process.Process/SendSignal"), "{'process': {'tag': 'a'}, 'signal': 9}");
    SEED_JSON(STREAM("filesystem.Filesystem/WatchDir"), "{'path': 'a'}");
    SEED_JSON(STREAM("process.Process/Connect"), "{'process': {'pid': 1}}");
    SEED_JSON(STREAM("process.Process/StreamInput"), "{'start': {'process': {'pid': 1}}}");
    SEED(INSIDE("49999", "POST /contexts/a/restart"));
    SEED_JSON(INSIDE("49999", "POST /contexts"), "{'language': 'python', 'cwd': 'a'}");
}

STAND_IN(int, fp_shared_pull, G_GNUC_UNUSED fp_error *err)
{
    return 0;
}

STAND_IN(int, fp_shared_require_recent, G_GNUC_UNUSED fp_error *err)
{
    return 0;
}

STAND_IN(int, fp_moves_adopt, const char *id, G_GNUC_UNUSED fp_error *err)
{
    MUST(fp_id_parse(id, &(fp_id){ 0 }));
    return 0;
}

FUZZ(cluster_message)
{
    fp_self.password = "password";
    bool is_accepted = serve_input(MEMBERS_DOOR);
    fp_self.password = NULL;
    return is_accepted;
}

#define MESSAGE(verb) \
    TO("POST " FP_PEER_PATH verb) "\n" FP_PEER_HEADER ": password\n" FP_MESSAGE_HEADER ": 1"

SEEDS(cluster_message)
{
    SEED_JSON(MESSAGE("call"), "{'tool': 'sandbox_info', 'front': 'http', 'token': '" ID "',"
                               "'role': 'operator', 'wait_s': 1, 'args': {'sandbox': 'a'}}");
    SEED_JSON(MESSAGE("has"), "{'kind': 'sandbox', 'key': 'a'}");
    SEED_JSON(MESSAGE("adopt"), "{'id': '" ID "'}");
    SEED(AS_BEARER("GET /v1/sandboxes/a/files?path=b") "\n" FP_PEER_HEADER ": password");
}
