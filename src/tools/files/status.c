/* Tools that describe entries, and report changes to them. */
#include "tools/files/status.h"

#include <poll.h>
#include <sys/stat.h>

#include "tools/files/rules.h"
#include "tools/tools.h"

enum {
    MOST_LISTED_BYTES = 8 << 20,
    DEFAULT_EVENTS = 1,
    MOST_EVENTS = 1000,
};

const char *fp_file_type_name(mode_t mode)
{
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : "special";
}

json_t *fp_file_status(const fp_frame *frame, fp_error *err)
{
    static const char *const events[] = { [FP_EVENT_CREATE] = "create",
                                          [FP_EVENT_WRITE] = "write",
                                          [FP_EVENT_REMOVE] = "remove",
                                          [FP_EVENT_RENAME] = "rename",
                                          [FP_EVENT_CHMOD] = "chmod" };
    fp_status_frame st;
    const char *strings[3];
    if (fp_frame_open(frame, FP_FRAME_STATUS, &st, sizeof st, strings, 3, err) < 0)
        return NULL;
    json_t *status = json_pack("{so ss*}", "path", fp_json_bytes(strings[0]), "event",
                               (uint64_t)st.event < G_N_ELEMENTS(events) ? events[st.event] : NULL);
    mode_t mode = (mode_t)st.mode;
    if (mode)
        json_object_update_new(
            status, json_pack("{ss sI si sI sb sb}", "type", fp_file_type_name(mode), "size",
                              (json_int_t)fp_plausible(st.size), "mode", (int)(mode & ALLPERMS),
                              "modified_ms", (json_int_t)fp_plausible(st.modified_us / 1000), "own",
                              st.is_own != 0, "own_group", st.has_own_group != 0));
    if (S_ISLNK(mode))
        json_object_update_new(
            status, json_pack("{so so ss*}", "target", fp_json_bytes(strings[1]), "leads_to",
                              fp_json_bytes(strings[2]), "leads_to_type",
                              st.reached_mode ? fp_file_type_name((mode_t)st.reached_mode) : NULL));
    return status;
}

int fp_file_report_status(fp_file_session *session, fp_error *err)
{
    fp_frame frame;
    json_t *status =
        fp_link_receive(session->link, &frame, err) < 0 ? NULL : fp_file_status(&frame, err);
    return status ? json_object_update_new(session->call->result, status) : -1;
}

static bool is_admitted(const fp_file_session *session, const json_t *status)
{
    return fp_file_rules_admit(session, json_string_value(json_object_get(status, "path")));
}

static int send_request(fp_file_session *session, fp_frame_type type, int64_t number, fp_error *err)
{
    g_autofree char *path = fp_file_session_path(session, "path");
    return fp_link_send(session->link, type, &number, sizeof number, FP_FRAME_STRINGS(path), err);
}

static int talk_stat(fp_file_session *session, fp_error *err)
{
    int64_t depth = fp_arg_integer(session->call, "depth", 0);
    if (send_request(session, FP_FRAME_DESCRIBE, depth, err) < 0 ||
        fp_file_report_status(session, err) < 0)
        return -1;
    g_autoptr(json_t) entries = json_array();
    if (depth > 0)
        json_object_set(session->call->result, "entries", entries);
    fp_frame frame;
    for (size_t bytes = 0; bytes < MOST_LISTED_BYTES; bytes += frame.size) {
        if (fp_link_receive(session->link, &frame, err) < 0)
            return -1;
        if (frame.type == FP_FRAME_DONE)
            return 0;
        g_autoptr(json_t) status = fp_file_status(&frame, err);
        if (!status)
            return -1;
        if (is_admitted(session, status))
            json_array_append(entries, status);
    }
    return fp_fail(err, FP_TOO_LARGE,
                   "there are too many entries for one answer; go less deep, or use list_files");
}

static int stat_file(fp_call *call, fp_error *err)
{
    return fp_file_call(call, NULL, talk_stat, err);
}

const fp_tool fp_tool_stat_file = {
    .name = "stat_file",
    .help =
        "Give an entry's type, size, mode and time of change. A link is described, not followed.",
    .args =
        (const fp_arg[]){
            { "path", FP_STRING, "A relative one starts at the project", .required = true,
              .means = FP_IS_READ_PATH },
            { "depth", FP_INTEGER, "For a folder: also all the entries down to this many levels" },
            { 0 },
        },
    .shared_args = fp_file_args,
    .run = stat_file,
    .family = FP_FAMILY_READS,
};

static int stream_line(fp_file_session *session, json_t *value, fp_error *err)
{
    const fp_caller *caller = session->call->caller;
    g_autofree char *text = fp_json_text(value, JSON_COMPACT);
    if (caller->connection >= 0 &&
        fp_file_session_await(session, caller->connection, POLLOUT, err) < 0)
        return -1;
    return fprintf(caller->stream, "%s\n", text) < 0 || fflush(caller->stream) != 0
               ? fp_fail(err, FP_INTERRUPTED, "the caller stopped reading")
               : 0;
}

/* A caller with a stream gets a line for each change, after an empty object that says it has begun.
 */
static int talk_watch(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    bool streams = call->caller->stream != NULL;
    g_autoptr(json_t) events = json_array(), begun = json_object();
    if (send_request(session, FP_FRAME_WATCH, fp_arg_boolean(call, "recursive"), err) < 0 ||
        fp_link_expect(session->link, FP_FRAME_END, NULL, 0, err) < 0 ||
        (streams && stream_line(session, begun, err) < 0))
        return -1;
    int64_t wanted = fp_arg_integer(call, "count", streams ? G_MAXINT64 : DEFAULT_EVENTS);
    for (int64_t heard = 0; heard < wanted;) {
        fp_frame frame;
        g_autoptr(json_t) status =
            fp_link_receive(session->link, &frame, err) < 0 ? NULL : fp_file_status(&frame, err);
        if (!status) {
            json_object_set(call->details, "events", events);
            return -1;
        }
        if (!json_object_get(status, "event") || !is_admitted(session, status))
            continue;
        heard++;
        if ((streams ? stream_line(session, status, err) : json_array_append(events, status)) < 0)
            return -1;
    }
    return json_object_set(call->result, "events", events);
}

static int watch_files(fp_call *call, fp_error *err)
{
    if (fp_arg_integer(call, "count", 0) > MOST_EVENTS)
        return fp_fail(err, FP_TOO_LARGE, "count may be %d at most", MOST_EVENTS);
    return fp_file_call(call, NULL, talk_watch, err);
}

const fp_tool fp_tool_watch_files = {
    .name = "watch_files",
    .help = "Wait until the sandbox's own processes or tools change something in a folder, and say "
            "what.",
    .args =
        (const fp_arg[]){
            { "path", FP_STRING, "The folder; the project by default", .means = FP_IS_READ_PATH },
            { "recursive", FP_BOOLEAN, "Also the folders below it" },
            { "count", FP_INTEGER, "How many changes to wait for: 1, up to 1,000" },
            { 0 },
        },
    .shared_args = fp_file_args,
    .run = watch_files,
    .family = FP_FAMILY_READS,
};
