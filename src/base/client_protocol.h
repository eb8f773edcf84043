/*
 * What the `forkpen` program and the server say to each other. The client sends HELLO, then does
 * as it is told until EXIT.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/terminal.h"

#define FP_SOCKET_NAME "server.sock"

enum {
    /* A server that the client starts finds its first connection here. */
    FP_FIRST_CONNECTION = 3,
    FP_CLIENT_MAX_MESSAGE = 8 << 20,
    /* An exit status: whichever means that forkpen itself failed. */
    FP_EXIT_REFUSED = -1,
};

/* HELLO's number and `version`, RETRY, STDERR and EXIT stay as they are in every release. */
typedef enum {
    FP_CLIENT_HELLO = 1,
    FP_CLIENT_RETRY, /* nothing was done: connect again, or start a server */
    FP_CLIENT_STDERR,
    FP_CLIENT_EXIT, /* fp_exit */
    FP_CLIENT_STDOUT,
    FP_CLIENT_STDIN,    /* asks for the caller's stdin; the answer carries it */
    FP_CLIENT_STREAMS,  /* fp_streams_header: relay these until the next output or EXIT */
    FP_CLIENT_SIGNAL,   /* to the server, int32_t: pass this signal on */
    FP_CLIENT_ACTIVITY, /* to the server: the command wrote something */
    FP_CLIENT_STOPPED,  /* int32_t: this signal stopped the command */
    FP_CLIENT_BECOME,   /* uint32_t and that many arguments: exec this program */
    FP_CLIENT_TERMINAL, /* asks for the terminal; the answer carries it if the caller is in front */
    FP_CLIENT_OUTPUT,   /* asks for the caller's stdout; the answer carries it */
} fp_client_message;

/* Tells whether a path means the same to both sides. Mount numbers differ between namespaces. */
typedef struct {
    uint64_t device, inode, mount;
} fp_file_identity;

static inline fp_file_identity fp_identify(const char *path)
{
    /* struct statx, which musl lacks, as words. */
    enum {
        INODE = 4,
        DEVICE = 17,
        MOUNT = 18,
        WORDS = 32,
        WANTED = 0x1100
    };
    uint64_t found[WORDS] = { 0 };
    syscall(SYS_statx, AT_FDCWD, path, 0, WANTED, found);
    return (fp_file_identity){ found[DEVICE], found[INODE], found[MOUNT] };
}

/* Followed by the current folder ("" if it is gone), the arguments and the environment. */
typedef struct {
    char version[32];
    uint32_t argument_count;
    uint32_t variable_count;
    uint32_t umask;
    fp_file_identity folder;
    fp_terminal terminal;
} fp_hello;

/*
 * Carries the far end of each of the command's streams that has a pipe of its own, in order, and
 * then the master of its pseudo-terminal if it has one.
 */
typedef struct {
    uint8_t streams[3];            /* fp_stream_kind, as the server made them */
    uint32_t activity_interval_ms; /* 0 if the server needs no ACTIVITY */
} fp_streams_header;

typedef struct {
    int32_t status;
    int32_t await_server; /* the server is leaving: exit once it has */
} fp_exit;

/* Binds or connects to the socket in a state folder, however long the folder's path. */
static inline int fp_at_server_socket(int socket, const char *state, bool listening)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    fp_autoclose int folder = -1;
    fp_fd_name short_name;
    if (strlen(state) + sizeof "/" FP_SOCKET_NAME > sizeof address.sun_path) {
        if ((folder = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
            return -1;
        short_name = fp_name_of_fd(folder);
        state = short_name.text;
    }
    memcpy(mempcpy(address.sun_path, state, strlen(state)), "/" FP_SOCKET_NAME,
           sizeof "/" FP_SOCKET_NAME);
    return listening ? bind(socket, (struct sockaddr *)&address, sizeof address)
                     : connect(socket, (struct sockaddr *)&address, sizeof address);
}
