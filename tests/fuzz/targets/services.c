/* What outside services answer. */
#include <sys/socket.h>
#include <zlib.h>

#include "fuzz.h"
#include "model/completion.h"
#include "providers/aws/eventstream.h"
#include "providers/aws/relay.h"
#include "providers/docker/attach.h"
#include "providers/docker/container.h"
#include "providers/docker/docker.h"
#include "providers/docker/engine.h"
#include "providers/e2b/control.h"
#include "providers/e2b/envd.h"
#include "providers/remote/api.h"
#include "services.h"
#include "stand_in.h"
#include "storage/s3_request.h"

static void append_number(GString *out, size_t number)
{
    g_string_append_len(out, (const char *)&(guint32){ GUINT32_TO_BE(number) }, sizeof(guint32));
}

static void append_checksum(GString *out)
{
    append_number(out, crc32_z(0, (const Bytef *)out->str, out->len));
}

/* The input is a message's two lengths and its middle. The checksums are made to fit. */
FUZZ(aws_events)
{
    g_autoptr(GString) message = g_string_new(NULL);
    append_number(message, take_byte());
    append_number(message, take_byte());
    append_checksum(message);
    fuzz_bytes middle = take_rest();
    append_checksum(g_string_append_len(message, middle.data, (gssize)middle.size));
    g_autofree char *stream = g_memdup2(message->str, message->len);
    fp_stream_event event;
    size_t offset = 0;
    int status;
    while ((status = fp_event_stream_next(stream, message->len, &offset, &event, fuzz_err)) > 0)
        MUST(event.payload + event.payload_size < stream + offset && offset <= message->len);
    return succeeded(status == 0);
}

SEEDS(aws_events)
{
    SEED_BYTES("\74\52\15:message-type\7\0\5event\13:event-type\7\0\1a\1b\2\1{}");
}

FUZZ(docker_attach)
{
    fp_autoclose int stream = -1;
    fuzz_bytes said = take_rest();
    stand_in_for_server(socket_with(said, NULL));
    fp_attached *attached = fp_attach(&(fp_engine){ "engine" }, "container", &stream, fuzz_err);
    if (!succeeded(attached))
        return false;
    g_autoptr(GString) output = fp_read_all(stream, said.size);
    g_autofree char *errors = fp_attached_errors(attached);
    MUST(output && output->len + strlen(errors) < said.size);
    fp_attached_free(attached);
    return true;
}

SEEDS(docker_attach)
{
    SEED_BYTES("HTTP/1.1 101 UPGRADED\r\n\r\n\1\0\0\0\0\0\0\3out\2\0\0\0\0\0\0\3err");
}

static struct {
    fuzz_bytes rest;
    uint8_t pace;
} body;

/* While it is set, it makes each reply. */
static void (*make_reply)(const fp_http_request *request, fp_http_reply *reply);

STAND_IN(int, fp_http_send, G_GNUC_UNUSED fp_http_client *client, const fp_http_request *request,
         fp_http_reply *reply, G_GNUC_UNUSED fp_error *err)
{
    if (make_reply) {
        make_reply(request, reply);
        return 0;
    }
    if (!request->write)
        reply->body = g_string_new(take_text());
    for (bool is_wanted = request->write; is_wanted && body.rest.size > 0;) {
        fuzz_bytes piece = next_piece(&body.rest, body.pace);
        is_wanted = request->write(request->context, piece.data, piece.size);
    }
    reply->status = 200;
    return 0;
}

static GString *hear_envd(fuzz_bytes frames, uint8_t pace)
{
    int file = file_with((fuzz_bytes){ "" });
    fp_envd envd = { &(fp_service){ 0 }, .sandbox = { "id", "url" }, .bridge.socket = file };
    body.rest = frames;
    body.pace = pace;
    fp_envd_pump_output(&envd);
    MUST(*envd.bridge.loss.message && lseek(file, 0, SEEK_SET) == 0);
    return g_string_append(fp_read_all(file, frames.size), envd.bridge.loss.message);
}

FUZZ(e2b_events)
{
    uint8_t pace = take_byte();
    g_autoptr(GString) frames = g_string_new(NULL);
    while (input_remains()) {
        const char *text = take_text();
        append_number(g_string_append_c(frames, *text), strlen(text) - (*text != '\0'));
        g_string_append(frames, text + (*text != '\0'));
    }
    g_string_truncate(frames, frames->len - MIN(frames->len, pace >> 7));
    g_autoptr(GString) whole = hear_envd(bytes_of(frames), 0);
    g_autoptr(GString) pieces = hear_envd(bytes_of(frames), pace);
    MUST(g_string_equal(whole, pieces));
    return g_str_has_prefix(whole->str, "out");
}

