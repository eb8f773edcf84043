#include "client/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

static fp_terminal described;
static struct termios original;
static bool interactive, taken;

bool fp_terminal_in_foreground(void)
{
    pid_t foreground = tcgetpgrp(0);
    return foreground < 0 || foreground == getpgrp();
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

const fp_terminal *fp_terminal_describe(void)
{
    struct stat files[3] = { 0 };
    for (int stream = 2; stream >= 0; stream--)
        if (fstat(stream, &files[stream]) == 0 && S_ISCHR(files[stream].st_mode) &&
            tcgetattr(stream, &original) == 0 && ioctl(stream, TIOCGWINSZ, &described.size) == 0)
            described.streams[stream] = FP_STREAM_TERMINAL;
    if (described.streams[2] == FP_STREAM_PIPE && same_file(&files[1], &files[2]))
        described.streams[2] = FP_STREAM_WITH_STDOUT;

    interactive = described.streams[0] == FP_STREAM_TERMINAL &&
                  described.streams[1] == FP_STREAM_TERMINAL && fp_terminal_in_foreground();
    described.modes = original;
    if (!interactive) {
        /* The caller's terminal stays as it is, perhaps for a pager, and already does these. */
        described.modes.c_oflag &= ~(tcflag_t)OPOST;
        described.modes.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    }
    return &described;
}

bool fp_terminal_is_interactive(void)
{
    return interactive;
}

void fp_terminal_take(void)
{
    struct termios raw = original;
    cfmakeraw(&raw);
    if (interactive && fp_terminal_in_foreground())
        taken = tcsetattr(0, TCSADRAIN, &raw) == 0;
}

void fp_terminal_restore(void)
{
    if (taken)
        tcsetattr(0, TCSADRAIN, &original);
    taken = false;
}

void fp_terminal_copy_size(int master)
{
    struct winsize size;
    if (ioctl(fp_first_terminal(&described), TIOCGWINSZ, &size) == 0)
        ioctl(master, TIOCSWINSZ, &size);
}
