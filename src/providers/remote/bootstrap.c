#include "providers/remote/bootstrap.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/stopping.h"
#include "net/io/stream.h"
#include "providers/provider.h"

#define MARK "forkpen: "

enum {
    PATIENCE_S = 120,
    MOST_NOISE = 64 << 10,
};

/*
 * Each side waits for the other's line, so nothing is there for `head` to read too much of. Names
 * come by `read`, and so need no quoting.
 */
const char fp_bootstrap_script[] =
    "echo; echo \"" MARK "$(uname -m)\"; read -r hash size && IFS= read -r folder || exit; "
    "cd || exit; far=.cache/forkpen/far-$hash; "
    "if [ -x $far ]; then echo " MARK "has; else "
    "(umask 077; mkdir -p .cache/forkpen) && part=$(mktemp $far.XXXXXX) || exit; "
    "echo " MARK "lacks; head -c $size >$part && [ $(wc -c <$part) -eq $size ] && "
    "chmod 700 $part && mv $part $far || { rm -f $part; exit 1; }; echo " MARK "has; fi; "
    "exec $far serve \"$folder\"";

static int await(int stream, short event, gint64 deadline)
{
    return fp_await(&(fp_patience){ fp_stopping_fd(), -1, deadline },
                    &(struct pollfd){ stream, event }, 1);
}

int fp_bootstrap_say(int stream, const void *data, size_t size, gint64 deadline)
{
    for (const char *rest = data; size > 0;) {
        ssize_t sent = send(stream, rest, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && (errno != EAGAIN || await(stream, POLLOUT, deadline) < 0))
            return -1;
        rest += MAX(sent, 0);
        size -= (size_t)MAX(sent, 0);
    }
    return 0;
}

static int fail_silence(fp_error *err)
{
    if (errno == ETIMEDOUT)
        return fp_fail(err, FP_UNAVAILABLE, "the remote shell did not answer in time");
    if (errno == ECANCELED)
        return fp_fail(err, FP_INTERRUPTED, "the server is stopping");
    fp_error_set(err, FP_UNAVAILABLE, "the remote shell ended before forkpen-far had started");
    err->errnum = EPIPE;
    return -1;
}

char *fp_bootstrap_hear(int stream, gint64 deadline, fp_error *err)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t count = 0; count < MOST_NOISE; count++) {
        char byte; /* one at a time: what follows the line is not ours to take */
        errno = 0;
        if (await(stream, POLLIN, deadline) < 0 || recv(stream, &byte, 1, 0) != 1) {
            fail_silence(err);
            return NULL;
        }
        if (byte != '\n')
            g_string_append_c(line, byte);
        else if (g_str_has_prefix(line->str, MARK))
            return g_strdup(line->str + strlen(MARK));
        else
            g_string_truncate(line, 0);
    }
    fp_error_set(err, FP_UNAVAILABLE, "the remote login prints too much; check its start-up files");
    return NULL;
}

static char *exchange(int stream, const void *data, size_t size, gint64 deadline, fp_error *err)
{
    if (fp_bootstrap_say(stream, data, size, deadline) == 0)
        return fp_bootstrap_hear(stream, deadline, err);
    fail_silence(err);
    return NULL;
}

int fp_bootstrap(int stream, const char *folder, fp_error *err)
{
    gint64 deadline = fp_deadline(g_get_monotonic_time(), PATIENCE_S);
    g_autofree char *machine = fp_bootstrap_hear(stream, deadline, err);
    if (machine && !g_regex_match_simple("^[a-z0-9_]{1,32}$", machine, G_REGEX_DOLLAR_ENDONLY, 0))
        return fp_fail(err, FP_UNSUPPORTED, "the remote `uname -m` names no known machine");
    const fp_far_program *far = machine ? fp_far_program_for(machine, err) : NULL;
    if (!far)
        return -1;
    size_t size;
    const void *content = g_bytes_get_data(far->content, &size);
    g_autofree char *order = g_strdup_printf("%s %zu\n%s\n", far->sha256, size, folder);
    g_autofree char *answer = exchange(stream, order, strlen(order), deadline, err);
    if (!answer || g_str_equal(answer, "has"))
        return answer ? 0 : -1;
    g_autofree char *receipt = exchange(stream, content, size, deadline, err);
    return receipt ? 0 : -1;
}
