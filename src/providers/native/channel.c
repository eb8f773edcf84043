#include "providers/native/channel.h"

#include <errno.h>
#include <string.h>

#include "limits/userns.h"

GString *fp_channel_compose(const void *header, size_t size)
{
    return g_string_append_len(g_string_sized_new(1024), header, (gssize)size);
}

void fp_channel_add(GString *message, const char *text)
{
    text = text ? text : "";
    g_string_append_len(message, text, (gssize)strlen(text) + 1);
}

static const char *fix_for(const fp_failure *failure)
{
    if (failure->errnum == ENOMEM)
        return NULL;
    switch (failure->cause) {
    case FP_CAUSE_NAMESPACES:
        return fp_userns_advice();
    case FP_CAUSE_OVERLAY:
        return failure->errnum == ENOSPC || failure->errnum == EDQUOT
                   ? NULL
                   : "set FORKPEN_HOME to a folder on a local disk, and see `forkpen doctor`";
    case FP_CAUSE_PROC:
        return "parts of /proc are masked here; in Docker, add "
               "--security-opt systempaths=unconfined";
    case FP_CAUSE_LANDLOCK:
        return "forkpen needs Linux 6.1 or later with landlock in its lsm= boot option";
    case FP_CAUSE_SECCOMP:
        return "forkpen needs Linux 6.1 or later with seccomp, and cannot run under another "
               "program's seccomp listener";
    default:
        return NULL;
    }
}

static int explain(const fp_message *message, fp_failure_cause *cause, fp_error *err)
{
    fp_failure failure = { 0 };
    memcpy(&failure, message->data, MIN(message->size, sizeof failure - 1));
    if (cause)
        *cause = failure.cause;
    const char *fix = fix_for(&failure);
    if (fix) {
        /* Running out of namespaces is ENOSPC, whose usual text would mislead. */
        const char *reason =
            failure.errnum == ENOSPC ? "a kernel limit forbids it" : g_strerror(failure.errnum);
        return fp_fail(err, FP_UNSUPPORTED, "cannot %s: %s; %s%s", failure.action, reason, fix,
                       failure.cause == FP_CAUSE_NAMESPACES
                           ? "; or settle for the weaker `--provider directory`"
                           : "");
    }
    errno = failure.errnum;
    return fp_fail_errno(err, "%s", failure.action);
}

int fp_channel_await(int socket, fp_message *message, fp_failure_cause *cause, fp_error *err)
{
    if (fp_wire_receive(socket, sizeof(fp_failure), message) < 0)
        return errno == ENODATA || errno == ECONNRESET
                   ? fp_fail(err, FP_UNAVAILABLE,
                             "the sandbox ended while it was being set up; a memory limit may be "
                             "too low for it")
                   : fp_fail_errno(err, "hear from the sandbox");
    return message->type == FP_ISOLATE_FAILED ? explain(message, cause, err) : 0;
}
