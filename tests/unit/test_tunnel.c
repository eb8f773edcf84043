/* What the server does with a place that says anything at all. */
#include "support.h"

#include <sys/socket.h>

#include "base/files.h"
#include "tunnel/channel.h"
#include "tunnel/delta.h"
#include "tunnel/tunnel.h"

static void send_entry(fp_link *link, const char *name, mode_t mode, const char *target)
{
    fp_error err;
    assert_ok(
        fp_delta_send_entry(link, name, &(struct stat){ .st_mode = mode }, target, true, &err),
        err);
}

static void send_any_frame(fp_link *link, GRand *chance)
{
    static const char *const names[] = { "a",   "a", "b", "b", "c", "d", "..", "../outside/x",
                                         "a/x", "" };
    static const mode_t modes[] = { S_IFDIR | 0777, S_IFDIR | 0777, S_IFREG | 06755,
                                    S_IFLNK,        S_IFCHR,        0 };
    fp_error err;
    int64_t gap = (int64_t)g_rand_int(chance) << g_rand_int_range(chance, 0, 32);
    mode_t mode = modes[g_rand_int_range(chance, 0, G_N_ELEMENTS(modes))];
    if (g_rand_int_range(chance, 0, 5) == 0) {
        fp_link_send_end(link, &err);
        return;
    }
    send_entry(link, names[g_rand_int_range(chance, 0, G_N_ELEMENTS(names))], mode,
               "../../outside");
    if (S_ISREG(mode) && g_rand_boolean(chance))
        fp_link_send(link, FP_FRAME_HOLE, &gap, sizeof gap, NULL, &err);
    if (S_ISREG(mode))
        fp_link_send_content(link, "text", 4, &err);
}

static int receive(const char *folder, int file, int64_t room, fp_error *err)
{
    lseek(file, 0, SEEK_SET);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    fp_autoclose int root = open(folder, O_DIRECTORY | O_CLOEXEC);
    g_autoptr(fp_link) link = fp_link_new(file, -1, NULL, NULL);
    return fp_delta_receive(&(fp_delta_receiver){ link, room }, root, err);
}

static void no_delta_reaches_outside_its_folder(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(7);
    int accepted = 0;
    sh("mkdir outside");
    for (int round = 0; round < 500; round++) {
        fp_error err;
        fp_autoclose int file = open("delta", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        g_autoptr(fp_link) link = fp_link_new(-1, file, NULL, NULL);
        send_entry(link, "", S_IFDIR, NULL);
        for (int frame = 0; frame < 12; frame++)
            send_any_frame(link, chance);
        assert_ok(fp_link_flush(link, &err), err);
        g_autofree char *folder = g_strdup_printf("roots/%d", round);
        accepted += receive(folder, file, 1 << 20, &err) == 0;
    }
    assert_in_range(accepted, 1, 499);
    sh("test -z \"$(ls outside; ls roots | tr -d '0-9\\n')\"");
    sh("test -n \"$(find roots -type f)\"; test -z \"$(find roots -perm /6000 -o -type c)\"");
}

static void a_delta_stays_within_its_room(G_GNUC_UNUSED void **state)
{
    static const char content[100000];
    fp_error err;
    fp_autoclose int file = open("delta", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g_autoptr(fp_link) link = fp_link_new(-1, file, NULL, NULL);
    send_entry(link, "", S_IFDIR, NULL);
    send_entry(link, "file", S_IFREG | 0600, NULL);
    fp_link_send_content(link, content, sizeof content, &err);
    fp_link_send_end(link, &err);
    fp_link_flush(link, &err);
    assert_ok(receive("ample", file, 2 * sizeof content, &err), err);
    assert_int_equal(receive("tight", file, sizeof content / 2, &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
}

/* Feeds the near end `count` such pieces, while nobody reads its lines. Returns how it ended. */
static int run_near_end(fp_piece piece, int count)
{
    static const char body[FP_LARGEST_PIECE];
    int lines[FP_LINE_COUNT], others[FP_LINE_COUNT], state = FP_TUNNEL_OPEN;
    fp_autoclose int stream = open("stream", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    fp_autoclose int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    while (count-- > 0) {
        fp_write_all(stream, &piece, sizeof piece);
        fp_write_all(stream, body, MIN(piece.size, sizeof body));
    }
    lseek(stream, 0, SEEK_SET);
    for (int line = 0, pair[2]; line < FP_LINE_COUNT; line++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
        lines[line] = pair[0];
        others[line] = pair[1];
    }
    fp_tunnel_run(stream, sink, lines, &state);
    for (int line = 0; line < FP_LINE_COUNT; line++)
        close(others[line]);
    return state;
}

static void the_far_end_keeps_to_the_rules_or_is_cut_off(G_GNUC_UNUSED void **state)
{
    const fp_piece full = { FP_PIECE_DATA, FP_LINE_INIT, FP_LARGEST_PIECE };
    assert_int_equal(run_near_end(full, FP_WINDOW / FP_LARGEST_PIECE), FP_TUNNEL_CLOSED);
    assert_int_equal(run_near_end(full, 2 * FP_OVERDRAFT / FP_LARGEST_PIECE), FP_TUNNEL_GARBLED);
    assert_int_equal(run_near_end((fp_piece){ FP_PIECE_DATA, 0, UINT32_MAX }, 1),
                     FP_TUNNEL_GARBLED);
    assert_int_equal(run_near_end((fp_piece){ FP_PIECE_OPEN, 0, sizeof(fp_opening) }, 1),
                     FP_TUNNEL_GARBLED);
    assert_int_equal(run_near_end((fp_piece){ FP_PIECE_CLOSE, 99 }, 1), FP_TUNNEL_CLOSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(no_delta_reaches_outside_its_folder),
        scratch_test(a_delta_stays_within_its_room),
        scratch_test(the_far_end_keeps_to_the_rules_or_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
