/* Tools that read and steer jobs. */
#include "tools/running/jobs.h"

#include <signal.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "core/record.h"
#include "core/scope.h"
#include "core/target.h"
#include "jobs/running.h"
#include "tools/files/content.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    DEFAULT_READ = 64 << 10,
    LONGEST_CHARACTER = 4,
};

/* The job's sandbox, if the caller may use that. */
static fp_sandbox *sandbox_of(const fp_call *call, const fp_job *job)
{
    fp_error ignored;
    g_autoptr(fp_sandbox) sandbox =
        *job->sandbox.text ? fp_sandbox_find(job->sandbox.text, &ignored) : NULL;
    return sandbox && fp_caller_reaches(call->caller, sandbox->settings) ? g_steal_pointer(&sandbox)
                                                                         : NULL;
}

/* One whose sandbox was not kept is for whoever was told its id. */
static GPtrArray *list_visible(const fp_call *call, const fp_id *sandbox, fp_error *err)
{
    GPtrArray *jobs = fp_job_list(sandbox, err);
    for (guint i = jobs ? jobs->len : 0; i-- > 0;) {
        const fp_job *job = jobs->pdata[i];
        bool is_own = fp_caller_owns(call->caller, job->tenant, job->user);
        bool is_agent = call->caller->role == FP_AGENT;
        g_autoptr(fp_sandbox) reached = is_own && is_agent ? sandbox_of(call, job) : NULL;
        if (!is_own || (is_agent && !reached))
            g_ptr_array_remove_index(jobs, i);
    }
    return jobs;
}

static void fail_unknown(const fp_call *call, const char *id, fp_error *err)
{
    g_autoptr(GPtrArray) jobs = list_visible(call, NULL, err);
    g_autofree const char **ids = g_new0(const char *, (jobs ? jobs->len : 0) + 1);
    for (guint i = 0; jobs && i < jobs->len; i++)
        ids[i] = ((const fp_job *)jobs->pdata[i])->id;
    const char *nearest = fp_nearest(id, ids);
    if (nearest)
        fp_error_set(err, FP_NOT_FOUND, "no job has the id '%.64s'; did you mean '%s'?", id,
                     nearest);
    else
        fp_error_set(err, FP_NOT_FOUND, "no job has the id '%.64s'; `forkpen jobs` lists them", id);
}

int fp_job_find_owner(const fp_call *call, const char *id, fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_job) job = NULL;
    if (fp_job_find(id, &job, err) < 0)
        return -1;
    if (!job || !fp_caller_owns(call->caller, job->tenant, job->user)) {
        fail_unknown(call, id, err);
        return -1;
    }
    *sandbox = job->sandbox;
    return 0;
}

fp_job *fp_job_of_call(fp_call *call, fp_error *err)
{
    const char *id = fp_arg_string(call, "job_id");
    g_autoptr(fp_job) job = NULL;
    if (fp_job_find(id, &job, err) < 0)
        return NULL;
    g_autoptr(fp_sandbox) sandbox = job ? sandbox_of(call, job) : NULL;
    if (!job || (*job->sandbox.text && !sandbox)) {
        fail_unknown(call, id, err);
        return NULL;
    }
    fp_record_concern(call, job->tenant);
    fp_call_enter(call, &job->sandbox, sandbox ? sandbox->settings : NULL);
    for (size_t i = 0; i < json_array_size(job->secrets); i++)
        fp_call_add_secret(call, json_string_value(json_array_get(job->secrets, i)));
    return g_steal_pointer(&job);
}

static json_t *describe(const fp_call *call, const fp_job *job)
{
    g_autoptr(fp_sandbox) sandbox = sandbox_of(call, job);
    json_t *description =
        json_pack("{s:s, s:s?, s:s, s:n, s:o, s:o, s:o*}", "job_id", job->id, "sandbox",
                  sandbox ? sandbox->name : NULL, "state", fp_job_state_name(job->state),
                  "exit_code", "command", fp_json_bytes(job->command), "created",
                  fp_json_time(job->created_us), "ended", fp_json_time(job->ended_us));
    json_object_update(description, job->result);
    g_autoptr(fp_running_job) running = fp_running_job_find(job->id);
    if (running && job->state != FP_JOB_RUNNING && fp_running_job_left_processes(running))
        json_object_set_new(description, "left_running", json_true());
    return description;
}

static int report_status(fp_call *call, fp_error *err)
{
    static const char *const sizes[] = { "stdout_bytes", "stderr_bytes" };
    g_autoptr(fp_job) job = fp_job_of_call(call, err);
    if (!job)
        return -1;
    json_object_update_new(call->result, describe(call, job));
    for (int stream = 0; stream < 2; stream++) {
        fp_autoclose int log = fp_job_open_log(job, stream, err);
        int64_t total = log < 0 ? -1 : fp_log_total(log);
        json_object_set_new(call->result, sizes[stream],
                            total < 0 ? json_null() : json_integer(total));
    }
    return 0;
}

