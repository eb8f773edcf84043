/* Starting a process as a job, and streaming its output. */
#include "fronts/e2b/processes.h"

#include <limits.h>

#include "fronts/e2b/pids.h"
#include "live/command/command.h"

enum {
    LONGEST_TAG = 1024
};

typedef struct {
    json_t *process;
    json_int_t offsets[2];
} follower;

static void free_follower(void *work)
{
    g_autofree follower *self = work;
    json_decref(self->process);
}

json_t *fp_envd_find(const fp_e2b_visit *visit, const json_t *message, fp_error *err)
{
    size_t index;
    json_t *process;
    const json_t *selector = json_object_get(message, "process");
    const char *by = json_object_get(selector, "tag") ? "tag" : "pid";
    g_autoptr(json_t) all = fp_pids_list(&visit->pass.sandbox);
    json_array_foreach (all, index, process)
        if (json_equal(json_object_get(process, by), json_object_get(selector, by)))
            return json_incref(process);
    fp_error_set(err, FP_NOT_FOUND, "no running process has that %s", by);
    return NULL;
}

json_t *fp_envd_call(const fp_e2b_visit *visit, const json_t *process, const char *tool,
                     json_t *args, fp_error *err)
{
    json_object_set(args, "job_id", json_object_get(process, "job_id"));
    json_t *result = fp_http_call(visit->request, tool, args, err);
    if (!result && err->code == FP_CONFLICT && g_str_has_suffix(err->message, "has ended"))
        err->code = FP_NOT_FOUND;
    return result;
}

static void put_event(GString *out, const char *kind, json_t *event)
{
    fp_rpc_put(out, json_pack("{s{so}}", "event", kind, event));
}

/* In the words of E2B's daemon, with forkpen's reason if it has one. */
static json_t *describe_end(const json_t *news)
{
    int number = (int)json_integer_value(json_object_get(news, "signal"));
    int code = number ? -1 : (int)json_integer_value(json_object_get(news, "exit_code"));
    const char *reason = fp_e2b_text(news, "message");
    g_autofree char *name = number ? g_ascii_strdown(g_strsignal(number), -1) : NULL;
    g_autofree char *status =
        name ? g_strconcat("signal: ", name, NULL) : g_strdup_printf("exit status %d", code);
    g_autofree char *error = code ? g_strjoin(": ", status, reason, NULL) : NULL;
    return json_pack("{si sb ss so*}", "exitCode", code, "exited", !number, "status", status,
                     "error", error ? fp_json_bytes(error) : NULL);
}

static int conclude(const fp_e2b_visit *visit, const json_t *news, GString *out, fp_error *err)
{
    const char *reason = fp_e2b_text(news, "message");
    if (fp_e2b_text_is(news, "state", "killed") && fp_e2b_check_present(visit, err) < 0)
        return -1;
    if (reason && json_is_true(json_object_get(news, "timed_out"))) {
        fp_error_set(err, FP_INTERRUPTED, "%s", reason);
        return FP_RPC_TOO_LATE;
    }
    if (reason && json_integer_value(json_object_get(news, "exit_code")) == FP_EXIT_CODE_NOT_RUN)
        return fp_fail(err, FP_INVALID_ARGS, "%s", reason);
    put_event(out, "end", describe_end(news));
    return 0;
}

static int follow(fp_e2b_visit *visit, gint64 until, GString *out, fp_error *err)
{
    static const char *const streams[] = { "stdout", "stderr" }, *const places[] = {
        "stdout_offset", "stderr_offset"
    };
    follower *self = visit->work;
    double wait_s = MAX((double)(until - g_get_monotonic_time()) / G_USEC_PER_SEC, 1e-3);
    g_autoptr(json_t) news = fp_envd_call(visit, self->process, "job_follow",
                                          json_pack("{sI sI sf}", places[0], self->offsets[0],
                                                    places[1], self->offsets[1], "wait_s", wait_s),
                                          err);
    if (!news)
        return -1;
    if (json_object_get(news, "skipped"))
        return fp_fail(
            err, FP_UNAVAILABLE,
            "the output came faster than it was read, and some is lost; write it to a file");
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        json_t *data = json_object_get(json_object_get(news, "output"), streams[i]);
        self->offsets[i] = json_integer_value(json_object_get(news, places[i]));
        if (json_string_length(data) > 0)
            put_event(out, "data",
                      json_pack("{sO}", json_object_get(self->process, "pty") ? "pty" : streams[i],
                                data));
    }
    return json_is_true(json_object_get(news, "eof")) ? conclude(visit, news, out, err) : 1;
}

/* From where `status` says that the streams are, or with NULL from their start. */
static const fp_rpc_stream *begin_following(fp_e2b_visit *visit, json_t *process,
                                            const json_t *status, GString *out)
{
    static const fp_rpc_stream stream = { follow, "{\"event\":{\"keepalive\":{}}}" };
    follower self = { json_incref(process),
                      { json_integer_value(json_object_get(status, "stdout_bytes")),
                        json_integer_value(json_object_get(status, "stderr_bytes")) } };
    fp_e2b_keep(visit, g_memdup2(&self, sizeof self), free_follower);
    put_event(out, "start", json_pack("{sO}", "pid", json_object_get(process, "pid")));
    return &stream;
}

