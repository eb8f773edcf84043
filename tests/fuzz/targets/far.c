/* What forkpen-far says to the server. */
#include <sys/socket.h>

#include "base/state.h"
#include "fuzz.h"
#include "providers/remote/bootstrap.h"
#include "providers/site/inner.h"
#include "stand_in.h"
#include "tunnel/channel.h"
#include "tunnel/delta.h"
#include "tunnel/tunnel.h"

static void put_piece(fp_piece_type type, uint32_t channel, const char *data, uint32_t size)
{
    PUT_VALUE((fp_piece){ type, channel, size });
    put_bytes(data, size);
}

/* The server has sent a socket, a pipe and a file on the first line, so those are channels too. */
FUZZ(tunnel)
{
    int lines[FP_LINE_COUNT], state = FP_TUNNEL_OPEN, pair[2], output[2];
    MUST(pipe2(output, O_CLOEXEC) == 0);
    keep_fd(output[0]);
    int passed[] = { socket_with((fuzz_bytes){ "" }, NULL), keep_fd(output[1]),
                     file_with((fuzz_bytes){ "" }) };
    for (int line = 0; line < FP_LINE_COUNT; line++) {
        MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
        lines[line] = pair[0];
        fp_wire_send_fds(keep_fd(pair[1]), FP_ISOLATE_KEEP, NULL, 0, passed, line ? 0 : 3);
    }
    int stream = socket_with(take_rest(), NULL);
    fp_tunnel_run(stream, stream, lines, &state);
    MUST(state != FP_TUNNEL_OPEN);
    return state == FP_TUNNEL_CLOSED;
}

SEEDS(tunnel)
{
    begin_seed();
    for (uint32_t channel = FP_LINE_COUNT + 3; channel-- > 0;) {
        put_piece(FP_PIECE_DATA, channel, "data", 4);
        put_piece(channel % 2 ? FP_PIECE_CREDIT : FP_PIECE_CLOSE, channel, "\1\0\0\0", 4);
    }
    SEED("Welcome to this machine\n");
}

STAND_IN(int, fp_site_order, G_GNUC_UNUSED fp_site *site, G_GNUC_UNUSED fp_far_message type,
         G_GNUC_UNUSED const char *text, G_GNUC_UNUSED fp_error *err)
{
    return copy_fd(file_with(take_rest()));
}

static fp_site new_site(int warden)
{
    static const fp_provider provider = { .name = "test", .shown = "the test's place" };
    return (fp_site){ &provider, .place.stream = -1, .lines = { -1, warden, -1 }, .tree_count = 1 };
}

FUZZ(far_changes)
{
    fp_site site = new_site(-1);
    fp_id layer = fp_id_new();
    g_autofree char *left_out = NULL;
    int taken = fp_site_take(&site, &layer, 1 << 18, &left_out, fuzz_err);
    fp_autoclose int folder = fp_open_beneath(fp_state.layers_fd, layer.text, O_DIRECTORY, 0);
    MUST((folder >= 0) == (taken > 0));
    must_hold_only(folder, "project");
    must_hold_only(fp_state.layers_fd, layer.text);
    must_be_plain_tree(folder);
    must_be_printable(left_out ? left_out : site.loss ? site.loss : "");
    MUST(fp_remove_tree(fp_state.layers_fd, layer.text) == 0);
    g_free(site.loss);
    return succeeded(taken >= 0);
}

