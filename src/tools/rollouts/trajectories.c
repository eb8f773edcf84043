/* Tools that read what rollouts wrote. */
#include <math.h>

#include "rollout/output/export.h"
#include "rollout/output/folder.h"
#include "rollout/output/summary.h"
#include "tools/page.h"
#include "tools/tools.h"

static int list(fp_call *call, fp_error *err)
{
    return json_object_set_new(call->result, "runs", fp_runs_list(err));
}

const fp_tool fp_tool_rollout_list = {
    .name = "rollout_list",
    .help = "List the folders of the latest rollouts, newest first.",
    .role = FP_OPERATOR,
    .args = (const fp_arg[]){ { 0 } },
    .run = list,
};

static json_t *as_row(const json_t *head)
{
    static const char *const listed[] = {
        "id",    "task",        "attempt",    "model", "reward",
        "error", "stop_reason", "step_count", "usage", "elapsed_s"
    };
    json_t *row = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
        json_object_set(row, listed[i], json_object_get(head, listed[i]));
    return row;
}

static int list_attempts(fp_call *call, const char *run, fp_error *err)
{
    const char *task = fp_arg_string(call, "task");
    int64_t offset = fp_arg_integer(call, "offset", 0), end = offset + fp_page_size(call), seen = 0;
    g_auto(fp_lines) lines = { 0 };
    g_autoptr(json_t) head = NULL;
    json_t *page = json_array();
    json_object_set_new(call->result, "trajectories", page);
    int status = fp_records_open(&lines, run, err);
    while (status >= 0 && (status = fp_records_next(&lines, false, &head, err)) > 0) {
        if (task && !g_str_equal(task, fp_text(head, "task")))
            continue;
        if (seen == end)
            return json_object_set_new(call->result, "next_offset", json_integer(end));
        if (seen++ >= offset)
            json_array_append_new(page, as_row(head));
    }
    return status;
}

static int show(fp_call *call, fp_error *err)
{
    g_auto(fp_reference) reference = { 0 };
    if (fp_reference_read(&reference, call->caller, fp_arg_string(call, "out"), err) < 0)
        return -1;
    if (reference.id)
        return json_object_set_new(call->result, "trajectory", fp_reference_find(&reference, err));
    return json_object_set_new(call->result, "summary", fp_summarize(reference.path, err)) < 0
               ? -1
               : list_attempts(call, reference.path, err);
}

const fp_tool fp_tool_rollout_show = {
    .name = "rollout_show",
    .help = "Give a run's summary and a page of its attempts; or one trajectory, whole.",
    .role = FP_OPERATOR,
    .args =
        (const fp_arg[]){
            { "out", FP_STRING, "The run's folder, or FOLDER/ID", .required = true },
            { "task", FP_STRING, "List only this task's attempts" },
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = show,
};

/* As text, because a reward may be zero or less. */
static int read_bound(const fp_call *call, const char *name, double *bound, fp_error *err)
{
    const char *text = fp_arg_string(call, name);
    char *end;
    if (!text)
        return 0;
    *bound = g_ascii_strtod(text, &end);
    return end > text && !*end && isfinite(*bound)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "%s must be a number", name);
}

static GArray *read_runs(const fp_call *call, fp_error *err)
{
    const json_t *given = json_object_get(call->args, "runs");
    g_autoptr(GArray) runs = g_array_new(FALSE, TRUE, sizeof(fp_reference));
    g_array_set_clear_func(runs, (GDestroyNotify)fp_reference_clear);
    g_array_set_size(runs, json_array_size(given));
    for (guint i = 0; i < runs->len; i++)
        if (fp_reference_read(&g_array_index(runs, fp_reference, i), call->caller,
                              json_string_value(json_array_get(given, i)), err) < 0)
            return NULL;
    return g_steal_pointer(&runs);
}

static int64_t export_to_file(fp_call *call, fp_export request, const GArray *runs, fp_error *err)
{
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "file"), err);
    if (!path || fp_call_require_started(call, err) < 0)
        return -1;
    int fd =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE & ~call->caller->umask);
    g_autoptr(FILE) file = request.out = fd < 0 ? NULL : fdopen(fd, "w");
    int64_t lines =
        file ? fp_trajectories_export(&request, runs, err) : fp_fail_errno(err, "create %s", path);
    if (file && lines < 0)
        unlink(path);
    return lines;
}

static int export(fp_call *call, fp_error *err)
{
    const char *format = fp_arg_string(call, "format");
    fp_export request = { format ? format : *fp_export_formats, -INFINITY, INFINITY,
                          fp_arg_boolean(call, "unique"), call->caller->stream };
    g_autoptr(GArray) runs = read_runs(call, err);
    if (!runs || read_bound(call, "min_reward", &request.min_reward, err) < 0 ||
        read_bound(call, "max_reward", &request.max_reward, err) < 0)
        return -1;
    if (!request.out && !fp_arg_string(call, "file"))
        return fp_fail(err, FP_MISSING_ARGS, "rollout_export needs the argument 'file'");
    int64_t lines = fp_arg_string(call, "file") ? export_to_file(call, request, runs, err)
                                                : fp_trajectories_export(&request, runs, err);
    return lines < 0 ? -1 : json_object_set_new(call->result, "lines", json_integer(lines));
}

const fp_tool fp_tool_rollout_export = {
    .name = "rollout_export",
    .help = "Write trajectories in a trainer's format, one JSON document a line.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "runs", FP_STRINGS, "Each a run's folder, or FOLDER/ID", .required = true },
            { "format", FP_STRING,
              "chat (the default): OpenAI's messages and tools; atif; pairs, of a better and a "
              "worse "
              "attempt at one task; or full, as recorded",
              .choices = fp_export_formats },
            { "min_reward", FP_STRING, "The least reward to keep; in a pair, of the better" },
            { "max_reward", FP_STRING, "The most; in a pair, of the worse" },
            { "unique", FP_BOOLEAN, "Keep one record for each id, as when shards overlap" },
            { "file", FP_STRING, "A new file of the host to write" },
            { 0 },
        },
    .run = export,
};