static gint64 end_of_wait(const fp_call *call)
{
    double wait_s = fp_arg_number(call, "wait_s", 0);
    return wait_s > 0 ? fp_deadline(g_get_monotonic_time(), wait_s) : 0;
}

static int status(fp_call *call, fp_error *err)
{
    g_autoptr(fp_job) job = fp_job_of_call(call, err);
    if (!job)
        return -1;
    g_autoptr(fp_running_job) running = fp_running_job_find(job->id);
    if (running)
        fp_running_job_await(running, UINT64_MAX, end_of_wait(call), call->caller->connection);
    return report_status(call, err);
}

const fp_tool fp_tool_job_status = {
    .name = "job_status",
    .help = "Say whether a job is running; and once it has ended, how, and what it changed.",
    .args = (const fp_arg[]){ FP_JOB_ARG,
                              { "wait_s", FP_DURATION, "Wait up to this long for it to end" },
                              { 0 } },
    .run = status,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};

/* Fills in the result. Returns 1 if it has data or there will be none, 0 if neither, or -1. */
static int read_output(fp_call *call, fp_error *err)
{
    /* The state is read first: a job that had ended by then has all its output in the log. */
    g_autoptr(fp_job) job = fp_job_of_call(call, err);
    int stream = g_strcmp0(fp_arg_string(call, "stream"), "stderr") == 0;
    fp_autoclose int log = job ? fp_job_open_log(job, stream, err) : -1;
    if (log < 0)
        return -1;
    int64_t asked = fp_arg_integer(call, "offset", 0), offset = asked;
    int64_t most = fp_arg_integer(call, "max_bytes", DEFAULT_READ);
    most = CLAMP(most, fp_content_is_base64(call) ? 1 : LONGEST_CHARACTER, FP_LOG_PART);
    g_autoptr(GString) data = fp_log_read(log, &offset, (size_t)most);
    int64_t total = data ? fp_log_total(log) : -1;
    if (total < 0)
        return fp_fail_errno(err, "read the job's log");
    if (asked > total)
        return fp_fail(err, FP_INVALID_ARGS,
                       "offset is past the %" G_GINT64_FORMAT " bytes written so far", total);
    if (data->len > 0 && fp_job_may_have_taken_input(job->id))
        call->record->withheld = "data";
    bool ended = job->state != FP_JOB_RUNNING;
    bool at_end = offset + (int64_t)data->len == total;
    if (!fp_content_is_base64(call) && (at_end ? !ended : (int64_t)data->len == most))
        g_string_truncate(data, fp_whole_characters(data->str, data->len));
    json_object_update_new(
        call->result,
        json_pack("{s:o, s:I, s:I, s:I, s:b, s:s, s:O?}", "data",
                  fp_json_content(data->str, data->len, fp_content_is_base64(call)), "next_offset",
                  (json_int_t)offset + (json_int_t)data->len, "skipped_bytes",
                  (json_int_t)(offset - asked), "total_bytes", (json_int_t)total, "eof",
                  ended && at_end, "state", fp_job_state_name(job->state), "exit_code",
                  json_object_get(job->result, "exit_code")));
    return data->len > 0 || ended;
}

int fp_job_read_patiently(fp_call *call, int (*look)(fp_call *call, fp_error *err), fp_error *err)
{
    gint64 deadline = end_of_wait(call);
    g_autoptr(fp_running_job) running = fp_running_job_find(fp_arg_string(call, "job_id"));
    for (bool waits = running;;) {
        uint64_t seen = waits ? fp_running_job_progress(running) : 0;
        int answered = look(call, err);
        if (answered != 0 || !waits)
            return MIN(answered, 0);
        /* Without progress it has ended, or the wait has: one more look settles it. */
        waits = fp_running_job_await(running, seen, deadline, call->caller->connection) &&
                fp_running_job_progress(running) > seen && g_get_monotonic_time() < deadline;
    }
}

static int output(fp_call *call, fp_error *err)
{
    return fp_job_read_patiently(call, read_output, err);
}

const fp_tool fp_tool_job_output = {
    .name = "job_output",
    .help = "Read a job's output from an offset. Of each stream the first and the last 16 MiB are "
            "kept.",
    .args =
        (const fp_arg[]){
            FP_JOB_ARG,
            { "stream", FP_STRING, "Which one: stdout by default",
              .choices = (const char *const[]){ "stdout", "stderr", NULL } },
            { "offset", FP_INTEGER, "In bytes: 0, or the previous call's next_offset" },
            { "max_bytes", FP_INTEGER, "How much to return: 64 KiB, up to 16 MiB",
              .means = FP_IS_OUTPUT_SIZE },
            FP_ENCODING_ARG("Of data"),
            { "wait_s", FP_DURATION, "If there is nothing yet, wait up to this long" },
            { 0 },
        },
    .run = output,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};

static fp_running_job *find_running(fp_call *call, fp_error *err)
{
    g_autoptr(fp_job) job = fp_job_of_call(call, err);
    fp_running_job *running =
        job && job->state == FP_JOB_RUNNING ? fp_running_job_find(job->id) : NULL;
    if (job && !running)
        fp_error_set(err, FP_CONFLICT, "the job %s has ended", job->id);
    return running;
}

