#include "fronts/http/strangers.h"

#include <glib.h>
#include <sys/socket.h>

enum {
    MOST_STRANGERS = 768
};

static GMutex lock;
static GQueue strangers;

void fp_stranger_arrived(int socket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_push_tail(&strangers, GINT_TO_POINTER(socket));
    if (strangers.length > MOST_STRANGERS)
        shutdown(GPOINTER_TO_INT(g_queue_pop_head(&strangers)), SHUT_RDWR);
}

void fp_stranger_left(int socket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_remove(&strangers, GINT_TO_POINTER(socket));
}
