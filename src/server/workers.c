#include "server/workers.h"

#include <pthread.h>
#include <sys/resource.h>

#include "base/later.h"
#include "base/stopping.h"
#include "live/lifecycle.h"
#include "live/mounted.h"
#include "server/claim.h"
#include "tasks/claims.h"

enum {
    FEWEST_WAITING = 2,
    MOST_WAITING = 8,
    HEAD_START_US = 200,
    /* At a stop, how long a call may go on talking to a client that does not listen. */
    PATIENCE_US = 3 * G_USEC_PER_SEC,
};

typedef enum {
    ADMITTED,
    RETRY,
    OTHER_VERSION,
    OTHER_MOUNTS,
} admission;

static int listening_socket, own_program;

static GMutex lock;
static GCond changed;
static unsigned threads, waiting;
static GQueue calls; /* of fp_connection */
static gint64 last_call;
static bool closed;

static bool program_was_replaced(void)
{
    struct stat st;
    return fstat(own_program, &st) == 0 && st.st_nlink == 0;
}

/* Commands inherit these from the server, which had them from whoever happened to start it. */
static bool inherited_alike(pid_t caller)
{
    static const __rlimit_resource_t resources[] = { RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA,
                                                     RLIMIT_FSIZE, RLIMIT_STACK };
    cpu_set_t their_cpus, our_cpus;
    if (sched_getaffinity(caller, sizeof their_cpus, &their_cpus) < 0 ||
        sched_getaffinity(0, sizeof our_cpus, &our_cpus) < 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit theirs, ours;
        if (prlimit(caller, resources[i], NULL, &theirs) == 0 &&
            getrlimit(resources[i], &ours) == 0 && theirs.rlim_cur != ours.rlim_cur)
            return false;
    }
    return CPU_EQUAL(&their_cpus, &our_cpus) &&
           getpriority(PRIO_PROCESS, (id_t)caller) == getpriority(PRIO_PROCESS, 0);
}

static bool is_idle(void)
{
    return calls.length == 0 && !fp_mounted_any_busy() && !fp_tasks_are_at_work();
}

static void close_door(void)
{
    closed = true;
    fp_claim_withdraw();
}

/*
 * A server that is older than the caller, or was started in other surroundings, makes way for a new
 * one. While it is busy it cannot, and serves all who mean the same folder by their path.
 */
static admission admit(fp_connection *connection, bool is_first)
{
    const fp_hello *hello = &connection->hello;
    const char *cwd = connection->session.caller.cwd;
    bool same_version = fp_connection_is_same_version(connection);
    fp_file_identity theirs = hello->folder, ours = cwd ? fp_identify(cwd) : theirs;
    bool same_folder = ours.device == theirs.device && ours.inode == theirs.inode;
    /* A server that this caller has just started is as alike as any can be. */
    bool outdated =
        !is_first && (!same_version || ours.mount != theirs.mount || program_was_replaced() ||
                      !inherited_alike(connection->session.caller.pid));
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (!closed && outdated && is_idle()) {
        close_door();
        fp_stopping_request();
    }
    if (closed)
        return RETRY;
    if (!same_version || !same_folder)
        return same_version ? OTHER_MOUNTS : OTHER_VERSION;
    g_queue_push_tail(&calls, connection);
    return ADMITTED;
}

static void answer(fp_connection *connection)
{
    int status = fp_cli_main(&connection->session);
    g_mutex_lock(&lock);
    g_queue_remove(&calls, connection);
    last_call = g_get_monotonic_time();
    g_mutex_unlock(&lock);
    fp_connection_finish(connection, status, fp_stopping_asked_here());
}

static void serve(fp_connection *connection, bool is_first)
{
    switch (admit(connection, is_first)) {
    case ADMITTED:
        answer(connection);
        break;
    case RETRY:
        fp_connection_ask_retry(connection);
        break;
    case OTHER_VERSION:
        fp_connection_refuse(connection, "a server of another version (" FP_VERSION ") is still "
                                         "running commands; try again when they have ended");
        break;
    case OTHER_MOUNTS:
        fp_connection_refuse(connection,
                             "the running server sees another folder at this path, as from another "
                             "mount namespace; set FORKPEN_HOME to get a server of your own");
        break;
    }
    /* The client usually wakes on this processor: let it exit before the slow work begins. */
    g_usleep(HEAD_START_US);
    fp_connection_free(connection);
    fp_later_run();
}

static void *work(void *first);

/* Call with the lock held. A thread counts as waiting from its birth unless it is given work. */
static void add_thread(fp_connection *first)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, first) != 0)
        return;
    pthread_detach(thread);
    threads++;
    waiting += !first;
}

static int await_client(void)
{
    int socket = accept4(listening_socket, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && errno != EINVAL)
        g_usleep(10000); /* out of descriptors: give the calls under way time to end */
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (--waiting == 0 && !closed)
        add_thread(NULL);
    return socket;
}

static bool rejoin_waiting(void)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (!closed && waiting < MOST_WAITING) {
        waiting++;
        return true;
    }
    threads--;
    g_cond_broadcast(&changed);
    return false;
}

static void *work(void *first)
{
    fp_connection *connection = first;
    do {
        int socket = connection ? -1 : await_client();
        if (socket >= 0)
            connection = fp_connection_accept(socket);
        if (connection)
            serve(g_steal_pointer(&connection), socket < 0);
    } while (rejoin_waiting());
    return NULL;
}

void fp_workers_start(int listener, fp_connection *first)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    listening_socket = listener;
    own_program = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    last_call = g_get_monotonic_time();
    add_thread(first);
    for (int i = 0; i < FEWEST_WAITING; i++)
        add_thread(NULL);
}

bool fp_workers_close_if_idle(gint64 idle_us)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    if (!is_idle())
        last_call = g_get_monotonic_time();
    else if (g_get_monotonic_time() - last_call >= idle_us)
        close_door();
    return closed;
}

void fp_workers_stop(void)
{
    g_mutex_lock(&lock);
    close_door();
    g_mutex_unlock(&lock);
    shutdown(listening_socket, SHUT_RDWR);
    fp_stopping_announce();
    fp_sandboxes_shut_down();

    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    while (threads > 0) {
        if (g_cond_wait_until(&changed, &lock, g_get_monotonic_time() + PATIENCE_US))
            continue;
        if (calls.length == 0)
            break;
        for (GList *link = calls.head; link; link = link->next)
            shutdown(((fp_connection *)link->data)->session.caller.connection, SHUT_RDWR);
    }
}
