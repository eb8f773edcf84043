#include "client/input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "client/terminal.h"

enum {
    /* Past this a command is clearly reading on, and a page at a time would only slow it. */
    LENT_AT_MOST = 64 << 10,
    BULK_PIPE = 1 << 20,
};

typedef enum {
    FROM_TERMINAL,
    FROM_FILE,   /* read ahead, and seek back at the end */
    FROM_PIPE,   /* lend a page with tee, and take from the pipe only what the command has read */
    FROM_STREAM, /* read ahead */
} source_kind;

static source_kind source;
static bool typed; /* at a terminal, whether or not the command has one */
static int sink = -1;
static int kept_sink = -1; /* a way to count unread bytes that does not hold off the end of file */
static char buffer[1 << 17];
static size_t buffered, written;
static size_t lent, lent_in_all;

void fp_input_start(int to, bool is_terminal)
{
    struct stat st = { 0 };
    if (to < 0)
        return;
    fstat(0, &st);
    sink = to;
    typed = is_terminal || (S_ISCHR(st.st_mode) && isatty(0));
    source = is_terminal            ? FROM_TERMINAL
             : S_ISREG(st.st_mode)  ? FROM_FILE
             : S_ISFIFO(st.st_mode) ? FROM_PIPE
                                    : FROM_STREAM;
    fcntl(sink, F_SETFL, O_NONBLOCK);
    /* A pipe of one page is writable only once it is empty, which says that the page was read. */
    if (source == FROM_PIPE && fcntl(sink, F_SETPIPE_SZ, getpagesize()) < 0)
        source = FROM_STREAM;
    if (source == FROM_FILE)
        kept_sink = open(fp_name_of_fd(sink).text, O_RDONLY | O_NONBLOCK);
}

struct pollfd fp_input_awaited(void)
{
    if (sink < 0 || (typed && !fp_terminal_is_ours()))
        return (struct pollfd){ -1 };
    return written < buffered || lent ? (struct pollfd){ sink, POLLOUT }
                                      : (struct pollfd){ 0, POLLIN };
}

static size_t unread_in(int pipe)
{
    int unread = 0;
    ioctl(pipe, FIONREAD, &unread);
    return (size_t)unread;
}

static void settle_loan(void)
{
    size_t unread = unread_in(sink);
    /* Another reader of the pipe may have emptied it meanwhile. */
    if (unread < lent && unread_in(0) > 0 && read(0, buffer, lent - unread) > 0)
        lent_in_all += lent - unread;
    lent = 0;
    if (unread > 0) {
        fp_close(&sink);
    } else if (lent_in_all >= LENT_AT_MOST) {
        source = FROM_STREAM;
        fcntl(sink, F_SETPIPE_SZ, BULK_PIPE);
    }
}

static void lend(void)
{
    ssize_t size = tee(0, sink, (size_t)getpagesize(), SPLICE_F_NONBLOCK);
    if (size > 0)
        lent = (size_t)size;
    else if (size == 0 || errno != EAGAIN)
        fp_close(&sink);
}

static void fill(void)
{
    ssize_t size = read(0, buffer, sizeof buffer);
    written = 0;
    buffered = size > 0 ? (size_t)size : 0;
    if (source == FROM_TERMINAL)
        fp_terminal_note_keys(buffer, buffered);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)))
        return;
    if (source != FROM_TERMINAL)
        fp_close(&sink);
    else if (size == 0 && isatty(0))
        buffer[buffered++] = 'D' & 037; /* the caller's terminal took the key; type it again */
    else
        sink = -1; /* the terminal hung up; the master stays open for output */
}

static void flush(void)
{
    ssize_t size = write(sink, buffer + written, buffered - written);
    if (size >= 0)
        written += (size_t)size;
    else if (errno != EAGAIN && errno != EINTR)
        sink = -1;
}

void fp_input_advance(void)
{
    if (typed && !fp_terminal_is_ours())
        return;
    if (lent)
        settle_loan();
    else if (source == FROM_PIPE)
        lend();
    else if (written == buffered)
        fill();
    if (sink >= 0 && written < buffered)
        flush();
}

void fp_input_finish(void)
{
    if (lent)
        settle_loan();
    if (source == FROM_FILE)
        lseek(0, -(off_t)(unread_in(kept_sink) + buffered - written), SEEK_CUR);
}
