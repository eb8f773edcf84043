/* What init and the keepers say to the server. */
#include <sys/socket.h>

#include "fuzz.h"
#include "live/command/ending.h"
#include "live/command/report.h"
#include "net/inside.h"
#include "providers/native/channel.h"
#include "providers/native/keeper.h"
#include "shell/dump.h"

/* Sends the input in pieces: a byte for how many descriptors go with one, and two for its size. */
static int socket_with_descriptors(void)
{
    int pair[2], passed[2 * FP_WIRE_MAX_FDS];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0);
    passed[0] = file_with((fuzz_bytes){ "" });
    for (size_t i = 1; i < G_N_ELEMENTS(passed); i++)
        passed[i] = passed[0];
    for (int pieces = 0; input_remains() && pieces < 32; pieces++) {
        size_t length = take_byte() % G_N_ELEMENTS(passed) * sizeof(int), size = take_byte();
        fuzz_bytes piece = take_bytes(size | (size_t)take_byte() << 8);
        struct {
            struct cmsghdr head;
        } *control = keep(g_malloc0(CMSG_SPACE(length)), g_free);
        control->head = (struct cmsghdr){ CMSG_LEN(length), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(&control->head), passed, length);
        sendmsg(pair[1],
                &(struct msghdr){ .msg_iov = &(struct iovec){ piece.data, piece.size },
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = length ? CMSG_SPACE(length) : 0 },
                0);
    }
    shutdown(keep_fd(pair[1]), SHUT_WR);
    return keep_fd(pair[0]);
}

static void put_piece(uint8_t fd_count, uint32_t type, const void *data, size_t size)
{
    PUT_VALUE((uint8_t[]){ fd_count, (size + 8) & 255, (size + 8) >> 8 });
    put_frame(type, data, size, "", 0);
}
#define PUT_PIECE(fd_count, type, ...) \
    put_piece(fd_count, type, &(__VA_ARGS__), sizeof(__VA_ARGS__))

FUZZ(wire)
{
    char buffer[64];
    bool is_any = false, borrows = take_byte() & 1;
    int socket = socket_with_descriptors();
    for (;; is_any = true) {
        fp_automessage fp_message message = { 0 };
        if ((borrows ? fp_wire_receive_into(socket, buffer, sizeof buffer, &message)
                     : fp_wire_receive(socket, 1000, &message)) < 0)
            return is_any;
        MUST(message.size <= 1000 && message.data[message.size] == '\0');
        MUST(message.fd_count <= FP_WIRE_MAX_FDS);
        size_t offset = 0;
        g_autofree char **strings = fp_message_strings(&message, &offset, message.type);
        MUST(!strings || g_strv_length(strings) == message.type);
    }
}

SEEDS(wire)
{
    for (uint8_t borrows = 0; borrows < 2; borrows++) {
        begin_seed();
        PUT_VALUE(borrows);
        PUT_PIECE(1, 2, "one\0two");
        PUT_PIECE(FP_WIRE_MAX_FDS + 1, 0, "");
    }
}

FUZZ(init_setup)
{
    fp_instance *instance = fp_instance_adopt(copy_fd(socket_with_descriptors()));
    g_autoptr(GArray) overlays = g_array_new(FALSE, FALSE, sizeof(fp_overlay));
    instance->workspace.overlays = overlays;
    bool is_ready = succeeded(fp_instance_await_ready(instance, fuzz_err) == 0);
    MUST(!is_ready || fp_instance_hear_idle(instance) <= 1);
    for (guint i = 0; i < overlays->len; i++) {
        fp_overlay *overlay = &g_array_index(overlays, fp_overlay, i);
        MUST(overlay->context > STDERR_FILENO && overlay->spare > STDERR_FILENO);
        fp_close(&overlay->context);
        fp_close(&overlay->spare);
    }
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        fp_close(&instance->handles[i]);
    fp_close(&instance->socket);
    g_free(instance);
    return is_ready;
}

SEEDS(init_setup)
{
    begin_seed();
    PUT_PIECE(2, FP_ISOLATE_OVERLAY, (fp_overlay_tag){ 1, 1 });
    put_piece(FP_READY_FD_COUNT, FP_ISOLATE_READY, "", 0);
    PUT_PIECE(0, FP_ISOLATE_IDLE, (uint32_t){ 0 });
    begin_seed();
    PUT_PIECE(0, FP_ISOLATE_FAILED, (fp_failure){ ENOSPC, FP_CAUSE_OVERLAY, "mount a layer" });
    begin_seed();
    PUT_PIECE(0, FP_ISOLATE_OVERLAY, (fp_overlay_tag){ 0 }); /* its descriptors are missing */
}

FUZZ(keeper)
{
    fp_ending ending = { 0 };
    fp_keeper_news news = FP_KEEPER_STOPPED;
    bool kills = take_byte() & 1;
    int keeper = socket_with_descriptors();
    if (kills && !fp_keeper_kill(keeper, 0, &ending.report))
        return false;
    for (int stop_signal; !kills && news == FP_KEEPER_STOPPED;)
        news = fp_keeper_hear(keeper, &ending.report, &stop_signal);
    if (news == FP_KEEPER_LOST)
        return false;
    g_auto(fp_outcome) outcome = { 0 };
    g_autoptr(json_t) result = json_object();
    fp_ending_explain(&ending, &(fp_program){ (char *[]){ "make", NULL }, .folder = "/" },
                      &outcome);
    fp_report_outcome(result, &outcome);
    MUST(outcome.exit_code >= 0 && outcome.exit_code <= 255);
    MUST(json_object_get(result, "exit_code"));
    must_be_json(result);
    return true;
}

SEEDS(keeper)
{
    for (uint8_t kills = 0; kills < 2; kills++) {
        begin_seed();
        PUT_VALUE(kills);
        PUT_PIECE(0, FP_ISOLATE_STOPPED, (int32_t){ SIGTSTP });
        PUT_PIECE(0, FP_ISOLATE_EXITED, (fp_exit_report){ kills, ENOENT, SIGTERM });
    }
}

/* No descriptor of the input's is a socket in the sandbox, so none may be taken for one. */
FUZZ(init_socket)
{
    fp_inside inside = { 0 };
    int channel = socket_with_descriptors();
    fp_inside_attach(&inside, channel, channel);
    MUST(fp_inside_socket(&inside, &in6addr_loopback) < 0);
    return errno == EPROTO;
}

SEEDS(init_socket)
{
    begin_seed();
    PUT_PIECE(1, FP_ISOLATE_SOCKET, (fp_socket_request){ AF_INET6, 0 });
    PUT_PIECE(1, FP_ISOLATE_SOCKET, (fp_socket_request){ AF_INET6, 1 });
}

FUZZ(shell_state)
{
    const char *dump = take_text();
    g_autofree char *script = fp_shell_state_from_dump(dump, take_words());
    MUST(!script || g_str_has_suffix(script, "\n"));
    return script;
}

SEEDS(shell_state)
{
    SEED("declare -r BASHOPTS=\"cmdhist:login_shell\"\ndeclare -r SHELLOPTS=\"errexit:vi\"\n"
         "declare -x A=\"a\\\"\nb\"\ndeclare -- B=$'\\'\\n'\ndeclare -a C=([0]='x')\n"
         "declare -- PWD\numask 0022\nalias l='ls'\nf () \n{ \n    :\n}\n",
         "A=1", "GONE=2");
}
