#include "base/stopping.h"

#include <glib.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static _Thread_local bool asked_here;

void fp_stopping_request(void)
{
    asked_here = true;
    kill(getpid(), SIGTERM);
}

int fp_stopping_fd(void)
{
    static gsize made;
    static int event;
    if (g_once_init_enter(&made)) {
        event = eventfd(0, EFD_CLOEXEC);
        g_once_init_leave(&made, 1);
    }
    return event;
}

void fp_stopping_announce(void)
{
    eventfd_write(fp_stopping_fd(), 1);
}

bool fp_stopping_asked_here(void)
{
    return asked_here;
}
