#include "isolate/failure.h"

#include <stdarg.h>

#include "base/fd.h"
#include "base/wire.h"

int fp_server_socket = FP_SPAWNER_SOCKET;

void fp_give_up(fp_failure_cause cause, const char *format, ...)
{
    fp_failure failure = { .errnum = errno, .cause = cause };
    va_list args;
    va_start(args, format);
    vsnprintf(failure.action, sizeof failure.action, format, args);
    va_end(args);
    fp_wire_send(fp_server_socket, FP_ISOLATE_FAILED, &failure, sizeof failure);
    _exit(1);
}
