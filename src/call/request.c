#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "call/protocol.h"
#include "isolate/protocol.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define STATUS_LEAD "HTTP/1.1 "

enum {
    LONGEST_NAME = 64
};

static int send_all(int server, const char *data, size_t size, int flags)
{
    while (size > 0) {
        ssize_t sent = send(server, data, size, flags | MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return -1;
        if (sent > 0) {
            data += sent;
            size -= (size_t)sent;
        }
    }
    return 0;
}

static char *receive_all(int server, size_t *size)
{
    char *data = NULL, piece[16 << 10];
    FILE *all = open_memstream(&data, size);
    ssize_t count = -1;
    while (all && (count = read(server, piece, sizeof piece)) != 0)
        if (count < 0 ? errno != EINTR : fwrite(piece, (size_t)count, 1, all) != 1)
            break;
    if (all && fclose(all) == 0 && count == 0)
        return data;
    free(data);
    return NULL;
}

/* Leaves only the body. */
static int take_status(char *answer, size_t *size)
{
    const char *gap = strstr(answer, "\r\n\r\n");
    if (!gap || strncmp(answer, STATUS_LEAD, strlen(STATUS_LEAD)) != 0) {
        errno = EPROTO;
        return -1;
    }
    int status = (int)strtol(answer + strlen(STATUS_LEAD), NULL, 10);
    *size -= (size_t)(gap + 4 - answer);
    memmove(answer, gap + 4, *size + 1);
    return status;
}

int fp_call_request(const char *tool, const char *arguments, size_t size, char **body,
                    size_t *body_size)
{
    if (size > FP_CALL_MAX_BYTES || strlen(tool) > LONGEST_NAME ||
        tool[strspn(tool, NAME_CHARACTERS)]) {
        errno = size > FP_CALL_MAX_BYTES ? EMSGSIZE : EINVAL;
        return -1;
    }
    char head[256];
    snprintf(head, sizeof head,
             "POST " FP_CALL_PATH "%s HTTP/1.1\r\nHost: localhost\r\n" FP_CALL_HEADER
             ": 1\r\nContent-Length: %zu\r\n\r\n",
             tool, size);
    struct sockaddr_in address = { AF_INET, htons(FP_PROXY_PORT), { htonl(INADDR_LOOPBACK) } };
    fp_autoclose int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || connect(server, (struct sockaddr *)&address, sizeof address) < 0 ||
        send_all(server, head, strlen(head), size ? MSG_MORE : 0) < 0 ||
        send_all(server, arguments, size, 0) < 0 || !(*body = receive_all(server, body_size)))
        return -1;
    int status = take_status(*body, body_size);
    if (status < 0) {
        free(*body);
        *body = NULL;
    }
    return status;
}
