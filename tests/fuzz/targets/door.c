/* A member's public listener, which passes requests on to the members `a` and `b`. */
#include "bucket.h"
#include "cluster/peers.h"
#include "http.h"
#include "net/io/http.h"
#include "services.h"
#include "stand_in.h"

#define ELSEWHERE "fedcba9876543210fedcba9876543210"

/* Taken before the request, since each relay has a thread of its own. */
static struct {
    const char *entry, *probed, *head, *bodies[2];
} world;

STAND_IN(int, fp_peer_with_life, const char *life, json_t **member, G_GNUC_UNUSED fp_error *err)
{
    bool is_alive = g_strcmp0(life, "a") == 0;
    *member = is_alive ? json_pack("{ss ss ss}", "name", "a", "address", "a", "life", "a") : NULL;
    return is_alive;
}

/* It goes to a member, and nothing that the client wrote can pass for a member's own words. */
static bool is_probe(const fp_http_request *request)
{
    size_t proofs = 0, probes = 0;
    MUST(g_str_has_prefix(request->url, "https://a/") ||
         g_str_has_prefix(request->url, "https://b/"));
    MUST(!strpbrk(request->url, "\r\n") &&
         fp_http_is_token(request->method, strlen(request->method)));
    for (const char *const *line = request->headers; *line; line++) {
        bool is_proof = g_str_equal(*line, FP_PEER_HEADER ": password") && line == request->headers;
        bool is_asking = g_str_equal(*line, "Forkpen-Probe: 1") && !request->header;
        MUST(!strpbrk(*line, "\r\n") && fp_http_is_token(*line, strcspn(*line, ":;")));
        MUST(is_proof || is_asking || g_ascii_strncasecmp(*line, "Forkpen-", 8) != 0);
        proofs += is_proof;
        probes += is_asking;
    }
    MUST(proofs == 1);
    return probes;
}

static void reply_as_member(const fp_http_request *request, fp_http_reply *reply)
{
    if (reply_as_bucket(request, world.entry, reply))
        return;
    if (is_probe(request)) {
        char *words;
        long status = (long)(g_ascii_strtoull(world.probed, &words, 10) % 400);
        *reply =
            (fp_http_reply){ status < 200 ? status + 400 : status, .body = g_string_new(words) };
        return;
    }
    for (char piece[4096];
         request->read && request->read(request->context, piece, sizeof piece) > 0;)
        continue;
    /* libcurl gives a status line first, and one empty line last. */
    g_autofree char *head = g_strconcat("HTTP/1.1 ", world.head, NULL);
    g_auto(GStrv) lines = g_strsplit(head, "\n", 64);
    for (char **line = lines; *line && *g_strstrip(*line); line++)
        request->header(request->context, *line, strcspn(*line, "\n"));
    request->header(request->context, "\r\n", 2);
    const char *body = world.bodies[request->url[strlen("https://")] == 'b'];
    request->write(request->context, body, strlen(body));
    *reply = (fp_http_reply){ 200, .body = g_string_new(NULL) };
}

/* Or a stream of this member's own events would never end. */
static json_t *refuse(G_GNUC_UNUSED const fp_caller *caller, G_GNUC_UNUSED const fp_tool *tool,
                      G_GNUC_UNUSED json_t *args, G_GNUC_UNUSED fp_error *err)
{
    return NULL;
}

static const GString *knock(const GString *request)
{
    stand_in_for_tools(refuse);
    join_cluster();
    reply_with(reply_as_member);
    return serve(PUBLIC_DOOR, request, true);
}

/* The input is the owner's answer to a probe, the head and body of its reply, and the request. */
FUZZ(cluster_door)
{
    g_autoptr(json_t) entry =
        json_pack("{ss ss ss ss}", "id", ELSEWHERE, "name", "a", "member", "a", "life", "a");
    world.entry = with_settings(entry);
    world.probed = take_text();
    world.head = take_text();
    world.bodies[0] = world.bodies[1] = take_text();
    const char *head = take_text();
    return g_str_has_suffix(knock(make_request(head, take_rest()))->str, "passed on");
}

static void sow_request(const char *head)
{
    SEED("204", "200 OK\nContent-Type: text/plain\nA: b\nA: c", "passed on", head, "{}");
}

static void sow_owner(const char *probed, const char *head)
{
    const char *request = WITH_KEY("DELETE /sandboxes/a");
    SEED_JSON(probed, head, "a", request);
}

SEEDS(cluster_door)
{
    sow_request(AS_BEARER("PUT /v1/sandboxes/a/files?path=b") "\nForkpen-Message: 1\nEmpty:");
    sow_request("GET /a HTTP/1.1\nHost: 80-" ELSEWHERE ".a.example");
    sow_request(TO("GET /files?path=a&signature=b"));
    sow_request(AS_BEARER("POST /v1/tools/run") "\nIdempotency-Key: a");
    sow_request("GET @c.example/ HTTP/1.1\nHost: 80-" ELSEWHERE ".a.example");
    sow_request(WITH_KEY("GET /sandboxes/a") "\nA: b\rForkpen-Message: 1");
    sow_request(WITH_KEY("[ELETE /sandboxes/a"));
    sow_owner("204", "200 OK\nTransfer-Encoding: chunked");
    sow_owner("421{'error': {'message': 'a'}}", "");
    sow_owner("403{'message': 'a'}", "");
}

/* The input is the two members' streams. What is merged must be whole events of theirs. */
FUZZ(cluster_events)
{
    world = (__typeof__(world)){ .head = "200 OK" };
    world.bodies[0] = take_text();
    world.bodies[1] = take_text();
    const char *head = AS_BEARER("GET /v1/events") "\nConnection: close";
    const GString *body = body_of(knock(make_request(head, (fuzz_bytes){ "" })), "GET");
    MUST(body && (body->len == 0 || g_str_has_suffix(body->str, "\n\n")));
    if (g_str_has_prefix(body->str, "event: gap"))
        return false; /* as when libFuzzer's signal to stop interrupts a relay */
    MUST(body->len <= strlen(world.bodies[0]) + strlen(world.bodies[1]));
    g_auto(GStrv) events = g_strsplit(body->str, "\n\n", 64);
    for (char **event = events; event[0] && event[1]; event++)
        MUST(strstr(world.bodies[0], g_strstrip(*event)) || strstr(world.bodies[1], *event));
    return body->len > 0;
}

SEEDS(cluster_events)
{
    SEED("id: 1\ndata: {}\n\nid: 2\ndata", "id: 1\ndata: []\n\n: unfinished\n");
}
