#include "live/command/streams.h"

#include "base/files.h"
#include "base/state.h"

/* The command reopens /dev/stdout by name, which takes owning what is behind it. */
static int open_pipe(fp_streams *streams, int stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    streams->near[stream] = ends[stream != 0];
    int far = streams->far[streams->far_count++] = ends[stream == 0];
    return fcntl(far, F_SETFL, O_NONBLOCK) < 0 ? -1 : fp_state_give_to_sandbox(far, "");
}

static int open_terminal(fp_streams *streams, const fp_terminal *shape, int pts)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    int master = openat(pts, "ptmx", flags | O_NONBLOCK);
    if (master < 0)
        return -1;
    streams->far[streams->far_count++] = master;
    int slave = ioctl(master, TIOCSPTLCK, &(int){ 0 }) < 0 ? -1 : ioctl(master, TIOCGPTPEER, flags);
    for (int stream = 0; stream < 3; stream++)
        if (shape->streams[stream] == FP_STREAM_TERMINAL)
            streams->near[stream] = slave;
    if (slave < 0 || ioctl(slave, TCSETS, &shape->modes) < 0 ||
        ioctl(slave, TIOCSWINSZ, &shape->size) < 0)
        return -1;
    return fp_state_give_to_sandbox(slave, "");
}

int fp_streams_open(fp_streams *streams, const fp_terminal *shape, int pts, fp_error *err)
{
    for (int stream = 0; stream < 3; stream++)
        if (shape->streams[stream] == FP_STREAM_PIPE && open_pipe(streams, stream) < 0)
            return fp_fail_errno(err, "create a pipe");
    if (fp_first_terminal(shape) >= 0 && open_terminal(streams, shape, pts) < 0)
        return fp_fail_errno(err, "create a pseudo-terminal");
    if (shape->streams[2] == FP_STREAM_WITH_STDOUT)
        streams->near[2] = streams->near[1];
    return 0;
}

void fp_streams_close_near(fp_streams *streams)
{
    int *near = streams->near;
    for (int stream = 2; stream >= 0; stream--) {
        bool repeated =
            (stream > 0 && near[stream] == near[0]) || (stream > 1 && near[2] == near[1]);
        if (repeated)
            near[stream] = -1;
        fp_close(&near[stream]);
    }
}

void fp_streams_close(fp_streams *streams)
{
    fp_streams_close_near(streams);
    while (streams->far_count > 0)
        fp_close(&streams->far[--streams->far_count]);
}
