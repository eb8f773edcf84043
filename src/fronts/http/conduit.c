#include "fronts/http/conduit.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/later.h"
#include "code/listener.h"
#include "core/dispatch.h"

enum {
    PIECE = 1 << 18,
    SLOWEST_READER_S = 10,
};

struct fp_conduit {
    fp_code_listener listener; /* first, so that the rest can be found from it */
    fp_caller caller;
    const char *tool;
    json_t *args, *envelope;
    GThread *thread;
    FILE *file; /* the far end */
    int near_end, far_end;
    gint input_is_whole; /* atomic */
    GString *output;     /* read, and from `taken` on not yet used */
    size_t taken;
    fp_http_request *request; /* that it is the reply to */
    gint64 token_checked;
};

static void *call_tool(void *context)
{
    fp_conduit *self = context;
    self->envelope = fp_dispatch(&self->caller, self->tool, self->args);
    fclose(self->file);
    fp_close(&self->far_end);
    fp_later_hand_off();
    return NULL;
}

/* Input that was cut short must not look like the end of a file. */
static ssize_t read_input(void *context, char *buffer, size_t size)
{
    fp_conduit *self = context;
    ssize_t got = read(self->far_end, buffer, size);
    errno = got == 0 ? ECONNRESET : errno;
    return got == 0 && !g_atomic_int_get(&self->input_is_whole) ? -1 : got;
}

static ssize_t write_output(void *context, const char *data, size_t size)
{
    return fp_write_all(((fp_conduit *)context)->far_end, data, size) < 0 ? 0 : (ssize_t)size;
}

/* The code's limits go unchecked while this waits, so a reader that stalls counts as gone. */
static void write_event(fp_code_listener *listener, json_t *event)
{
    fp_conduit *self = (fp_conduit *)listener;
    g_autofree char *text = fp_json_text(event, JSON_COMPACT);
    if (fprintf(self->file, "%s\n", text) < 0 || fflush(self->file) != 0)
        shutdown(self->far_end, SHUT_RDWR);
}

static json_t *await_envelope(fp_conduit *self)
{
    fp_close(&self->near_end);
    if (self->thread)
        g_thread_join(g_steal_pointer(&self->thread));
    return self->envelope;
}

void fp_conduit_free(fp_conduit *conduit)
{
    json_decref(await_envelope(conduit));
    json_decref(conduit->args);
    g_string_free(conduit->output, TRUE);
    g_free(conduit);
}

typedef enum {
    INPUT,
    OUTPUT,
    EVENTS,
} cargo;

static fp_conduit *begin(const fp_caller *caller, const char *tool, json_t *args, cargo carried,
                         fp_error *err)
{
    int ends[2];
    g_autoptr(fp_conduit) self = g_new(fp_conduit, 1);
    *self = (fp_conduit){
        { write_event }, *caller, tool, args, .near_end = -1, .output = g_string_new(NULL)
    };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fp_error_set_errno(err, "create a socket");
        return NULL;
    }
    self->near_end = ends[0];
    self->far_end = ends[1];
    self->file = fopencookie(self, carried == INPUT ? "r" : "w",
                             (cookie_io_functions_t){ read_input, write_output });
    self->caller.connection = carried == INPUT ? -1 : self->far_end;
    self->caller.input = carried == INPUT ? self->file : NULL;
    self->caller.stream = carried == OUTPUT ? self->file : NULL;
    self->caller.code_listener = carried == EVENTS ? &self->listener : NULL;
    if (carried == EVENTS)
        setsockopt(self->far_end, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ SLOWEST_READER_S },
                   sizeof(struct timeval));
    if ((self->thread = g_thread_try_new(tool, call_tool, self, NULL)))
        return g_steal_pointer(&self);
    fclose(self->file);
    fp_close(&self->far_end);
    fp_error_set(err, FP_UNAVAILABLE, "the server cannot start another thread; try again");
    return NULL;
}

fp_conduit *fp_conduit_into(const fp_caller *caller, const char *tool, json_t *args, fp_error *err)
{
    return begin(caller, tool, args, INPUT, err);
}

fp_conduit *fp_conduit_from(const fp_caller *caller, const char *tool, json_t *args, fp_error *err)
{
    return begin(caller, tool, args, OUTPUT, err);
}