SEEDS(e2b_events)
{
    SEED_JSON("\5\1{'event': {'start': {'pid': 7}}}", "\1{'event': {'data': {'stdout': 'b3V0'}}}",
              "\1{'event': {'data': {'stderr': 'ZXJy'}}}", "\1{'event': {'end': {}}}");
    SEED_JSON("\1\2{'error': {'message': 'gone'}}");
}

FUZZ(docker_progress)
{
    int status = fp_engine_follow(&(fp_engine){ "engine" }, (fp_http_request){ .url = "/" },
                                  "build", fuzz_err);
    MUST(status == 0 || !strpbrk(fuzz_err->message, "\n\033"));
    return succeeded(status == 0);
}

SEEDS(docker_progress)
{
    SEED_JSON("{'stream': 'a\\n'}\r\n");
    SEED_JSON("{'stream': '\\u001b[91ma\\n'}\n{'errorDetail': {'message': 'b'}}\n");
}

FUZZ(model)
{
    const char *text = take_text();
    g_autoptr(json_t) completion =
        *text == '{' ? json_loads(text, JSON_ALLOW_NUL, NULL) : fp_completion_join(text);
    g_autoptr(json_t) messages = json_pack("[{ss}]", "tool_call_id", "call_2");
    g_auto(fp_model_reply) reply = { 0 };
    if (!succeeded(fp_completion_read(completion, messages, &reply, fuzz_err) == 0))
        return false;
    must_be_json(reply.message);
    must_be_json(reply.metrics);
    g_autoptr(json_t) ids = json_pack("{sn}", "call_2");
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(reply.message, "tool_calls"), index, call) {
        const char *id = json_string_value(json_object_get(call, "id"));
        MUST(id && !json_object_get(ids, id) && json_object_set(ids, id, call) == 0);
        MUST(json_is_string(json_object_get(json_object_get(call, "function"), "arguments")));
    }
    return true;
}

SEEDS(model)
{
    SEED_JSON("data: {'choices': [{'delta': {'content': 'a', 'reasoning': 'b', 'tool_calls': ["
              "{'index': 1, 'id': 'c', 'function': {'name': 'd', 'arguments': '{'}}]},"
              "'token_ids': [1], 'logprobs': {'content': [{'logprob': -1}]}}]}\r\n\n"
              "data: {'choices': [{'finish_reason': 'stop'}], 'usage': {'prompt_tokens': 1}}\n\n"
              "data: [DONE]\n");
    SEED_JSON(
        "{'choices': [{'message': {'content': [{'text': 'a'}], 'refusal': 'b', 'tool_calls': ["
        "{'id': 'call_2', 'function': {'name': 'c', 'arguments': {'d': 1}}}]}}],"
        "'usage': {'prompt_tokens_details': {'cached_tokens': 1}}, 'error': {'message': 'e'}}");
}

FUZZ(s3_xml)
{
    fuzz_bytes text = take_rest();
    g_autoptr(GString) xml = g_string_new_len(text.data, (gssize)text.size);
    g_autoptr(json_t) parsed = fp_s3_parse(xml);
    must_be_json(parsed);
    json_t *contents = json_object_get(parsed, "Contents");
    MUST(json_is_array(contents));
    return *fp_s3_text(json_array_get(contents, 0), "Key");
}

SEEDS(s3_xml)
{
    SEED("<?xml version='1.0'?>\n<List xmlns='a'><IsTruncated>true</IsTruncated><Contents>"
         "<Key>a&amp;&#x62;</Key><Owner><ID/></Owner></Contents><!-- c --></List>");
}

STAND_IN(bool, fp_api_should_retry, G_GNUC_UNUSED const fp_http_request *request,
         G_GNUC_UNUSED bool repeatable, G_GNUC_UNUSED unsigned attempt, G_GNUC_UNUSED int status,
         G_GNUC_UNUSED const fp_http_reply *reply, G_GNUC_UNUSED const fp_error *err)
{
    return false;
}

void reply_with(void (*make)(const fp_http_request *request, fp_http_reply *reply))
{
    make_reply = make;
    keep(&make_reply, (GDestroyNotify)g_nullify_pointer);
}

/* Two texts: the status, with any version of the API after a space; and the body. */
static void reply_plainly(const fp_http_request *request, fp_http_reply *reply)
{
    for (const char *at = request->url; *at; at++)
        MUST(g_ascii_isgraph(*at)); /* though it may hold what an earlier reply said */
    char *head = take_text();
    reply->status = (long)(g_ascii_strtoull(head, &head, 10) % 600);
    reply->headers = g_hash_table_new(g_str_hash, g_str_equal);
    /* libcurl ends a header at the end of its line. */
    if (*head == ' ')
        g_hash_table_insert(reply->headers, "api-version", g_strdelimit(head + 1, "\r\n", '\0'));
    reply->body = g_string_new(take_text());
}

