#include "isolate/request.h"

#include <string.h>

#include "base/fd.h"
#include "isolate/failure.h"

static _Noreturn void reject(void)
{
    errno = EPROTO;
    fp_give_up(FP_CAUSE_OTHER, "understand the server");
}

fp_request fp_request_await(fp_isolate_message type, void *header, size_t header_size)
{
    fp_request request = { .offset = header_size };
    if (fp_wire_receive(fp_server_socket, FP_ISOLATE_MAX_REQUEST, &request.message) < 0)
        _exit(0);
    if (request.message.type != type || request.message.size < header_size)
        reject();
    memcpy(header, request.message.data, header_size);
    return request;
}

char **fp_request_strings(fp_request *request, size_t count)
{
    char **strings = fp_message_strings(&request->message, &request->offset, count);
    if (!strings)
        reject();
    return strings;
}
