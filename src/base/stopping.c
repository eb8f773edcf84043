#include "base/stopping.h"

#include <signal.h>
#include <unistd.h>

static _Thread_local bool asked_here;

void fp_stopping_request(void)
{
    asked_here = true;
    kill(getpid(), SIGTERM);
}

bool fp_stopping_asked_here(void)
{
    return asked_here;
}
