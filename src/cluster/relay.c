#include "cluster/relay.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "cluster/connections.h"

enum {
    PIECE = 1 << 16,
    PROBE_S = 30,
    SLOWEST_READER_S = 60,
};

/* The request's body goes in at `near_end`. Out comes a byte for the answer's head, then its body.
 */
struct fp_relay {
    json_t *member;
    char *method, *target;
    GStrv headers;
    int64_t body_size;
    int near_end, far_end;
    GThread *thread;
    gint input_is_whole, is_cancelled; /* atomic */
    bool has_read_head;
    /* The thread's, until that byte; the last three until it has ended. */
    GPtrArray *head;
    fp_http_reply reply;
    int status;
    fp_error err;
};

/* Input that was cut short must not look like the end of a file. */
static ssize_t give_input(void *context, void *buffer, size_t size)
{
    fp_relay *self = context;
    ssize_t got = read(self->far_end, buffer, size);
    return got == 0 && !g_atomic_int_get(&self->input_is_whole) ? -1 : got;
}

static bool take_output(void *context, const void *data, size_t size)
{
    return fp_write_all(((fp_relay *)context)->far_end, data, size) == 0;
}

static void take_header(void *context, const char *line, size_t size)
{
    fp_relay *self = context;
    char *text = g_strstrip(g_strndup(line, size));
    g_ptr_array_add(self->head, text);
    if (*text)
        return;
    shutdown(self->far_end, SHUT_RD); /* The member wants no more of the body. */
    take_output(self, "", 1);
}

static bool is_cancelled(void *context)
{
    return g_atomic_int_get(&((fp_relay *)context)->is_cancelled);
}

static void *exchange(void *context)
{
    fp_relay *self = context;
    fp_http_request request = { .method = self->method,
                                .headers = (const char *const *)self->headers,
                                .read = self->body_size ? give_input : NULL,
                                .body_size = self->body_size,
                                .write = take_output,
                                .header = take_header,
                                .is_cancelled = is_cancelled,
                                .context = self };
    self->status = fp_peer_send(self->member, self->target, request, &self->reply, &self->err);
    if (self->status == 0) /* That of a refusal was kept. */
        take_output(self, self->reply.body->str, self->reply.body->len);
    shutdown(self->far_end, SHUT_RDWR);
    return NULL;
}

static void await_end(fp_relay *self)
{
    if (self->thread)
        g_thread_join(g_steal_pointer(&self->thread));
}

void fp_relay_cancel(fp_relay *relay)
{
    g_atomic_int_set(&relay->is_cancelled, true);
    shutdown(relay->near_end, SHUT_RDWR);
}

void fp_relay_free(fp_relay *relay)
{
    fp_relay_cancel(relay);
    await_end(relay);
    fp_close(&relay->near_end);
    fp_close(&relay->far_end);
    json_decref(relay->member);
    g_free(relay->method);
    g_free(relay->target);
    g_strfreev(relay->headers);
    g_ptr_array_unref(relay->head);
    fp_http_reply_clear(&relay->reply);
    g_free(relay);
}

fp_relay *fp_relay_start(const json_t *member, const char *method, const char *target,
                         GStrv headers, int64_t body_size, fp_error *err)
{
    int ends[2] = { -1, -1 };
    bool has_ends = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ SLOWEST_READER_S },
               sizeof(struct timeval));
    g_autoptr(fp_relay) self = g_new(fp_relay, 1);
    *self = (fp_relay){ json_deep_copy(member),
                        g_strdup(method),
                        g_strdup(target),
                        headers,
                        body_size,
                        ends[0],
                        ends[1],
                        .head = g_ptr_array_new_with_free_func(g_free) };
    if (has_ends && (self->thread = g_thread_try_new("relay", exchange, self, NULL)))
        return g_steal_pointer(&self);
    fp_error_set(err, FP_UNAVAILABLE, "the server has no thread or socket to spare; try again");
    return NULL;
}

int fp_relay_output(const fp_relay *relay)
{
    return relay->near_end;
}

bool fp_relay_read(fp_relay *relay, GString *out)
{
    char piece[PIECE];
    ssize_t got = read(relay->near_end, piece, relay->has_read_head ? sizeof piece : 1);
    if (got > 0 && relay->has_read_head)
        g_string_append_len(out, piece, got);
    relay->has_read_head |= got > 0;
    return got > 0;
}

void fp_relay_write(fp_relay *relay, const char *data, size_t size)
{
    if (fp_write_all(relay->near_end, data, size) < 0 && errno == EAGAIN)
        fp_relay_cancel(relay);
}

void fp_relay_end_input(fp_relay *relay)
{
    g_atomic_int_set(&relay->input_is_whole, true);
    shutdown(relay->near_end, SHUT_WR);
}

const GPtrArray *fp_relay_head(const fp_relay *relay)
{
    return relay->head;
}

int fp_relay_finish(fp_relay *relay, fp_error *err)
{
    fp_relay_cancel(relay);
    await_end(relay);
    *err = relay->err;
    return relay->status;
}

long fp_relay_probe(const json_t *member, const char *method, const char *target,
                    char *const *headers, json_t **body, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    fp_http_request request = { .method = method,
                                .headers = (const char *const *)headers,
                                .timeout_s = PROBE_S };
    if (fp_peer_send(member, target, request, &reply, err) < 0)
        return -1;
    *body = json_loads(reply.body->str, 0, NULL);
    return reply.status;
}
