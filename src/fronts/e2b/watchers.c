/* Watching a folder: as a stream, or for the synchronous Python SDK as something to poll. */
#include "base/path.h"
#include "fronts/e2b/filesystem.h"
#include "fronts/http/conduit.h"

enum {
    MOST_POLLED_PER_SANDBOX = 32,
    MOST_POLLED = 1024,
    MOST_EVENTS_AT_ONCE = 10000,
};

typedef struct {
    fp_access access; /* its own, as it may outlive its request */
    fp_conduit *conduit;
    json_t *folder;
    bool wants_entries;
    /* For one that is polled. */
    fp_id id;
    fp_pass pass;
    int closing;
} watcher;

static GMutex lock;
static GQueue polled; /* a poll takes its watcher out meanwhile */

static void free_watcher(watcher *self)
{
    g_clear_pointer(&self->conduit, fp_conduit_free);
    fp_access_clear(&self->access);
    json_decref(self->folder);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(watcher, free_watcher)

static watcher *begin(const fp_e2b_visit *visit, const json_t *message, fp_error *err)
{
    const fp_http_request *request = visit->request;
    g_autoptr(watcher) self = g_new(watcher, 1);
    *self = (watcher){ .folder = fp_envd_path(visit, message, "path"),
                       .wants_entries = json_is_true(json_object_get(message, "includeEntry")),
                       .id = fp_id_new(),
                       .pass = visit->pass,
                       .closing = request->closing };
    if (fp_token_admit_id(visit->pass.token.text, &request->access.caller, &self->access, err) < 0)
        return NULL;
    self->access.caller.is_watching = true; /* it has no timeout but the policy's */
    json_t *args = json_pack("{sO sO*}", "path", self->folder, "recursive",
                             json_object_get(message, "recursive"));
    if (!(self->conduit = fp_conduit_from(&self->access.caller, "watch_files",
                                          fp_e2b_in_sandbox(visit, args), err)))
        return NULL;
    g_autoptr(json_t) begun = fp_conduit_await_line(self->conduit, request, err);
    return begun ? g_steal_pointer(&self) : NULL;
}

static json_t *describe(const fp_e2b_visit *visit, const watcher *self, const json_t *change)
{
    const char *path = fp_e2b_text(change, "path"), *folder = json_string_value(self->folder);
    const char *name = g_str_has_prefix(path, folder) ? path + strlen(folder) : path;
    g_autofree char *kind = g_ascii_strup(fp_e2b_text(change, "event"), -1);
    bool has_entry = self->wants_entries && json_object_get(change, "type") &&
                     !fp_e2b_text_is(change, "event", "remove") &&
                     !fp_e2b_text_is(change, "event", "rename");
    return json_pack("{so ss+ so*}", "name", fp_json_bytes(name + strspn(name, "/")), "type",
                     "EVENT_TYPE_", kind, "entry", has_entry ? fp_envd_entry(visit, change) : NULL);
}

/* The changes so far, waiting for a first until the deadline. */
static json_t *collect(const fp_e2b_visit *visit, watcher *self, gint64 deadline, fp_error *err)
{
    g_autoptr(json_t) events = json_array();
    for (int more = 1; more > 0 && json_array_size(events) < MOST_EVENTS_AT_ONCE;) {
        for (json_t *change; (change = fp_conduit_take_line(self->conduit)); json_decref(change))
            json_array_append_new(events, describe(visit, self, change));
        more =
            fp_conduit_fill(self->conduit, visit->request, json_array_size(events) ? 0 : deadline);
        if (more < 0 && json_array_size(events) == 0) {
            fp_conduit_explain(self->conduit, err);
            return NULL;
        }
    }
    return g_steal_pointer(&events);
}

static int stream_changes(fp_e2b_visit *visit, gint64 until, GString *out, fp_error *err)
{
    g_autoptr(json_t) events = collect(visit, visit->work, until, err);
    for (size_t i = 0; i < json_array_size(events); i++)
        fp_rpc_put(out, json_pack("{sO}", "filesystem", json_array_get(events, i)));
    return events ? 1 : -1;
}

const fp_rpc_stream *fp_envd_watch(fp_e2b_visit *visit, json_t *message, GString *out,
                                   fp_error *err)
{
    static const fp_rpc_stream stream = { stream_changes, "{\"keepalive\":{}}" };
    if (!fp_e2b_keep(visit, begin(visit, message, err), (GDestroyNotify)free_watcher))
        return NULL;
    fp_rpc_put(out, json_pack("{s{}}", "start"));
    return &stream;
}

/* Frees those of the listener with this `closing`, and those whose sandbox is gone. */
static void sweep(int closing)
{
    for (GList *link = polled.head, *next; link; link = next) {
        watcher *each = link->data;
        next = link->next;
        if (each->closing != closing && fp_pass_stands(&each->pass))
            continue;
        g_queue_delete_link(&polled, link);
        free_watcher(each);
    }
}

void fp_envd_forget_watchers(int closing)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    sweep(closing);
}

static int check_room(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    unsigned neighbours = 0;
    sweep(-1);
    for (const GList *link = polled.head; link; link = link->next)
        neighbours += g_str_equal(((const watcher *)link->data)->pass.sandbox.text, sandbox->text);
    return neighbours < MOST_POLLED_PER_SANDBOX && polled.length < MOST_POLLED
               ? 0
               : fp_fail(err, FP_OVER_QUOTA,
                         "there may be %d watchers in a sandbox, and %d in all; stop one",
                         MOST_POLLED_PER_SANDBOX, MOST_POLLED);
}

static void put_back(watcher *self)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_push_head(&polled, self);
}

static watcher *take_out(const fp_e2b_visit *visit, const json_t *message, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = polled.head; link; link = link->next) {
        watcher *each = link->data;
        if (fp_e2b_text_is(message, "watcherId", each->id.text) &&
            each->closing == visit->request->closing &&
            g_str_equal(each->pass.access.text, visit->pass.access.text)) {
            g_queue_delete_link(&polled, link);
            return each;
        }
    }
    fp_error_set(err, FP_NOT_FOUND, "no watcher has that id");
    return NULL;
}

json_t *fp_envd_create_watcher(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    watcher *self = check_room(&visit->pass.sandbox, err) < 0 ? NULL : begin(visit, message, err);
    if (!self)
        return NULL;
    json_t *answer = json_pack("{ss}", "watcherId", self->id.text);
    put_back(self);
    return answer;
}

json_t *fp_envd_poll_watcher(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    g_autoptr(watcher) self = take_out(visit, message, err);
    json_t *events = self ? collect(visit, self, 0, err) : NULL;
    if (!events)
        return NULL;
    put_back(g_steal_pointer(&self));
    return json_pack("{so}", "events", events);
}

json_t *fp_envd_remove_watcher(fp_e2b_visit *visit, json_t *message, fp_error *err)
{
    g_autoptr(watcher) self = take_out(visit, message, err);
    return self ? json_object() : NULL;
}
