#include "net/door.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/threads.h"
#include "net/proxy/exchange.h"

enum {
    PAUSE_US = 10000 /* when the server is out of threads or descriptors */
};

struct fp_door {
    int listener;
    const fp_door_kind *kind;
    fp_egress *egress;
    fp_destination to;
    bool is_closing; /* guarded by `lock` */
};

static GMutex lock;
static GHashTable *doors; /* by listener; each entry is a reference */
static int watched = -1;

static void clear(void *data)
{
    fp_door *door = data;
    fp_close(&door->listener);
    fp_egress_unref(door->egress);
}

static void fp_door_unref(fp_door *door)
{
    g_atomic_rc_box_release_full(door, clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_door, fp_door_unref)

static int watch(const fp_door *door, int operation)
{
    struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { .fd = door->listener } };
    return epoll_ctl(watched, operation, door->listener, &event);
}

static bool has_callers(const fp_door *door)
{
    struct pollfd source = { door->listener, POLLIN };
    return poll(&source, 1, 0) > 0 && source.revents == POLLIN;
}

/* Call with the lock held. Returns the table's reference, if it had one. */
static fp_door *retire(fp_door *door)
{
    if (!g_hash_table_remove(doors, GINT_TO_POINTER(door->listener)))
        return NULL;
    watch(door, EPOLL_CTL_DEL);
    shutdown(door->listener, SHUT_RDWR);
    return door;
}

static void watch_again(fp_door *door)
{
    G_GNUC_UNUSED g_autoptr(fp_door) retired = NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (door->is_closing && !has_callers(door))
        retired = retire(door);
    else
        watch(door, EPOLL_CTL_MOD);
}

static void turn_away(int socket, const fp_error *failure)
{
    g_autofree char *text = fp_refusal_text(HTTP_STATUS_SERVICE_UNAVAILABLE, failure->message);
    send(socket, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Accepting happens here, so that nothing about one listener can stall the others. */
static void let_in(void *context)
{
    fp_error err;
    g_autoptr(fp_door) door = context;
    const fp_door_kind *kind = door->kind;
    fp_destination to = door->to;
    fp_autoclose int socket = accept4(door->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 && errno != EAGAIN)
        g_usleep(PAUSE_US);
    g_autoptr(fp_passage) passage =
        socket < 0 ? NULL : fp_passage_begin(door->egress, kind->via, false, &err);
    watch_again(door);
    g_clear_pointer(&door, fp_door_unref);
    if (!passage) {
        if (socket >= 0 && kind->speaks_http)
            turn_away(socket, &err);
        return;
    }
    g_autoptr(fp_stream) client = fp_stream_new(fp_take_fd(&socket), &passage->patience);
    kind->serve(passage, client, &to);
}

static fp_door *door_at(int listener)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_door *door = g_hash_table_lookup(doors, GINT_TO_POINTER(listener));
    return door ? g_atomic_rc_box_acquire(door) : NULL;
}

static void *keep_watch(G_GNUC_UNUSED void *nothing)
{
    for (;;) {
        fp_error ignored;
        struct epoll_event event;
        fp_door *door = epoll_wait(watched, &event, 1, -1) == 1 ? door_at(event.data.fd) : NULL;
        if (door && fp_thread_start(let_in, door, &ignored) < 0) {
            g_usleep(PAUSE_US);
            watch_again(door);
            fp_door_unref(door);
        }
    }
    return NULL;
}

static int start_watching(void)
{
    if ((watched = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return -1;
    GThread *thread = g_thread_try_new("doors", keep_watch, NULL, NULL);
    if (!thread) {
        fp_close(&watched);
        errno = EAGAIN;
        return -1;
    }
    g_thread_unref(thread);
    doors = g_hash_table_new(NULL, NULL);
    return 0;
}

fp_door *fp_door_open(int listener, const fp_door_kind *kind, fp_egress *egress,
                      const fp_destination *to, fp_error *err)
{
    g_autoptr(fp_door) door = g_atomic_rc_box_new0(fp_door);
    *door = (fp_door){ listener, kind, fp_egress_ref(egress), *to };
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if ((!doors && start_watching() < 0) || watch(door, EPOLL_CTL_ADD) < 0) {
        fp_error_set_errno(err, "watch for the sandbox's connections");
        return NULL;
    }
    g_hash_table_insert(doors, GINT_TO_POINTER(listener), door);
    return g_steal_pointer(&door);
}

static void close_door(fp_door *door, bool gently)
{
    G_GNUC_UNUSED g_autoptr(fp_door) retired = NULL;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    door->is_closing = true;
    if (!gently || !has_callers(door))
        retired = retire(door);
}

void fp_door_close(fp_door *door)
{
    close_door(door, false);
}

void fp_door_close_gently(fp_door *door)
{
    close_door(door, true);
}