fp_conduit *fp_conduit_from_code(const fp_caller *caller, json_t *args, fp_error *err)
{
    return begin(caller, "run_code", args, EVENTS, err);
}

bool fp_conduit_write(fp_conduit *conduit, const char *data, size_t size)
{
    if (conduit->near_end >= 0 && fp_write_all(conduit->near_end, data, size) < 0)
        fp_close(&conduit->near_end);
    return conduit->near_end >= 0;
}

json_t *fp_conduit_finish(fp_conduit *conduit)
{
    g_atomic_int_set(&conduit->input_is_whole, true);
    return await_envelope(conduit);
}

int fp_conduit_fill(fp_conduit *conduit, const fp_http_request *request, gint64 deadline)
{
    struct pollfd sources[] = { { conduit->near_end, POLLIN },
                                { request->access.caller.connection, POLLRDHUP } };
    if (conduit->near_end < 0)
        return -1;
    if (fp_poll_until(sources, G_N_ELEMENTS(sources), deadline) <= 0)
        return 0;
    if (!sources[0].revents)
        return -1;
    GString *output = g_string_erase(conduit->output, 0, (gssize)conduit->taken);
    size_t kept = output->len;
    ssize_t size =
        read(conduit->near_end, g_string_set_size(output, kept + PIECE)->str + kept, PIECE);
    g_string_truncate(output, kept + (size_t)MAX(size, 0));
    conduit->taken = 0;
    return size > 0 ? 1 : -1;
}

json_t *fp_conduit_take_line(fp_conduit *conduit)
{
    const char *start = conduit->output->str + conduit->taken;
    const char *end = memchr(start, '\n', conduit->output->len - conduit->taken);
    if (!end)
        return NULL;
    conduit->taken += (size_t)(end + 1 - start);
    return json_loadb(start, (size_t)(end - start), JSON_ALLOW_NUL, NULL);
}

int fp_conduit_explain(fp_conduit *conduit, fp_error *err)
{
    g_autoptr(json_t) result = fp_http_result(await_envelope(conduit), err);
    return result ? fp_fail(err, FP_INTERRUPTED, "%s ended early", conduit->tool) : -1;
}

json_t *fp_conduit_await_line(fp_conduit *conduit, const fp_http_request *request, fp_error *err)
{
    json_t *line;
    while (!(line = fp_conduit_take_line(conduit))) {
        if (fp_conduit_fill(conduit, request, G_MAXINT64) < 0) {
            fp_conduit_explain(conduit, err);
            break;
        }
    }
    return line;
}

static bool await_output(fp_conduit *self, const fp_http_request *request)
{
    while (self->taken == self->output->len)
        if (fp_conduit_fill(self, request, G_MAXINT64) < 0)
            return false;
    return true;
}

static bool succeeded(fp_conduit *self)
{
    const json_t *result = json_object_get(await_envelope(self), "result");
    return result && !json_is_true(json_object_get(result, "truncated"));
}

static bool token_has_lapsed(fp_conduit *self)
{
    gint64 now = g_get_monotonic_time();
    if (now - self->token_checked < G_USEC_PER_SEC)
        return false;
    self->token_checked = now;
    return !fp_http_token_stands(self->request);
}

static bool next_piece(void *context, GString *out)
{
    fp_conduit *self = context;
    if (!await_output(self, self->request)) {
        self->request->stream_failed = !succeeded(self);
        return false;
    }
    if ((self->request->stream_failed = token_has_lapsed(self)))
        return false;
    g_string_append_len(out, self->output->str + self->taken,
                        (gssize)(self->output->len - self->taken));
    self->taken = self->output->len;
    return true;
}

void fp_conduit_reply(fp_conduit *conduit, fp_http_request *request, const char *type)
{
    conduit->request = request;
    conduit->token_checked = g_get_monotonic_time();
    fp_http_reply_stream(request, type, (fp_http_stream){ next_piece, NULL, conduit });
}

bool fp_conduit_reply_file(fp_conduit *conduit, fp_http_request *request, const char *path)
{
    if (!await_output(conduit, request) && !succeeded(conduit))
        return false;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *disposition = g_strconcat("attachment; filename*=UTF-8''", escaped, NULL);
    fp_conduit_reply(conduit, request, "application/octet-stream");
    fp_http_set_header(request, "Content-Disposition", disposition);
    fp_http_set_header(request, "Content-Security-Policy", "sandbox");
    return true;
}
