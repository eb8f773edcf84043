/* A running process's input, terminal and signals. */
#include <signal.h>

#include "base/clock.h"
#include "fronts/e2b/processes.h"
#include "fronts/e2b/routes.h"

enum {
    FIRST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 500000,
    PATIENCE_S = 60,
};

static int steer(const fp_e2b_visit *visit, const json_t *process, const char *tool, json_t *args,
                 fp_error *err)
{
    g_autoptr(json_t) result = fp_envd_call(visit, process, tool, args, err);
    return result ? 0 : -1;
}

int fp_envd_resize(const fp_e2b_visit *visit, const json_t *process, const json_t *message,
                   fp_error *err)
{
    const json_t *size = json_object_get(json_object_get(message, "pty"), "size");
    return size ? steer(visit, process, "job_input",
                        json_pack("{sO* sO*}", "rows", json_object_get(size, "rows"), "columns",
                                  json_object_get(size, "cols")),
                        err)
                : 0;
}

/* A write to a pipe would wait for a process that is slow to read, so this does too. */
static int send_input(const fp_e2b_visit *visit, const json_t *process, const json_t *message,
                      fp_error *err)
{
    const json_t *input = json_object_get(message, "input");
    bool has_terminal = json_object_get(process, "pty") != NULL;
    json_t *data = json_object_get(input, has_terminal ? "pty" : "stdin");
    if (!data)
        return fp_fail(err, FP_INVALID_ARGS, "this process takes its input as %s",
                       has_terminal ? "pty" : "stdin");
    struct pollfd caller = { visit->request->access.caller.connection, POLLRDHUP };
    gint64 deadline = fp_deadline(g_get_monotonic_time(), PATIENCE_S);
    for (gint64 pause = FIRST_PAUSE_US;; pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (steer(visit, process, "job_input",
                  json_pack("{sO ss}", "data", data, "encoding", "base64"), err) == 0)
            return 0;
        gint64 again = g_get_monotonic_time() + pause;
        if (err->code != FP_UNAVAILABLE || again > deadline || fp_poll_until(&caller, 1, again) > 0)
            return -1;
    }
}

static int send_signal(const fp_e2b_visit *visit, const json_t *process, const json_t *message,
                       fp_error *err)
{
    json_int_t number = json_integer_value(json_object_get(message, "signal"));
    const char *name =
        fp_e2b_text_is(message, "signal", "SIGNAL_SIGKILL") || number == SIGKILL   ? "KILL"
        : fp_e2b_text_is(message, "signal", "SIGNAL_SIGTERM") || number == SIGTERM ? "TERM"
                                                                                   : NULL;
    return name ? steer(visit, process, "job_kill", json_pack("{ss}", "signal", name), err)
                : fp_fail(err, FP_INVALID_ARGS, "the signal is SIGNAL_SIGTERM or SIGNAL_SIGKILL");
}

static int close_input(const fp_e2b_visit *visit, const json_t *process,
                       G_GNUC_UNUSED const json_t *message, fp_error *err)
{
    return steer(visit, process, "job_input", json_pack("{sb}", "eof", true), err);
}

typedef int action(const fp_e2b_visit *visit, const json_t *process, const json_t *message,
                   fp_error *err);

static json_t *act(const fp_e2b_visit *visit, const json_t *message, action *how, fp_error *err)
{
    g_autoptr(json_t) process = fp_envd_find(visit, message, err);
    return process && how(visit, process, message, err) == 0 ? json_object() : NULL;
}

json_t *fp_envd_update(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    return act(visit, message, fp_envd_resize, err);
}

json_t *fp_envd_send_input(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    return act(visit, message, send_input, err);
}

json_t *fp_envd_send_signal(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    return act(visit, message, send_signal, err);
}

json_t *fp_envd_close_stdin(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    return act(visit, message, close_input, err);
}

/* StreamInput, whose frames are acted on as they come. A failure can be told only after the last.
 */
typedef struct {
    GString *frames;
    json_t *process;
    int status;
    fp_error err;
} input_stream;

static void free_input(void *work)
{
    g_autofree input_stream *self = work;
    g_string_free(self->frames, TRUE);
    json_decref(self->process);
}

static void begin_input(fp_http_request *request)
{
    fp_e2b_keep(request->state,
                g_memdup2(&(input_stream){ g_string_new(NULL) }, sizeof(input_stream)), free_input);
}

static int hear(const fp_e2b_visit *visit, input_stream *self, const json_t *message)
{
    const json_t *start = json_object_get(message, "start"),
                 *data = json_object_get(message, "data");
    if (fp_e2b_check_present(visit, &self->err) < 0)
        return -1;
    if (start && !self->process)
        return (self->process = fp_envd_find(visit, start, &self->err)) ? 0 : -1;
    if (start || !self->process)
        return fp_fail(&self->err, FP_INVALID_ARGS,
                       "the first message, and no other, names the process");
    return data ? send_input(visit, self->process, data, &self->err) : 0;
}

static void take_input(fp_http_request *request, const char *data, size_t size)
{
    const fp_e2b_visit *visit = request->state;
    input_stream *self = visit->work;
    size_t used = 0;
    if (self->status < 0)
        return;
    g_string_append_len(self->frames, data, (gssize)size);
    for (json_t *message;
         self->status == 0 &&
         (self->status = fp_rpc_take(self->frames, &used, &message, &self->err)) > 0;
         json_decref(message))
        self->status = hear(visit, self, message);
    g_string_erase(self->frames, 0, (gssize)used);
}

static void finish_input(fp_http_request *request)
{
    const fp_e2b_visit *visit = request->state;
    input_stream *self = visit->work;
    g_autoptr(GString) out = g_string_new(NULL);
    if (self->status == 0 && self->frames->len > 0)
        self->status = fp_fail(&self->err, FP_INVALID_ARGS, "the last frame is not whole");
    if (self->status == 0)
        fp_rpc_put(out, json_object());
    fp_rpc_put_end(visit, out, self->status, &self->err);
    fp_http_reply(request, 200, FP_RPC_STREAM_TYPE, out->str, out->len);
}

static bool claims(const fp_http_request *request)
{
    return g_str_equal(request->path, "/process.Process/StreamInput") &&
           fp_e2b_address_of(request).port == FP_E2B_ENVD_PORT;
}

const fp_http_route fp_route_e2b_input = { "POST",
                                           .answer = finish_input,
                                           .max_body = (size_t)64 << 30,
                                           .begin = begin_input,
                                           .take_body = take_input,
                                           .claims = claims,
                                           .admit = fp_e2b_admit,
                                           .refuse = fp_e2b_refuse,
                                           .takes_subdomains = true };
