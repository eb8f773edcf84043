#include "client/terminal.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static fp_terminal described;
static struct termios original;
static int keyboard;
static bool interactive, taken, interrupted;

static bool in_foreground(void)
{
    pid_t foreground = tcgetpgrp(keyboard);
    return foreground < 0 || foreground == getpgrp();
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

const fp_terminal *fp_terminal_describe(void)
{
    struct stat files[3] = { 0 };
    for (int stream = 2; stream >= 0; stream--) {
        if (fstat(stream, &files[stream]) < 0 || !S_ISCHR(files[stream].st_mode))
            continue;
        if (files[stream].st_rdev == makedev(1, 3))
            described.streams[stream] = FP_STREAM_NULL;
        else if (tcgetattr(stream, &original) == 0 &&
                 ioctl(stream, TIOCGWINSZ, &described.size) == 0)
            described.streams[keyboard = stream] = FP_STREAM_TERMINAL;
    }
    if (described.streams[2] == FP_STREAM_PIPE && same_file(&files[1], &files[2]))
        described.streams[2] = FP_STREAM_WITH_STDOUT;

    interactive = described.streams[0] == FP_STREAM_TERMINAL &&
                  described.streams[1] == FP_STREAM_TERMINAL && in_foreground();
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

static bool takes_single_keys(int terminal)
{
    struct termios modes;
    return tcgetattr(terminal, &modes) == 0 && !(modes.c_lflag & ICANON);
}

bool fp_terminal_is_ours(void)
{
    return in_foreground() && (interactive || !takes_single_keys(keyboard));
}

bool fp_terminal_follow(int master)
{
    struct termios inner;
    if (interactive || described.streams[1] != FP_STREAM_TERMINAL || !takes_single_keys(master) ||
        !fp_terminal_is_ours() || tcgetattr(master, &inner) < 0)
        return false;
    interactive = true;
    inner.c_oflag = original.c_oflag;
    tcsetattr(master, TCSANOW, &inner);
    fp_terminal_take();
    return true;
}

void fp_terminal_note_keys(const char *keys, size_t count)
{
    if (count > 0)
        interrupted = taken && memchr(keys, original.c_cc[VINTR], count);
}

bool fp_terminal_saw_interrupt(void)
{
    return interrupted;
}

void fp_terminal_take(void)
{
    struct termios raw = original;
    cfmakeraw(&raw);
    if (interactive && in_foreground())
        taken = tcsetattr(keyboard, TCSADRAIN, &raw) == 0;
}

void fp_terminal_restore(void)
{
    if (taken)
        tcsetattr(keyboard, TCSADRAIN, &original);
    taken = false;
}

void fp_terminal_copy_size(int master)
{
    struct winsize size;
    if (ioctl(keyboard, TIOCGWINSZ, &size) == 0)
        ioctl(master, TIOCSWINSZ, &size);
}
