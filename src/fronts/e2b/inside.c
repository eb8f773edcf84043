/* Answers in place of the two daemons that E2B runs in a sandbox. */
#include "fronts/e2b/filesystem.h"
#include "fronts/e2b/interpreter.h"
#include "fronts/e2b/routes.h"

static const struct {
    const char *path;
    fp_rpc_unary *unary;
    fp_rpc_streaming *streaming;
} methods[] = {
    { "/process.Process/Start", .streaming = fp_envd_start },
    { "/process.Process/Connect", .streaming = fp_envd_connect },
    { "/process.Process/List", fp_envd_list },
    { "/process.Process/Update", fp_envd_update },
    { "/process.Process/SendInput", fp_envd_send_input },
    { "/process.Process/SendSignal", fp_envd_send_signal },
    { "/process.Process/CloseStdin", fp_envd_close_stdin },
    { "/filesystem.Filesystem/Stat", fp_envd_stat },
    { "/filesystem.Filesystem/ListDir", fp_envd_list_folder },
    { "/filesystem.Filesystem/MakeDir", fp_envd_make_folder },
    { "/filesystem.Filesystem/Move", fp_envd_move },
    { "/filesystem.Filesystem/Remove", fp_envd_remove },
    { "/filesystem.Filesystem/WatchDir", .streaming = fp_envd_watch },
    { "/filesystem.Filesystem/CreateWatcher", fp_envd_create_watcher },
    { "/filesystem.Filesystem/GetWatcherEvents", fp_envd_poll_watcher },
    { "/filesystem.Filesystem/RemoveWatcher", fp_envd_remove_watcher },
};

/* To have been admitted is to have found it running. */
static int report_health(fp_http_request *request, G_GNUC_UNUSED const char *name,
                         G_GNUC_UNUSED json_t *body, G_GNUC_UNUSED fp_error *err)
{
    return fp_e2b_reply_nothing(request);
}

static const fp_e2b_endpoint envd[] = {
    { "GET", "/health", report_health },
    { "GET", "/files", fp_envd_download },
    { 0 },
};

static const fp_e2b_endpoint interpreter[] = {
    { "POST", "/execute", fp_e2b_execute },
    { "POST", "/contexts", fp_e2b_create_context },
    { "GET", "/contexts", fp_e2b_list_contexts },
    { "POST", "/contexts/*/restart", fp_e2b_restart_context },
    { "DELETE", "/contexts/*", fp_e2b_remove_context },
    { "GET", "/health", report_health },
    { 0 },
};

static bool answer_method(fp_e2b_visit *visit)
{
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (!g_str_equal(methods[i].path, visit->request->path))
            continue;
        if (methods[i].unary)
            fp_rpc_answer_unary(visit, methods[i].unary);
        else
            fp_rpc_answer_stream(visit, methods[i].streaming);
        return true;
    }
    return false;
}

static void answer(fp_http_request *request)
{
    fp_error err;
    bool is_envd = fp_e2b_address_of(request).port == FP_E2B_ENVD_PORT;
    if (is_envd && g_str_equal(request->method, "POST") && answer_method(request->state))
        return;
    if (fp_e2b_dispatch(request, request->path, is_envd ? envd : interpreter, &err) < 0)
        fp_e2b_fail(request->state, &err);
}

static bool claims(const fp_http_request *request)
{
    int port = fp_e2b_address_of(request).port;
    return port == FP_E2B_ENVD_PORT || port == FP_E2B_INTERPRETER_PORT;
}

const fp_http_route fp_route_e2b_inside = { .answer = answer,
                                            .max_body = FP_E2B_MAX_BODY,
                                            .claims = claims,
                                            .admit = fp_e2b_admit,
                                            .refuse = fp_e2b_refuse,
                                            .forget = fp_envd_forget_watchers,
                                            .takes_subdomains = true };