FUZZ(docker_control)
{
    fp_engine engine;
    reply_with(reply_plainly);
    g_autoptr(json_t) config = json_pack("{ss ss}", "socket", "/nowhere", "apparmor", "a");
    int status = fp_engine_open(config, &engine, fuzz_err);
    keep(engine.socket, g_free);
    g_autoptr(json_t) info =
        status < 0 ? NULL
                   : fp_engine_ask(&engine, (fp_http_request){ .url = "/info" }, "ask", fuzz_err);
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    fp_place_request request = { config, .settings = settings };
    return succeeded(info && fp_container_check(info, &request, fuzz_err) == 0);
}

SEEDS(docker_control)
{
    begin_seed();
    PUT_TEXTS("200 1.41", "OK");
    PUT_JSON("200", "{'MemoryLimit': true, 'PidsLimit': true, 'CpuCfsQuota': true,"
                    "'SecurityOptions': ['name=apparmor', 'name=seccomp,profile=builtin']}");
    SEED("200 1.41\f"); /* `$` would match before that */
    SEED_JSON("404", "{'message': 'a\\u001b'}");
}

#define PLACE "0123456789abcdef0123456789abcdef"

STAND_IN(const fp_far_program *, fp_far_program_for, const char *machine,
         G_GNUC_UNUSED fp_error *err)
{
    static fp_far_program program;
    g_autofree char *path = fp_program_path("far", machine);
    MUST(g_str_has_prefix(strrchr(path, '/'), "/far"));
    program.content = program.content ? program.content : g_bytes_new_static("far", 3);
    return &program;
}

/* A container's whole life. The first byte says whether a skill needs an image to be built. */
FUZZ(docker_place)
{
    const fp_provider *docker = &fp_provider_docker;
    g_autoptr(json_t) config = json_pack("{ss}", "socket", "/nowhere");
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    if (take_byte() & 1)
        settings->furnishing.requirements = g_strdup("{\"python\": [\"a\"]}");
    fp_place_request request = { config, "a", { PLACE }, settings, .lent = (char *[]){ NULL } };
    fp_place place = { 0 };
    fp_place_usage usage;
    reply_with(reply_plainly);
    stand_in_for_server(socket_with(TEXT_BYTES("HTTP/1.1 101 UPGRADED\r\n\r\n"), NULL));
    if (!succeeded(docker->start(&request, &place, fuzz_err) == 0))
        return false;
    keep_fd(place.stream);
    bool is_measured = succeeded(docker->measure(place.state, &usage, fuzz_err) == 0);
    MUST(!is_measured || (usage.cpu_time_s >= 0 && usage.memory >= 0 && usage.pids >= 0));
    docker->stop(place.state);
    return is_measured;
}

static void sow_place(bool builds, const char *statistics)
{
    static const char image[] = "{'Id': 'sha256:a', 'Architecture': 'arm64'}";
    begin_seed();
    PUT_VALUE(builds);
    PUT_JSON("200 1.41", "OK", "200",
             "{'MemoryLimit': true, 'PidsLimit': true, 'SecurityOptions': ['name=seccomp']}");
    for (int images = 1 + builds; images > 0; images--)
        PUT_JSON("404", "", "200", "{'stream': 'a'}", "200", image);
    PUT_JSON("201", "{}", "200", "", "204", "", "200", statistics, "204");
}

SEEDS(docker_place)
{
    sow_place(true, "{'cpu_stats': {'cpu_usage': {'total_usage': 1}}, 'pids_stats': {'current': 2},"
                    "'memory_stats': {'usage': 4, 'stats': {'inactive_file': 3}}}");
    sow_place(false, "{'memory_stats': {'usage': 1e19}, 'pids_stats': {'current': -1}}");
}

static const fp_service *new_service(void)
{
    static const fp_field fields[] = { { "api_key", .secret = true }, { 0 } };
    static const fp_service_kind kind = { .fields = fields };
    static fp_service service = { .name = "test", .kind = &kind, .is_trusted = true };
    if (!service.values)
        service.values = json_pack("{ss ss ss ss ss ss ss}", "api_key", "secret", "domain",
                                   "a.example", "template", "a", "region", "a", "interpreter", "a",
                                   "access_key_id", "a", "secret_access_key", "a");
    return &service;
}