static GBytes *read_data(const fp_call *call, fp_error *err)
{
    const json_t *given = json_object_get(call->args, "data");
    const char *text = json_string_value(given);
    gsize size = json_string_length(given);
    if (!given || !fp_content_is_base64(call))
        return g_bytes_new_static(text, size);
    if (fp_content_size(call, given, "data", err) < 0)
        return NULL;
    guchar *decoded = g_base64_decode(text, &size);
    return g_bytes_new_take(decoded, size);
}

static int resize(const fp_call *call, fp_captured *streams, fp_error *err)
{
    int64_t rows = fp_arg_integer(call, "rows", -1), columns = fp_arg_integer(call, "columns", -1);
    if (rows < 0 && columns < 0)
        return 0;
    if (MIN(rows, columns) < 1 || MAX(rows, columns) > USHRT_MAX)
        return fp_fail(err, FP_INVALID_ARGS, "give both rows and columns, from 1 to %d", USHRT_MAX);
    return fp_captured_resize(
        streams, (struct winsize){ (unsigned short)rows, (unsigned short)columns }, err);
}

static int input(fp_call *call, fp_error *err)
{
    g_autoptr(GBytes) data = read_data(call, err);
    g_autoptr(fp_running_job) running = data ? find_running(call, err) : NULL;
    if (!running)
        return -1;
    fp_captured *streams = fp_running_job_streams(running);
    size_t size = g_bytes_get_size(data);
    if (resize(call, streams, err) < 0 ||
        (size > 0 && fp_job_note_input(fp_arg_string(call, "job_id"), err) < 0) ||
        fp_captured_send(streams, g_bytes_get_data(data, NULL), size, fp_arg_boolean(call, "eof"),
                         err) < 0)
        return -1;
    return json_object_set_new(call->result, "bytes", json_integer((json_int_t)size));
}

const fp_tool fp_tool_job_input = {
    .name = "job_input",
    .help = "Write to a job's standard input, end it, or resize the job's terminal.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_JOB_ARG,
            { "data", FP_TEXT, "What to write", .secret = true, .means = FP_IS_CODE },
            FP_ENCODING_ARG("Of data"),
            { "eof", FP_BOOLEAN, "Then end the input; on a terminal, type Ctrl-D" },
            { "rows", FP_INTEGER, "The terminal's new height; it starts at 24" },
            { "columns", FP_INTEGER, "Its new width; it starts at 80" },
            { 0 },
        },
    .run = input,
    .family = FP_FAMILY_COMMANDS,
    .keeps_to_scope = true,
};

static int parse_signal(const char *text, fp_error *err)
{
    guint64 number;
    if (g_ascii_string_to_unsigned(text, 10, 1, NSIG - 1, &number, NULL))
        return (int)number;
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int known = 1; known < NSIG; known++)
        if (sigabbrev_np(known) && g_ascii_strcasecmp(name, sigabbrev_np(known)) == 0)
            return known;
    return fp_fail(err, FP_INVALID_ARGS, "'%.32s' is no signal; write TERM, SIGTERM or 15", text);
}

static int kill_job(fp_call *call, fp_error *err)
{
    const char *asked = fp_arg_string(call, "signal");
    int number = asked ? parse_signal(asked, err) : SIGKILL;
    g_autoptr(fp_job) job = number < 0 ? NULL : fp_job_of_call(call, err);
    if (!job)
        return -1;
    g_autoptr(fp_running_job) running =
        number == SIGKILL ? fp_running_job_find(job->id) : find_running(call, err);
    if (!running && number != SIGKILL)
        return -1;
    if (number != SIGKILL)
        fp_running_job_signal(running, number);
    else if (running)
        fp_running_job_kill(running);
    return report_status(call, err);
}

const fp_tool fp_tool_job_kill = {
    .name = "job_kill",
    .help = "End a job and all that it started, or send its command a signal.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ FP_JOB_ARG,
                              { "signal", FP_STRING, "Send only this signal, such as TERM or INT" },
                              { 0 } },
    .run = kill_job,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};

static int list(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) sandbox = name ? fp_sandbox_find(name, err) : NULL;
    g_autoptr(GPtrArray) jobs =
        name && !sandbox ? NULL : list_visible(call, sandbox ? &sandbox->id : NULL, err);
    if (!jobs)
        return -1;
    int64_t first = fp_arg_integer(call, "offset", 0), next = first;
    json_t *page = json_array();
    for (; next < jobs->len && next - first < fp_page_size(call); next++)
        json_array_append_new(page, describe(call, jobs->pdata[next]));
    if (next < jobs->len)
        json_object_set_new(call->result, "next_offset", json_integer(next));
    return json_object_set_new(call->result, "jobs", page);
}

const fp_tool fp_tool_job_list = {
    .name = "job_list",
    .help = "List jobs, newest first.",
    .args =
        (const fp_arg[]){
            { "sandbox", FP_STRING, "Only those of this sandbox" },
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};
