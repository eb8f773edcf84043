#include "providers/e2b/envd.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "providers/remote/api.h"
#include "providers/remote/bootstrap.h"
#include "services/reach.h"

enum {
    FRAME_HEAD = 5, /* flags, then a big-endian length */
    LAST_FRAME = 2,
    LARGEST_FRAME = 16 << 20,
    LARGEST_INPUT = 256 << 10,
    MOST_LAST_WORDS = 400,
    PATIENCE_S = 60,
};

typedef struct {
    fp_envd *envd;
    GByteArray *unread;
    GString *last_words;
    bool is_over; /* and `err` says why */
    fp_error err;
} listener;

static GStrv headers_for(const fp_envd *envd, const char *type)
{
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    g_autofree char *id = g_strconcat("E2b-Sandbox-Id: ", envd->sandbox.id, NULL);
    g_autofree char *token = g_strconcat("X-Access-Token: ", envd->sandbox.token, NULL);
    g_autofree char *content = g_strconcat("Content-Type: ", type, NULL);
    g_strv_builder_add_many(headers, content, id, "E2b-Sandbox-Port: 49983",
                            "Connect-Protocol-Version: 1", "Keepalive-Ping-Interval: 15",
                            envd->sandbox.token ? token : NULL, NULL);
    return g_strv_builder_end(headers);
}

/* Neither call can be repeated once it has arrived: that would start or feed a process twice. */
static int call(fp_envd *envd, fp_http_client *client, const char *method, const char *type,
                fp_http_request request, fp_http_reply *reply, fp_error *err)
{
    g_autofree char *url = g_strconcat(envd->sandbox.url, "/process.Process/", method, NULL);
    g_auto(GStrv) headers = headers_for(envd, type);
    request.service = FP_E2B;
    request.method = "POST";
    request.url = url;
    request.headers = (const char *const *)headers;
    request.max_reply = 1 << 20;
    request.stall_s = PATIENCE_S;
    request.may_connect = fp_service_filter(envd->service);
    return fp_http_send(client, &request, reply, err);
}

static int take_data(listener *ear, const json_t *data)
{
    const char *out = fp_api_text(data, "stdout"), *text = out ? out : fp_api_text(data, "stderr");
    gsize size = 0;
    g_autofree guchar *bytes = text ? g_base64_decode(text, &size) : NULL;
    if (!out && bytes && ear->last_words->len < MOST_LAST_WORDS)
        g_string_append_len(ear->last_words, (char *)bytes, (gssize)MIN(size, MOST_LAST_WORDS));
    return out && fp_write_all(ear->envd->bridge.socket, bytes, size) < 0
               ? fp_fail_errno(&ear->err, "pass on the sandbox's output")
               : 0;
}

static int take_frame(listener *ear, guint8 flags, const void *text, size_t size)
{
    if (fp_json_check_weight(text, size, &ear->err) < 0)
        return -1;
    g_autoptr(json_t) frame = json_loadb(text, size, 0, NULL);
    const json_t *event = json_object_get(frame, "event");
    const json_t *pid = json_object_get(json_object_get(event, "start"), "pid");
    if (!frame)
        return fp_fail(&ear->err, FP_UNAVAILABLE, FP_E2B " sent a frame that is not JSON");
    if (flags & LAST_FRAME || json_object_get(event, "end")) {
        const char *why = fp_api_text(json_object_get(frame, "error"), "message");
        why = why ? why : g_strstrip(ear->last_words->str);
        return fp_fail(&ear->err, FP_UNAVAILABLE, "forkpen-far ended in the E2B sandbox%s%.400s",
                       *why ? ": " : "", why);
    }
    if (pid)
        g_atomic_int_set(&ear->envd->pid, (gint)json_integer_value(pid));
    return take_data(ear, json_object_get(event, "data"));
}

