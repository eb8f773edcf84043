/* Both of a job's streams and its state in one call, for a caller that relays them. */
#include "base/fd.h"
#include "core/record.h"
#include "tools/running/jobs.h"
#include "tools/tools.h"

enum {
    DEFAULT_READ = 1 << 20
};

/* Returns whether there was anything, or -1. Clears `*eof` unless that is all so far. */
static int add_stream(const fp_call *call, const fp_job *job, int stream, json_t *output, bool *eof,
                      fp_error *err)
{
    const char *name = stream ? "stderr" : "stdout",
               *place = stream ? "stderr_offset" : "stdout_offset";
    fp_autoclose int log = fp_job_open_log(job, stream, err);
    if (log < 0)
        return -1;
    int64_t asked = fp_arg_integer(call, place, 0), offset = asked, total = fp_log_total(log);
    int64_t most = fp_arg_integer(call, "max_bytes", DEFAULT_READ);
    g_autoptr(GString) data = asked < total
                                  ? fp_log_read(log, &offset, (size_t)CLAMP(most, 1, FP_LOG_PART))
                                  : g_string_new(NULL);
    if (total < 0 || !data)
        return fp_fail_errno(err, "read the job's log");
    if (asked > total)
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s is past the %" G_GINT64_FORMAT " bytes written so far", place, total);
    g_autofree char *encoded = g_base64_encode((guchar *)data->str, data->len);
    json_object_set_new(output, name, json_string_nocheck(encoded));
    json_object_set_new(call->result, place, json_integer(offset + (int64_t)data->len));
    if (offset > asked)
        json_object_set_new(call->result, "skipped", json_true());
    *eof &= offset + (int64_t)data->len >= total;
    return data->len > 0;
}

static int look(fp_call *call, fp_error *err)
{
    /* The state is read first: a job that had ended by then has all its output in the log. */
    g_autoptr(fp_job) job = fp_job_of_call(call, err);
    if (!job)
        return -1;
    bool ended = job->state != FP_JOB_RUNNING, eof = ended;
    g_autoptr(json_t) output = json_object();
    int out = add_stream(call, job, 0, output, &eof, err);
    int errors = out < 0 ? -1 : add_stream(call, job, 1, output, &eof, err);
    if (errors < 0)
        return -1;
    json_object_update(call->result, job->result);
    json_object_update_new(call->result, json_pack("{sO ss sb}", "output", output, "state",
                                                   fp_job_state_name(job->state), "eof", eof));
    call->record->withheld = "output"; /* a secret may be split between two calls */
    return out || errors || ended;
}

static int follow(fp_call *call, fp_error *err)
{
    return fp_job_read_patiently(call, look, err);
}

const fp_tool fp_tool_job_follow = {
    .name = "job_follow",
    .help =
        "Read on in both of a job's streams, as base64, and learn how it ended. Repeat with the "
        "offsets that it returns, until eof.",
    .args =
        (const fp_arg[]){
            FP_JOB_ARG,
            { "stdout_offset", FP_INTEGER, "In bytes; 0 by default" },
            { "stderr_offset", FP_INTEGER, "In bytes; 0 by default" },
            { "max_bytes", FP_INTEGER, "How much of each to return: 1 MiB, up to 16 MiB",
              .means = FP_IS_OUTPUT_SIZE },
            { "wait_s", FP_DURATION, "If there is nothing yet, wait up to this long" },
            { 0 },
        },
    .run = follow,
    .family = FP_FAMILY_JOBS,
    .keeps_to_scope = true,
};
