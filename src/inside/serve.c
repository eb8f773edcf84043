#include "inside/serve.h"

#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "inside/open.h"
#include "inside/requests.h"

static int answer_resolve(fp_link *link, const fp_frame *request, fp_error *err)
{
    const char *path;
    if (fp_frame_open(request, FP_FRAME_RESOLVE, NULL, 0, &path, 1, err) < 0)
        return -1;
    g_autofree char *resolved = fp_resolve(path);
    return fp_link_send(link, FP_FRAME_DONE, NULL, 0, FP_FRAME_STRINGS(resolved), err);
}

static int serve(fp_link *link, const char *protocol, fp_error *err)
{
    static fp_request_handler *const handlers[] = {
        [FP_FRAME_READ] = fp_answer_read,         [FP_FRAME_WRITE] = fp_answer_write,
        [FP_FRAME_EDIT] = fp_answer_edit,         [FP_FRAME_CREATE] = fp_answer_create,
        [FP_FRAME_LIST] = fp_answer_list,         [FP_FRAME_SEARCH] = fp_answer_search,
        [FP_FRAME_PACK] = fp_answer_pack,         [FP_FRAME_UNPACK] = fp_answer_unpack,
        [FP_FRAME_DESCRIBE] = fp_answer_describe, [FP_FRAME_MKDIR] = fp_answer_mkdir,
        [FP_FRAME_MOVE] = fp_answer_move,         [FP_FRAME_REMOVE] = fp_answer_remove,
        [FP_FRAME_WATCH] = fp_answer_watch,
    };
    fp_frame request;
    if (strcmp(protocol, FP_FILES_PROTOCOL) != 0)
        return fp_fail(err, FP_UNAVAILABLE,
                       "forkpen-files does not match the server; run `forkpen server stop`");
    do {
        if (fp_link_receive(link, &request, err) < 0 ||
            (request.type == FP_FRAME_RESOLVE && answer_resolve(link, &request, err) < 0))
            return -1;
    } while (request.type == FP_FRAME_RESOLVE);
    if (request.type >= G_N_ELEMENTS(handlers) || !handlers[request.type])
        return fp_fail_garbled(err);
    /* The request's strings are needed while more frames arrive. */
    g_autofree char *kept = g_memdup2(request.data, request.size);
    request.data = kept;
    return handlers[request.type](link, &request, err);
}

void fp_files_main(const char *protocol)
{
    /* As errors, these leave time to remove what is half written. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    fp_error err, ignored;
    g_autoptr(fp_link) link = fp_link_new(STDIN_FILENO, STDOUT_FILENO, NULL, NULL);
    int status = serve(link, protocol, &err);
    if (status < 0)
        fp_link_send(link, FP_FRAME_FAILED, &(int64_t){ err.code }, sizeof(int64_t),
                     FP_FRAME_STRINGS(err.message), &ignored);
    _exit(fp_link_flush(link, &ignored) < 0 || status < 0);
}
