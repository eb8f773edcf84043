#include "base/fd.h"
#include "fronts/cli/commands.h"
#include "jobs/running.h"
#include "tools/tools.h"

enum {
    LARGEST_PIECE = 1 << 20
};

static void print_jobs(const fp_invocation *cli, json_t *jobs)
{
    static const fp_column columns[] = {
        { "JOB", "job_id" },
        { "SANDBOX", "sandbox" },
        { "STATE", "state" },
        { "EXIT", "exit_code" },
        { "CREATED", "created" },
        { "COMMAND", "command" },
        { 0 },
    };
    fp_cli_print_rows(cli, columns, jobs);
}

static const fp_listing listing = {
    "jobs",
    .print = print_jobs,
    .none = "No jobs. `forkpen exec NAME --detach -- COMMAND` starts one.",
};

const fp_command fp_command_jobs = {
    .name = "jobs",
    .usage = "[NAME]",
    .summary = "List jobs",
    .examples = (const fp_example[]){ { "forkpen jobs work", "One sandbox's jobs" }, { 0 } },
    .tool = &fp_tool_job_list,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .listing = &listing,
};

typedef struct {
    int log;
    int64_t offset;
    FILE *to;
} followed;

/* Copies what the log holds now. Returns -1 if the caller has gone, or having said why. */
static int catch_up(const fp_invocation *cli, followed *stream)
{
    for (int64_t total = fp_log_total(stream->log); total < 0 || stream->offset < total;) {
        int64_t asked = stream->offset;
        g_autoptr(GString) data = fp_log_read(stream->log, &stream->offset, LARGEST_PIECE);
        if (!data) {
            fp_cli_fail(cli, "cannot read the job's log: %s", g_strerror(errno));
            return -1;
        }
        if (stream->offset > asked)
            fp_cli_note(cli, "forkpen: %" G_GINT64_FORMAT " bytes are left out here",
                        stream->offset - asked);
        stream->offset += (int64_t)data->len;
        if (fwrite(data->str, 1, data->len, stream->to) < data->len || fflush(stream->to) != 0)
            return -1;
    }
    return 0;
}

static int follow(const fp_invocation *cli, followed *streams, fp_running_job *running)
{
    for (bool waits = running;;) {
        uint64_t seen = waits ? fp_running_job_progress(running) : 0;
        if (catch_up(cli, &streams[0]) < 0 || catch_up(cli, &streams[1]) < 0)
            return FP_EXIT_FAILURE;
        if (!waits)
            return 0;
        waits = fp_running_job_await(running, seen, G_MAXINT64, cli->caller.connection) &&
                fp_running_job_progress(running) > seen;
    }
}

/* One call admits the caller and is in the ledger; the bytes then come straight from the logs. */
static int logs(fp_invocation *cli)
{
    fp_error err = { FP_NOT_FOUND, .message = "the job has just been removed" };
    g_autoptr(json_t) admitted = fp_cli_call(cli);
    if (!admitted)
        return FP_EXIT_FAILURE;
    g_autoptr(fp_job) job = NULL;
    fp_job_find(fp_cli_operand(cli, 0), &job, &err);
    fp_autoclose int out = job ? fp_job_open_log(job, 0, &err) : -1;
    fp_autoclose int errors = out < 0 ? -1 : fp_job_open_log(job, 1, &err);
    if (errors < 0)
        return fp_cli_fail(cli, "%s", err.message);
    bool follows = fp_cli_option(cli, "-f") || fp_cli_option(cli, "--follow");
    g_autoptr(fp_running_job) running = follows ? fp_running_job_find(job->id) : NULL;
    return follow(cli,
                  (followed[]){ { out, 0, cli->session->out }, { errors, 0, cli->session->err } },
                  running);
}

#define ON_ONE_JOB .usage = "JOB", .min_operands = 1, .max_operands = 1, .operand_arg = "job_id"

const fp_command fp_command_logs = {
    .name = "logs",
    .summary = "Print a job's output",
    .details = "Its stdout and stderr go to yours, byte for byte.",
    .examples =
        (const fp_example[]){ { "forkpen logs -f 3f9a1c0de4b7a265", "Follow it to its end" },
                              { 0 } },
    .options = (const fp_option[]){ { "-f", .help = "Go on until the job ends" },
                                    { "--follow", .help = "The same" },
                                    { 0 } },
    .tool = &fp_tool_job_output,
    ON_ONE_JOB,
    .run = logs,
};

const fp_command fp_command_kill = {
    .name = "kill",
    .summary = "End a job and all that it started",
    .examples =
        (const fp_example[]){ { "forkpen kill --signal TERM 3f9a1c0de4b7a265", "Ask it to end" },
                              { 0 } },
    .options = (const fp_option[]){ { "--signal", "NAME", "signal" }, { 0 } },
    .tool = &fp_tool_job_kill,
    ON_ONE_JOB,
    .reports = true,
};
