#include "fronts/mcp/peer.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "approvals/approvals.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/threads.h"
#include "fronts/mcp/call.h"
#include "fronts/mcp/elicit.h"
#include "fronts/mcp/methods.h"

enum {
    MOST_CALLS = 256
};

typedef struct {
    fp_mcp_call call;
    /* Guarded by `all_lock`. */
    json_t *question; /* the id of the request that the client has yet to answer */
    json_t *reply;
    bool is_deaf;
} flight;

/* Over HTTP a cancellation or an answer comes through another peer than its call did. */
static GMutex all_lock;
static GQueue all;

int fp_mcp_peer_open(fp_mcp_peer *peer, fp_error *err)
{
    peer->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return peer->bell < 0 ? fp_fail_errno(err, "create an eventfd") : 0;
}

static void cancel(const flight *running)
{
    shutdown(running->call.far_end, SHUT_RDWR);
}

static bool is_cancelled(const fp_mcp_call *call)
{
    return poll(&(struct pollfd){ call->connection, POLLRDHUP }, 1, 0) > 0;
}

void fp_mcp_peer_close(fp_mcp_peer *peer)
{
    g_mutex_lock(&peer->lock);
    for (const GList *link = peer->calls.head; link; link = link->next)
        cancel(link->data);
    while (peer->calls.length > 0)
        g_cond_wait(&peer->ended, &peer->lock);
    g_mutex_unlock(&peer->lock);
    g_mutex_clear(&peer->lock);
    g_cond_clear(&peer->ended);
    fp_close(&peer->bell);
    g_free(peer->session);
}

static void send_locked(fp_mcp_peer *peer, json_t *message)
{
    g_autofree char *text = fp_json_text(message, JSON_COMPACT);
    peer->send(peer, text, json_object_get(message, "method") ? NULL : message);
    json_decref(message);
}

void fp_mcp_peer_send(fp_mcp_peer *peer, json_t *message)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&peer->lock);
    send_locked(peer, message);
}

bool fp_mcp_peer_tick(fp_mcp_peer *peer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&peer->lock);
    gint64 now = g_get_monotonic_time();
    for (const GList *link = peer->calls.head; link; link = link->next) {
        fp_mcp_call *call = link->data;
        json_t *token = json_object_get(call->request.meta, "progressToken");
        if (!token || now < call->progress_due || is_cancelled(call))
            continue;
        call->progress_due = now + FP_MCP_PROGRESS_INTERVAL_US;
        json_int_t seconds = (now - call->started) / G_USEC_PER_SEC;
        json_t *params = json_pack("{sO sI so}", "progressToken", token, "progress", seconds,
                                   "message", json_sprintf("under way for %lld s", seconds));
        send_locked(peer, fp_mcp_request(NULL, "notifications/progress", params));
    }
    return peer->calls.length > 0;
}

/* The peer may be gone once this returns. Takes over the response, which may be NULL. */
static void land(flight *running, json_t *response)
{
    fp_mcp_peer *peer = running->call.peer;
    g_mutex_lock(&all_lock);
    g_queue_remove(&all, running);
    g_mutex_unlock(&all_lock);

    g_mutex_lock(&peer->lock);
    if (response)
        send_locked(peer, response);
    g_queue_remove(&peer->calls, running);
    eventfd_write(peer->bell, 1);
    g_cond_broadcast(&peer->ended);
    g_mutex_unlock(&peer->lock);

    fp_close(&running->call.connection);
    fp_close(&running->call.far_end);
    fp_mcp_message_clear(&running->call.request);
    g_free(running->call.answer_failure);
    g_free(running);
}

static void work(void *context)
{
    flight *running = context;
    g_autoptr(json_t) response = fp_mcp_call_tool(&running->call);
    land(running, is_cancelled(&running->call) ? NULL : g_steal_pointer(&response));
}

