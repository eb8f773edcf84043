#include "providers/docker/attach.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fd.h"

enum {
    PIECE = 64 << 10,
    LONGEST_HEAD = 8192,
    LONGEST_ERRORS = 1024,
    PATIENCE_S = 60,
    STDOUT_STREAM = 1,
};

struct fp_attached {
    int engine, ours;
    GThread *inward, *outward;
    GMutex lock;
    GString *errors;
};

static void *carry_inward(void *context)
{
    const fp_attached *self = context;
    char piece[PIECE];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(self->ours, piece, sizeof piece))) > 0;)
        if (fp_write_all(self->engine, piece, (size_t)got) < 0)
            break;
    return NULL;
}

static bool pass_on(fp_attached *self, int stream, const char *data, size_t size)
{
    if (stream == STDOUT_STREAM)
        return fp_write_all(self->ours, data, size) == 0;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    g_string_append_len(self->errors, data, (gssize)MIN(size, LONGEST_ERRORS - self->errors->len));
    return true;
}

/* Each frame has the number of its stream, three zeros and a big-endian length. */
static void *carry_outward(void *context)
{
    fp_attached *self = context;
    char piece[PIECE];
    struct {
        guint8 stream, zeros[3];
        guint32 size;
    } head;
    ssize_t got = 1;
    while (got > 0 && recv(self->engine, &head, sizeof head, MSG_WAITALL) == sizeof head)
        for (size_t left = GUINT32_FROM_BE(head.size); left > 0 && got > 0; left -= (size_t)got)
            if ((got = TEMP_FAILURE_RETRY(read(self->engine, piece, MIN(left, sizeof piece)))) >
                    0 &&
                !pass_on(self, head.stream, piece, (size_t)got))
                got = 0;
    shutdown(self->ours, SHUT_RDWR);
    return NULL;
}

static int set_patience(int connection, time_t seconds)
{
    return setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ seconds },
                      sizeof(struct timeval));
}

/* libcurl cannot hand over a connection that has switched protocols. */
static int upgrade(int connection, const fp_engine *engine, const char *container, fp_error *err)
{
    struct sockaddr_un address = { AF_UNIX };
    g_strlcpy(address.sun_path, engine->socket, sizeof address.sun_path);
    g_autofree char *request = g_strdup_printf(
        "POST %s/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
        "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
        engine->prefix, container);
    if (set_patience(connection, PATIENCE_S) < 0 ||
        connect(connection, (struct sockaddr *)&address, sizeof address) < 0 ||
        fp_write_all(connection, request, strlen(request)) < 0)
        return fp_fail_errno(err, "reach " FP_DOCKER_SHOWN " at %s", engine->socket);
    g_autoptr(GString) head = g_string_new(NULL);
    for (char next; !g_str_has_suffix(head->str, "\r\n\r\n") && head->len < LONGEST_HEAD &&
                    read(connection, &next, 1) == 1;)
        g_string_append_c(head, next);
    if (!g_str_has_prefix(head->str, "HTTP/1.1 101 ") || !g_str_has_suffix(head->str, "\r\n\r\n"))
        return fp_fail(err, FP_UNAVAILABLE, FP_DOCKER_SHOWN " would not attach to the container");
    return set_patience(connection, 0);
}

fp_attached *fp_attach(const fp_engine *engine, const char *container, int *stream, fp_error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        fp_error_set_errno(err, "open a socket");
        return NULL;
    }
    fp_autoclose int theirs = pair[1];
    fp_attached *self = g_new(fp_attached, 1);
    *self = (fp_attached){ socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), pair[0],
                           .errors = g_string_new(NULL) };
    if (upgrade(self->engine, engine, container, err) == 0) {
        self->inward = g_thread_try_new("docker-in", carry_inward, self, NULL);
        self->outward = g_thread_try_new("docker-out", carry_outward, self, NULL);
        fp_error_set(err, FP_FULL, "cannot start a thread; try again");
    }
    if (!self->inward || !self->outward) {
        fp_attached_free(self);
        return NULL;
    }
    *stream = fp_take_fd(&theirs);
    return self;
}

void fp_attached_free(fp_attached *attached)
{
    shutdown(attached->engine, SHUT_RDWR);
    shutdown(attached->ours, SHUT_RDWR);
    g_clear_pointer(&attached->inward, g_thread_join);
    g_clear_pointer(&attached->outward, g_thread_join);
    fp_close(&attached->engine);
    fp_close(&attached->ours);
    g_string_free(attached->errors, TRUE);
    g_free(attached);
}

char *fp_attached_errors(fp_attached *attached)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attached->lock);
    return g_strstrip(g_strdup(attached->errors->str));
}
