#include "base/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

typedef struct {
    uint32_t type;
    uint32_t size;
} header;

typedef union {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(FP_WIRE_MAX_FDS * sizeof(int))];
} fd_space;

static void skip_sent(struct msghdr *packet, size_t sent)
{
    while (packet->msg_iovlen > 0 && sent >= packet->msg_iov->iov_len) {
        sent -= packet->msg_iov->iov_len;
        packet->msg_iov++;
        packet->msg_iovlen--;
    }
    if (packet->msg_iovlen > 0) {
        packet->msg_iov->iov_base = (char *)packet->msg_iov->iov_base + sent;
        packet->msg_iov->iov_len -= sent;
    }
    packet->msg_control = NULL;
    packet->msg_controllen = 0;
}

int fp_wire_send_fds(int socket, uint32_t type, const void *data, size_t size, const int *fds,
                     size_t fd_count)
{
    if (size > UINT32_MAX || fd_count > FP_WIRE_MAX_FDS) {
        errno = EMSGSIZE;
        return -1;
    }
    header head = { type, (uint32_t)size };
    struct iovec parts[] = { { &head, sizeof head }, { (void *)data, size } };
    struct msghdr packet = { .msg_iov = parts, .msg_iovlen = 2 };
    fd_space space = { .bytes = { 0 } };
    if (fd_count > 0) {
        packet.msg_control = &space;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        space.alignment.cmsg_level = SOL_SOCKET;
        space.alignment.cmsg_type = SCM_RIGHTS;
        space.alignment.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(space.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    while (packet.msg_iovlen > 0) {
        ssize_t sent = sendmsg(socket, &packet, MSG_NOSIGNAL);
        if (sent >= 0)
            skip_sent(&packet, (size_t)sent);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fp_wire_send(int socket, uint32_t type, const void *data, size_t size)
{
    return fp_wire_send_fds(socket, type, data, size, NULL, 0);
}

static int receive_exactly(int socket, char *buffer, size_t size)
{
    while (size > 0) {
        ssize_t got = recv(socket, buffer, size, 0);
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return -1;
        if (got > 0) {
            buffer += got;
            size -= (size_t)got;
        }
    }
    return 0;
}

/* Descriptors travel with a message's first byte. */
static int receive_header(int socket, header *head, fp_message *message)
{
    fd_space space;
    struct iovec part = { head, sizeof *head };
    struct msghdr packet = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space
    };
    ssize_t got;
    do
        got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    if (got == 0)
        errno = ENODATA;
    if (got <= 0)
        return -1;
    const struct cmsghdr *control = CMSG_FIRSTHDR(&packet);
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
        message->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(message->fds, space.bytes + CMSG_LEN(0), message->fd_count * sizeof(int));
    }
    if (packet.msg_flags & MSG_CTRUNC) {
        errno = EMFILE;
        return -1;
    }
    return receive_exactly(socket, (char *)head + got, sizeof *head - (size_t)got);
}

static int receive_body(int socket, const header *head, size_t max_size, fp_message *message)
{
    if (head->size > max_size) {
        errno = EMSGSIZE;
        return -1;
    }
    message->type = head->type;
    message->size = head->size;
    if (!message->borrowed)
        message->data = malloc((size_t)head->size + 1);
    if (!message->data)
        return -1;
    message->data[head->size] = '\0';
    return receive_exactly(socket, message->data, head->size);
}

static int receive(int socket, size_t max_size, fp_message *message)
{
    header head;
    for (size_t i = 0; i < FP_WIRE_MAX_FDS; i++)
        message->fds[i] = -1; /* or one that did not come would pass for stdin */
    if (receive_header(socket, &head, message) == 0 &&
        receive_body(socket, &head, max_size, message) == 0)
        return 0;
    fp_message_clear(message);
    return -1;
}

int fp_wire_receive(int socket, size_t max_size, fp_message *message)
{
    *message = (fp_message){ 0 };
    return receive(socket, max_size, message);
}

int fp_wire_receive_into(int socket, void *buffer, size_t size, fp_message *message)
{
    *message = (fp_message){ .data = buffer, .borrowed = true };
    return receive(socket, size - 1, message);
}

void fp_message_clear(fp_message *message)
{
    for (size_t i = 0; i < message->fd_count; i++)
        fp_close(&message->fds[i]);
    if (!message->borrowed)
        free(message->data);
    *message = (fp_message){ 0 };
}

char **fp_message_strings(const fp_message *message, size_t *offset, size_t count)
{
    char **strings = count <= message->size ? calloc(count + 1, sizeof *strings) : NULL;
    for (size_t i = 0; strings && i < count; i++) {
        if (*offset >= message->size) {
            free(strings);
            return NULL;
        }
        strings[i] = message->data + *offset;
        *offset += strlen(strings[i]) + 1;
    }
    return strings;
}