FUZZ(e2b_control)
{
    fp_e2b_api_sandbox sandbox = { 0 };
    reply_with(reply_plainly);
    fp_place_request request = { .owner = "a", .id = { PLACE }, .service = new_service() };
    bool is_made = fp_e2b_api_create(&request, &sandbox, fuzz_err) == 0;
    MUST(is_made || !strstr(fuzz_err->message, "secret"));
    if (succeeded(is_made))
        succeeded(fp_e2b_api_renew(request.service, sandbox.id, fuzz_err) == 0);
    fp_e2b_api_sandbox_clear(&sandbox);
    return is_made;
}

SEEDS(e2b_control)
{
    SEED_JSON("201", "{'sandboxID': 'a', 'domain': 'b.example', 'envdAccessToken': 'c'}", "204");
    begin_seed();
    PUT_JSON("500", "{'message': 'a secret'}");
    PUT_JSON("200", "[{'sandboxID': 'a', 'metadata': {'forkpen_place': '" PLACE "'}}]", "404");
}

static void append_header(GString *headers, const char *name, const char *value)
{
    uint8_t length = (uint8_t)strlen(value);
    g_string_append_printf(headers, "%c%s\7%c%c%.*s", (int)strlen(name), name, 0, length, length,
                           value);
}

static void append_event(GString *events, const char *type, const char *name, const char *payload)
{
    g_autoptr(GString) headers = g_string_new(NULL), message = g_string_new(NULL);
    append_header(headers, ":message-type", type);
    append_header(headers, g_str_equal(type, "event") ? ":event-type" : ":exception-type", name);
    append_number(message, 4 * sizeof(guint32) + headers->len + strlen(payload));
    append_number(message, headers->len);
    append_checksum(message);
    g_string_append_len(message, headers->str, (gssize)headers->len);
    append_checksum(g_string_append(message, payload));
    g_string_append_len(events, message->str, (gssize)message->len);
}

/* An invocation's reply is the rest of the input: each event's type, name and payload. */
static void reply_as_aws(const fp_http_request *request, fp_http_reply *reply)
{
    reply_plainly(request, reply);
    while (g_str_has_suffix(request->url, "/invoke") && input_remains()) {
        const char *type = take_text(), *name = take_text();
        append_event(reply->body, type, name, take_text());
    }
}

FUZZ(aws_control)
{
    reply_with(reply_as_aws);
    fp_aws_session session = { new_service() };
    if (!succeeded(fp_aws_start(&session, &(fp_id){ PLACE }, fuzz_err) == 0))
        return false;
    g_autofree char *printed = fp_aws_execute(&session, "", fuzz_err);
    return succeeded(printed);
}

SEEDS(aws_control)
{
    SEED_JSON("200", "{'sessionId': 'a'}", "200", "", "event", "result",
              "{'structuredContent': {'stdout': 'b', 'stderr': 'c'}, 'isError': false}");
    SEED_JSON("200", "{'sessionId': 'a'}", "200", "", "exception", "throttlingException",
              "{'Message': 'b'}");
    begin_seed();
    PUT_JSON("500", "", "200", "{'nextToken': 'a'}");
    PUT_JSON("200", "{'items': [{'name': 'forkpen-" PLACE "', 'sessionId': 'b'}]}", "409");
}

static int calls_left;

/* Each call prints one text. They are few, since the relay pauses when nothing moves. */
static void reply_as_relay(G_GNUC_UNUSED const fp_http_request *request, fp_http_reply *reply)
{
    g_autoptr(json_t) result = json_pack("{s{so}}", "structuredContent", "stdout",
                                         fp_json_bytes(calls_left-- > 0 ? take_text() : ""));
    g_autofree char *payload = fp_json_text(result, JSON_COMPACT);
    *reply = (fp_http_reply){ 200, .body = g_string_new(NULL) };
    append_event(reply->body, "event", "result", payload);
}

/* The server has eight bytes for forkpen-far. */
FUZZ(aws_relay)
{
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    MUST(fp_write_all(keep_fd(pair[1]), "12345678", 8) == 0);
    fp_aws_relay relay = { { new_service(), .id = "a" }, { keep_fd(pair[0]) } };
    calls_left = 5;
    reply_with(reply_as_relay);
    fp_aws_pump(&relay);
    MUST(relay.bridge.is_cut && *relay.bridge.loss.message);
    g_autoptr(GString) heard = heard_at(pair[1]);
    return g_str_equal(heard->str, "outmore");
}

SEEDS(aws_relay)
{
    SEED_JSON("", "{'out': 'b3V0', 'taken': 3}", "{'out': 'bW9yZQ==', 'taken': 8, 'ended': 'a'}");
    SEED_JSON("", "{'out': '', 'taken': 9}");
}