SEEDS(far_changes)
{
    begin_seed();
    PUT_FRAME(FP_FRAME_ENTRY, "\0\0", (fp_delta_entry){ S_IFDIR | 0755 });
    PUT_FRAME(FP_FRAME_ENTRY, "gone\0\0", (fp_delta_entry){ 0 });
    PUT_FRAME(FP_FRAME_ENTRY, "link\0../..\0", (fp_delta_entry){ S_IFLNK });
    PUT_FRAME(FP_FRAME_ENTRY, "folder\0\0", (fp_delta_entry){ S_IFDIR | 0500, .is_new = true });
    PUT_FRAME(FP_FRAME_ENTRY, "file\0\0", (fp_delta_entry){ S_IFREG | 04755, 1, 2 });
    PUT_BARE_FRAME(FP_FRAME_DATA, "text");
    PUT_FRAME(FP_FRAME_HOLE, "", (int64_t){ 5000 });
    for (int open = 3; open > 0; open--)
        PUT_BARE_FRAME(FP_FRAME_END, "");
    PUT_FRAME(FP_FRAME_DONE, "deep\033\0", (fp_delta_end){ 1 });
    begin_seed();
    PUT_FRAME(FP_FRAME_ENTRY, "\0\0", (fp_delta_entry){ S_IFDIR | 0755 });
    PUT_FRAME(FP_FRAME_ENTRY, "../../planted\0a\0", (fp_delta_entry){ S_IFLNK });
}

FUZZ(far_sample)
{
    fp_site site = new_site(socket_with(take_rest(), NULL));
    fp_far_sample sample = { 0 };
    bool is_heard =
        succeeded(fp_site_sample(&site, (fp_far_question){ 0 }, &sample, fuzz_err) == 0);
    MUST(sample.memory >= 0 && sample.cpu_us >= 0 && sample.unscanned_disk >= 0);
    must_be_printable(is_heard ? "" : fuzz_err->message);
    g_free(site.loss);
    return is_heard;
}

SEEDS(far_sample)
{
    begin_seed();
    PUT_FRAME(FP_FAR_SAMPLE, "", (fp_far_sample){ 1, -2, INT64_MAX, 4 });
    begin_seed();
    PUT_FRAME(FP_ISOLATE_FAILED, "start\033", (int32_t[]){ EPERM, FP_CAUSE_LANDLOCK });
}

static int start_place(G_GNUC_UNUSED const fp_place_request *request, fp_place *place,
                       G_GNUC_UNUSED fp_error *err)
{
    place->stream = copy_fd(socket_with(take_rest(), NULL));
    return 0;
}

static void stop_place(G_GNUC_UNUSED void *state)
{
}

STAND_IN(int, fp_site_load, fp_site *site, G_GNUC_UNUSED const fp_stack *files,
         G_GNUC_UNUSED fp_error *err)
{
    g_strfreev(fp_site_environment(site, (char *[]){ "A=" FP_USUAL_SUPPLIES "/a", NULL }));
    g_autofree char *there = fp_site_path(site, "/tmp/a"), *usual = fp_site_usual_path(site, there);
    MUST(*there == '/' && *usual == '/');
    return 0;
}

FUZZ(far_greeting)
{
    static const fp_provider provider = {
        .name = "test", .shown = "the test's place", .start = start_place, .stop = stop_place
    };
    g_autoptr(json_t) report = fp_provider_try(&provider, NULL, fuzz_err);
    if (succeeded(report))
        must_be_json(report);
    return report;
}

SEEDS(far_greeting)
{
    static const char texts[] = "/place\0aarch64\0HOME=/home";
    begin_seed();
    PUT_VALUE((fp_piece){ FP_PIECE_DATA, FP_LINE_WARDEN, 8 + sizeof(fp_far_hello) + sizeof texts });
    put_frame(FP_FAR_HELLO, &(fp_far_hello){ 1 }, sizeof(fp_far_hello), texts, sizeof texts);
    PUT_VALUE((fp_piece){ FP_PIECE_DATA, FP_LINE_INIT, 8 });
    PUT_BARE_FRAME(FP_ISOLATE_READY, "");
}

FUZZ(remote_login)
{
    fuzz_bytes said = take_bytes(4096);
    g_autofree char *line = fp_bootstrap_hear(socket_with(said, NULL), G_MAXINT64, fuzz_err);
    MUST(!line || !strchr(line, '\n'));
    return succeeded(line);
}

SEEDS(remote_login)
{
    SEED("Welcome\nforkpen: x86_64\n");
}