static bool take_bytes(void *context, const void *data, size_t size)
{
    listener *ear = context;
    GByteArray *unread = g_byte_array_append(ear->unread, data, (guint)size);
    while (!ear->is_over && unread->len >= FRAME_HEAD) {
        guint32 length;
        memcpy(&length, unread->data + 1, sizeof length);
        length = GUINT32_FROM_BE(length);
        if (length <= LARGEST_FRAME && unread->len - FRAME_HEAD < length)
            break;
        ear->is_over =
            (length > LARGEST_FRAME
                 ? fp_fail(&ear->err, FP_TOO_LARGE, FP_E2B " sent a frame that is too large")
                 : take_frame(ear, unread->data[0], unread->data + FRAME_HEAD, length)) < 0;
        if (!ear->is_over)
            g_byte_array_remove_range(unread, 0, FRAME_HEAD + length);
    }
    return !ear->is_over;
}

static bool is_listening_cut(void *ear)
{
    return fp_bridge_is_cut(&((listener *)ear)->envd->bridge);
}

static GByteArray *start_frame(void)
{
    g_autoptr(json_t) start = json_pack("{s{ss s[ss]} sb}", "process", "cmd", "/bin/sh", "args",
                                        "-c", fp_bootstrap_script, "stdin", true);
    g_autofree char *text = fp_json_text(start, JSON_COMPACT);
    guint32 length = GUINT32_TO_BE((guint32)strlen(text));
    GByteArray *frame = g_byte_array_append(g_byte_array_new(), (const guint8[]){ 0 }, 1);
    g_byte_array_append(frame, (guint8 *)&length, sizeof length);
    return g_byte_array_append(frame, (guint8 *)text, (guint)strlen(text));
}

/* envd keeps no output for a client that comes back, so a dropped stream is a lost place. */
void *fp_envd_pump_output(void *context)
{
    g_autoptr(GByteArray) frame = start_frame(), unread = g_byte_array_new();
    g_autoptr(GString) last_words = g_string_new(NULL);
    listener ear = { context, unread, last_words };
    fp_http_request request = { .body = frame->data,
                                .body_size = frame->len,
                                .write = take_bytes,
                                .is_cancelled = is_listening_cut,
                                .context = &ear };
    g_auto(fp_http_reply) reply = { 0 };
    fp_error err;
    int status;
    unsigned attempt = 0;
    do
        status = call(ear.envd, NULL, "Start", "application/connect+json", request, &reply, &err);
    while (fp_api_should_retry(&request, false, ++attempt, status, &reply, &err));
    if (fp_api_conclude(ear.envd->service, FP_E2B, status, &reply, &err) == 0)
        fp_error_set(&err, FP_UNAVAILABLE, "the connection to " FP_E2B " was dropped");
    fp_bridge_cut(&ear.envd->bridge, ear.is_over ? &ear.err : &err);
    return NULL;
}

static bool is_feeding_cut(void *envd)
{
    return fp_bridge_is_cut(&((fp_envd *)envd)->bridge);
}

static int send_input(fp_envd *envd, fp_http_client *client, const guchar *input, size_t size,
                      fp_error *err)
{
    g_autofree char *encoded = g_base64_encode(input, size);
    g_autofree char *text =
        g_strdup_printf("{\"process\":{\"pid\":%d},\"input\":{\"stdin\":\"%s\"}}",
                        g_atomic_int_get(&envd->pid), encoded);
    fp_http_request request = { .body = text,
                                .body_size = (int64_t)strlen(text),
                                .is_cancelled = is_feeding_cut,
                                .context = envd };
    g_auto(fp_http_reply) reply = { 0 };
    int status;
    unsigned attempt = 0;
    do
        status = call(envd, client, "SendInput", "application/json", request, &reply, err);
    while (fp_api_should_retry(&request, false, ++attempt, status, &reply, err));
    return fp_api_conclude(envd->service, FP_E2B, status, &reply, err);
}

/* The far end speaks first, so by the time there is input the process's id is known. */
void *fp_envd_pump_input(void *context)
{
    fp_envd *envd = context;
    g_autoptr(fp_http_client) client = fp_http_client_new();
    g_autofree guchar *input = g_malloc(LARGEST_INPUT);
    fp_error err;
    int status = 0;
    ssize_t got;
    while (status == 0 && (got = recv(envd->bridge.socket, input, LARGEST_INPUT, 0)) > 0)
        status = send_input(envd, client, input, (size_t)got, &err);
    fp_bridge_cut(&envd->bridge, status < 0 ? &err : NULL);
    return NULL;
}
