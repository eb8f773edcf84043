#include "providers/aws/relay.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "providers/remote/api.h"
#include "providers/remote/bootstrap.h"

enum {
    LARGEST_INPUT = 512 << 10,
    SHORTEST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 2 * G_USEC_PER_SEC,
};

/* cmake/remotes.cmake says where the file is. */
__asm__(".pushsection .rodata\nfp_aws_relay_source: .incbin \"" RELAY_SOURCE
        "\"\n.byte 0\n.popsection");
extern const char fp_aws_relay_source[] __attribute__((visibility("hidden")));

typedef struct {
    fp_aws_relay *relay;
    GByteArray *input; /* that the far end has not yet taken */
    int64_t sent, received;
    gint64 last_moved;
} flow;

static int install(const fp_aws_session *session, fp_error *err)
{
    g_autoptr(json_t) script = json_string(fp_bootstrap_script);
    g_autofree char *literal = fp_json_text(script, JSON_ENCODE_ANY);
    g_autofree char *code =
        g_strconcat(fp_aws_relay_source, "forkpen_relay.start(", literal, ")", NULL);
    g_autofree char *printed = fp_aws_execute(session, code, err);
    return printed ? 0 : -1;
}

/* The longer all has been quiet, the longer it waits. False once the stream is closed. */
static bool gather_input(flow *state)
{
    gint64 now = g_get_monotonic_time();
    gint64 pause = CLAMP((now - state->last_moved) / 4, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
    struct pollfd source = { state->relay->bridge.socket, POLLIN };
    guint8 piece[64 << 10];
    for (gint64 until = state->input->len ? now : now + pause;
         state->input->len < LARGEST_INPUT && fp_poll_until(&source, 1, until) > 0; until = now) {
        ssize_t got = recv(source.fd, piece, sizeof piece, 0);
        if (got <= 0)
            return false;
        g_byte_array_append(state->input, piece, (guint)got);
    }
    return !fp_bridge_is_cut(&state->relay->bridge);
}

static int exchange(flow *state, fp_error *err)
{
    g_autofree char *encoded = g_base64_encode(state->input->data, state->input->len);
    g_autofree char *code =
        g_strdup_printf("forkpen_relay.exchange(%" PRId64 ", '%s', %" PRId64 ")", state->sent,
                        encoded, state->received);
    g_autofree char *printed = fp_aws_execute(&state->relay->session, code, err);
    if (!printed || fp_json_check_weight(printed, strlen(printed), err) < 0)
        return -1;
    g_autoptr(json_t) answer = json_loads(printed, 0, NULL);
    const char *out = fp_api_text(answer, "out"), *ended = fp_api_text(answer, "ended");
    int64_t taken = json_integer_value(json_object_get(answer, "taken"));
    if (!out || taken < state->sent || taken - state->sent > state->input->len)
        return fp_fail(err, FP_UNAVAILABLE, "forkpen's relay in the AWS session lost its place");
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(out, &size);
    if (size > 0 || taken > state->sent)
        state->last_moved = g_get_monotonic_time();
    g_byte_array_remove_range(state->input, 0, (guint)(taken - state->sent));
    state->sent = taken;
    state->received += (int64_t)size;
    if (fp_write_all(state->relay->bridge.socket, bytes, size) < 0)
        return fp_fail_errno(err, "pass on the session's output");
    return ended ? fp_fail(err, FP_UNAVAILABLE, "forkpen-far ended in the AWS session%s%s",
                           *ended ? ": " : "", ended)
                 : 0;
}

void *fp_aws_pump(void *relay)
{
    fp_error err;
    g_autoptr(GByteArray) input = g_byte_array_new();
    flow state = { relay, input };
    int status = install(&state.relay->session, &err);
    state.last_moved = g_get_monotonic_time();
    while (status == 0 && gather_input(&state))
        status = exchange(&state, &err);
    fp_bridge_cut(&state.relay->bridge, status < 0 ? &err : NULL);
    return NULL;
}
