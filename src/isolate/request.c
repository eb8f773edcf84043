#include "isolate/request.h"

#include <string.h>

#include "base/fd.h"
#include "isolate/failure.h"

static _Noreturn void reject(void)
{
    errno = EPROTO;
    fp_give_up(FP_CAUSE_OTHER, "understand the server");
}

fp_request fp_request_next(void)
{
    fp_request request = { 0 };
    if (fp_wire_receive(fp_server_socket, FP_ISOLATE_MAX_REQUEST, &request.message) < 0)
        _exit(0);
    return request;
}

void fp_request_open(fp_request *request, fp_isolate_message type, void *header, size_t size)
{
    if (request->message.type != type || request->message.size < size)
        reject();
    memcpy(header, request->message.data, size);
    request->offset = size;
}

fp_request fp_request_await(fp_isolate_message type, void *header, size_t size)
{
    fp_request request = fp_request_next();
    fp_request_open(&request, type, header, size);
    return request;
}

char **fp_request_strings(fp_request *request, size_t count)
{
    char **strings = fp_message_strings(&request->message, &request->offset, count);
    if (!strings)
        reject();
    return strings;
}