static int enlist(flight *running, fp_error *err)
{
    fp_mcp_peer *peer = running->call.peer;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return fp_fail_errno(err, "create a socket");
    running->call.connection = ends[0];
    running->call.far_end = ends[1];
    g_mutex_lock(&all_lock);
    g_queue_push_tail(&all, running);
    g_mutex_unlock(&all_lock);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&peer->lock);
    if (peer->calls.length >= MOST_CALLS)
        return fp_fail(err, FP_UNAVAILABLE, "%d calls are under way; wait for one", MOST_CALLS);
    g_queue_push_tail(&peer->calls, running);
    return 0;
}

static void start_call(fp_mcp_peer *peer, const fp_mcp_message *request)
{
    fp_error err;
    gint64 now = g_get_monotonic_time();
    const json_t *capabilities = json_object_get(request->meta, FP_MCP_KEY("clientCapabilities"));
    bool can_elicit =
        request->stateless_version ? fp_mcp_can_elicit(capabilities) : peer->can_elicit;
    flight *running = g_new0(flight, 1);
    running->call = (fp_mcp_call){ .peer = peer,
                                   .request = *request,
                                   .can_elicit = can_elicit && peer->service.approver,
                                   .connection = -1,
                                   .far_end = -1,
                                   .started = now,
                                   .progress_due = now + FP_MCP_PROGRESS_INTERVAL_US };
    json_incref(request->whole);
    if (enlist(running, &err) < 0 || fp_thread_start(work, running, &err) < 0)
        land(running, fp_mcp_error(request->id, FP_RPC_INTERNAL_ERROR, "%s", err.message));
}

static void wake(const flight *running)
{
    send(running->call.far_end, "", 1, MSG_NOSIGNAL);
}

/* Takes a cancellation or an answer to the call that it is for, if that is still under way. */
static void deliver(const fp_mcp_peer *peer, const fp_mcp_message *message)
{
    const json_t *cancelled = json_object_get(message->params, "requestId");
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all_lock);
    for (const GList *link = all.head; link; link = link->next) {
        flight *running = link->data;
        if (!g_str_equal(running->call.peer->session, peer->session))
            continue;
        if (message->method && json_equal(running->call.request.id, cancelled)) {
            cancel(running);
        } else if (!message->method && json_equal(running->question, message->id)) {
            g_clear_pointer(&running->question, json_decref);
            running->reply = json_incref(message->whole);
            wake(running);
        }
    }
}

void fp_mcp_peer_receive(fp_mcp_peer *peer, const fp_mcp_message *message)
{
    if (message->method && message->id && g_str_equal(message->method, "tools/call"))
        start_call(peer, message);
    else if (message->method && message->id)
        fp_mcp_peer_send(peer, fp_mcp_answer(peer, message));
    else if (!message->method || g_str_equal(message->method, "notifications/cancelled"))
        deliver(peer, message);
}

void fp_mcp_peer_stop_asking(fp_mcp_peer *peer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all_lock);
    for (const GList *link = all.head; link; link = link->next) {
        flight *running = link->data;
        running->is_deaf |= running->call.peer == peer;
        if (running->is_deaf && running->question)
            wake(running);
    }
}

static bool expect_reply(flight *running, const char *id)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all_lock);
    running->question = running->is_deaf ? NULL : json_string(id);
    return running->question;
}

static json_t *take_reply(flight *running)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all_lock);
    recv(running->call.connection, &(char){ 0 }, 1, 0);
    g_clear_pointer(&running->question, json_decref);
    return g_steal_pointer(&running->reply);
}

json_t *fp_mcp_call_ask(fp_mcp_call *call, const char *method, json_t *params,
                        const char *approval_id)
{
    flight *running = (flight *)call;
    fp_id id = fp_id_new();
    g_autoptr(json_t) request = fp_mcp_request(id.text, method, params);
    if (!expect_reply(running, id.text))
        return NULL;
    fp_mcp_peer_send(call->peer, g_steal_pointer(&request));
    fp_approval_wait(approval_id, G_MAXINT64, call->connection, POLLIN);
    json_t *reply = take_reply(running);
    if (!reply)
        fp_mcp_peer_send(call->peer, fp_mcp_request(NULL, "notifications/cancelled",
                                                    json_pack("{ss}", "requestId", id.text)));
    return reply;
}