static json_t *read_command(const fp_e2b_visit *visit, const json_t *message)
{
    const json_t *config = json_object_get(message, "process");
    bool has_terminal = json_object_get(message, "pty") != NULL;
    bool has_no_input = !has_terminal && json_is_false(json_object_get(message, "stdin"));
    double timeout_s = fp_rpc_timeout_s(visit->request);
    g_autofree char *folder = fp_e2b_path(visit, fp_e2b_text(config, "cwd"));
    json_t *args = json_pack("{s[O] so sO* sb sb ss* so*}", "argv", json_object_get(config, "cmd"),
                             "cwd", fp_json_bytes(folder), "env", json_object_get(config, "envs"),
                             "detach", true, "pty", has_terminal, "stdin", has_no_input ? "" : NULL,
                             "timeout_s", timeout_s > 0 ? json_real(timeout_s) : NULL);
    json_array_extend(json_object_get(args, "argv"), json_object_get(config, "args"));
    return args;
}

/* The SDKs ask for a minute unless told otherwise. If that is too long, the sandbox's limit holds.
 */
static json_t *launch(const fp_e2b_visit *visit, const json_t *message, fp_error *err)
{
    g_autoptr(json_t) args = read_command(visit, message);
    json_t *job = fp_e2b_call(visit, "run", json_incref(args), err);
    if (job || err->code != FP_DENIED || !g_str_has_prefix(err->message, "timeout_s "))
        return job;
    json_object_del(args, "timeout_s");
    return fp_e2b_call(visit, "run", json_incref(args), err);
}

/* It is kept while the process runs, so it holds only what `run` or this has bounded. */
static json_t *read_process(const json_t *message, fp_error *err)
{
    json_t *tag = json_object_get(message, "tag");
    json_t *program, *args = NULL, *variables = NULL, *folder = NULL;
    if (json_unpack(json_object_get(message, "process"), "{so s?o s?o s?o}", "cmd", &program,
                    "args", &args, "envs", &variables, "cwd", &folder) < 0 ||
        json_is_object(args) || json_is_string(args) ||
        (folder && !json_is_null(folder) && !json_is_string(folder)) ||
        json_string_length(folder) >= PATH_MAX || (tag && !json_is_string(tag)) ||
        json_string_length(tag) > LONGEST_TAG) {
        fp_error_set(
            err, FP_INVALID_ARGS,
            "a process has cmd, a list of args and a path as cwd; a tag is text of up to %d bytes",
            LONGEST_TAG);
        return NULL;
    }
    return json_pack("{s{sO sO* sO* sO*} sO* so*}", "config", "cmd", program, "args", args, "envs",
                     variables, "cwd", folder, "tag", tag, "pty",
                     json_object_get(message, "pty") ? json_true() : NULL);
}

const fp_rpc_stream *fp_envd_start(fp_e2b_visit *visit, json_t *message, GString *out,
                                   fp_error *err)
{
    g_autoptr(json_t) process = read_process(message, err);
    g_autoptr(json_t) job = process ? launch(visit, message, err) : NULL;
    if (!job)
        return NULL;
    json_object_set(process, "job_id", json_object_get(job, "job_id"));
    fp_pids_add(&visit->pass.sandbox, process);
    if (fp_envd_resize(visit, process, message, err) == 0 || err->code == FP_NOT_FOUND)
        return begin_following(visit, process, NULL, out);
    json_decref(fp_envd_call(visit, process, "job_kill", json_object(), &(fp_error){ 0 }));
    return NULL;
}

const fp_rpc_stream *fp_envd_connect(fp_e2b_visit *visit, json_t *message, GString *out,
                                     fp_error *err)
{
    g_autoptr(json_t) process = fp_envd_find(visit, message, err);
    g_autoptr(json_t) status =
        process ? fp_envd_call(visit, process, "job_status", json_object(), err) : NULL;
    return status ? begin_following(visit, process, status, out) : NULL;
}

static bool is_running(const json_t *jobs, const json_t *process)
{
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job)
        if (fp_e2b_text_is(job, "job_id", fp_e2b_text(process, "job_id")))
            return fp_e2b_text_is(job, "state", "running");
    return false;
}

json_t *fp_envd_list(fp_e2b_visit *visit, G_GNUC_UNUSED json_t *message, fp_error *err)
{
    g_autoptr(json_t) known = fp_pids_list(&visit->pass.sandbox);
    g_autoptr(json_t) listed =
        fp_e2b_call(visit, "job_list", json_pack("{si}", "limit", 1000), err);
    if (!listed)
        return NULL;
    size_t index;
    json_t *running = json_array(), *process;
    json_array_foreach (known, index, process)
        if (is_running(json_object_get(listed, "jobs"), process))
            json_array_append_new(running,
                                  json_pack("{sO sO sO*}", "pid", json_object_get(process, "pid"),
                                            "config", json_object_get(process, "config"), "tag",
                                            json_object_get(process, "tag")));
    return json_pack("{so}", "processes", running);
}
