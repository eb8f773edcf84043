#include "tunnel/ends.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "tunnel/tunnel.h"

enum {
    MODES_ARRIVE_MS = 5000
};

/* The modes go ahead of the input, where the tunnel's thread finds them. */
int fp_tunnel_prepare_terminal(int master, int slave)
{
    struct termios modes = { 0 };
    if (tcgetattr(slave, &modes) < 0)
        return -1;
    struct termios raw = modes;
    cfmakeraw(&raw);
    return tcsetattr(slave, TCSANOW, &raw) < 0 ? -1 : fp_write_all(master, &modes, sizeof modes);
}

static fp_end describe_terminal(int slave)
{
    fp_end end = { FP_END_TERMINAL };
    ioctl(slave, TIOCGWINSZ, &end.size);
    if (poll(&(struct pollfd){ slave, POLLIN }, 1, MODES_ARRIVE_MS) > 0)
        (void)!read(slave, &end.modes, sizeof end.modes);
    return end;
}

fp_end fp_end_describe(int fd)
{
    struct stat st = { 0 };
    fstat(fd, &st);
    bool is_read = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    if (S_ISCHR(st.st_mode))
        return describe_terminal(fd);
    if (S_ISSOCK(st.st_mode))
        return (fp_end){ FP_END_SOCKET };
    return (fp_end){ is_read ? FP_END_INPUT : S_ISFIFO(st.st_mode) ? FP_END_OUTPUT : FP_END_FILE };
}

static int open_terminal(const fp_end *end, int pair[2])
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    char name[32];
    unsigned number;
    if ((pair[0] = open("/dev/ptmx", flags)) < 0 || ioctl(pair[0], TIOCSPTLCK, &(int){ 0 }) < 0 ||
        ioctl(pair[0], TIOCGPTN, &number) < 0)
        return -1;
    /* By name, because gVisor has no TIOCGPTPEER. */
    snprintf(name, sizeof name, "/dev/pts/%u", number);
    if ((pair[1] = open(name, flags)) < 0 || ioctl(pair[1], TCSETS, &end->modes) < 0)
        return -1;
    return ioctl(pair[1], TIOCSWINSZ, &end->size);
}

static int open_pair(const fp_end *end, int pair[2])
{
    switch (end->kind) {
    case FP_END_SOCKET:
        return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
    case FP_END_TERMINAL:
        return open_terminal(end, pair);
    case FP_END_FILE:
        pair[0] = memfd_create("passed", MFD_CLOEXEC);
        return pair[1] = fcntl(pair[0], F_DUPFD_CLOEXEC, 0);
    default:
        /* A command reopens /dev/stdout by name, and may run as another user. */
        return pipe2(pair, O_CLOEXEC) < 0 ? -1 : fchmod(pair[0], DEFFILEMODE);
    }
}

int fp_end_imitate(const fp_end *end, int *passed)
{
    int pair[2] = { -1, -1 };
    int status = open_pair(end, pair);
    bool keeps_second = end->kind == FP_END_INPUT;
    fp_autoclose int kept = pair[keeps_second], other = pair[!keeps_second];
    if (status < 0 || fcntl(kept, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    *passed = fp_take_fd(&other);
    return fp_take_fd(&kept);
}
