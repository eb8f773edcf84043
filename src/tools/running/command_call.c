#include "tools/running/command_call.h"

#include "base/clock.h"
#include "base/path.h"
#include "core/programs.h"
#include "core/scope.h"
#include "jobs/records.h"
#include "tools/encoding.h"
#include "tools/sandboxes/sandbox_options.h"

enum {
    DEFAULT_TIMEOUT_S = 120,
    DEFAULT_OUTPUT_BYTES = 64 << 10,
    MOST_OUTPUT_BYTES = 16 << 20,
};

/* A person's command starts where they stand, if that is in the project. */
static char *choose_folder(const fp_call *call, const fp_settings *settings, const char *start)
{
    const char *cwd = fp_arg_string(call, "cwd"), *root = fp_settings_root(settings);
    const char *here = call->caller->is_watching ? call->caller->cwd : NULL;
    if (cwd)
        return fp_settings_path(settings, cwd);
    if (start)
        return g_strdup(start);
    return g_strdup(here && settings->project.path && fp_path_within(here, root) ? here : root);
}

int fp_program_from_call(const fp_call *call, const fp_settings *settings, const char *start,
                         fp_program *program, fp_error *err)
{
    const fp_caller *caller = call->caller;
    fp_limits *limits = &program->limits;
    program->folder = choose_folder(call, settings, start);
    program->umask = settings->umask;
    /* The timeout of the command that made the call would not reach it. */
    program->leaves_nothing = fp_caller_is_inside(caller);
    program->environment = g_strdupv(settings->environment);
    const char *terminal =
        caller->attachment ? g_environ_getenv(caller->environment, "TERM") : NULL;
    if (terminal && !g_strv_contains((const char *const *)settings->added_names, "TERM"))
        program->environment = g_environ_setenv(program->environment, "TERM", terminal, TRUE);

    *limits = settings->limits;
    bool may_be_job = fp_arg_boolean(call, "detach") || fp_detach_time(call, settings);
    if (limits->timeout_s == 0 && !caller->is_watching && !may_be_job)
        limits->timeout_s = DEFAULT_TIMEOUT_S;
    limits->timeout_s = fp_arg_number(call, "timeout_s", limits->timeout_s);
    limits->idle_timeout_s = fp_arg_number(call, "idle_timeout_s", limits->idle_timeout_s);
    int status = fp_add_variables(call, &program->environment, err);
    program->places = fp_program_places(call, program->environment, program->folder);
    return status;
}

int fp_output_limit(const fp_call *call, size_t *limit, fp_error *err)
{
    *limit = (size_t)fp_arg_integer(call, "max_output_bytes", DEFAULT_OUTPUT_BYTES);
    return *limit <= MOST_OUTPUT_BYTES
               ? 0
               : fp_fail(err, FP_TOO_LARGE, "max_output_bytes may be %d at most",
                         MOST_OUTPUT_BYTES);
}

fp_captured *fp_capture_for_call(const fp_call *call, fp_error *err)
{
    size_t limit;
    const json_t *input = json_object_get(call->args, "stdin");
    return fp_output_limit(call, &limit, err) < 0
               ? NULL
               : fp_captured_new(json_string_value(input), json_string_length(input), limit,
                                 call->caller->connection, err);
}

void fp_note_taking_long(void *call)
{
    fp_call_mark_started(call);
}

void fp_report_output(const fp_call *call, const fp_capture *output)
{
    static const char *const names[][2] = { { "stdout", "stdout_bytes" },
                                            { "stderr", "stderr_bytes" } };
    bool base64 = fp_content_is_base64(call), truncated = false;
    for (size_t i = 0; output && i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) text = fp_capture_text(&output[i]);
        json_object_set_new(call->result, names[i][0],
                            fp_json_content(text->str, text->len, base64));
        json_object_set_new(call->result, names[i][1], json_integer((json_int_t)output[i].total));
        truncated |= fp_capture_truncated(&output[i]);
    }
    json_object_set_new(call->result, "truncated", json_boolean(truncated));
}

json_t *fp_command_secrets(const fp_call *call, const fp_settings *settings)
{
    json_t *secrets = fp_settings_added_values(settings), *value;
    const char *name;
    json_object_foreach (json_object_get(call->args, "env"), name, value)
        json_array_append_new(secrets, json_deep_copy(value));
    return secrets;
}

void fp_keep_long_output(const fp_call *call, fp_capture *output, const fp_id *sandbox,
                         const fp_settings *settings, const char *shown_command)
{
    fp_error err;
    if (!output || settings->on_trial ||
        !(fp_capture_truncated(&output[0]) || fp_capture_truncated(&output[1])))
        return;
    g_autoptr(json_t) secrets = fp_command_secrets(call, settings);
    g_autoptr(fp_job) job = fp_job_new(sandbox, &settings->owner, shown_command, secrets);
    fp_job_state state = json_object_get(call->result, "limit") ? FP_JOB_KILLED : FP_JOB_FINISHED;
    if (fp_job_add(job, output, &err) < 0 || fp_job_end(job, state, call->result, output, &err) < 0)
        json_object_set_new(call->result, "log_error", fp_json_bytes(err.message));
    else
        json_object_set_new(call->result, "job_id", json_string(job->id));
}

gint64 fp_detach_time(const fp_call *call, const fp_settings *settings)
{
    double after_s = fp_arg_number(call, "detach_after_s", 0);
    bool applies = after_s > 0 && fp_arg_string(call, "sandbox") && !call->caller->attachment &&
                   !settings->on_trial;
    return applies ? fp_deadline(g_get_monotonic_time(), after_s) : 0;
}

fp_job *fp_job_for_call(const fp_call *call, const fp_visit *visit)
{
    g_autoptr(json_t) secrets = fp_command_secrets(call, visit->live->settings);
    fp_job *job =
        fp_job_new(&call->sandbox, &visit->live->settings->owner, visit->command, secrets);
    json_object_set_new(call->result, "job_id", json_string(job->id));
    return job;
}

int fp_go_on_as_job(const fp_call *call, fp_job *job, fp_visit *visit, fp_captured *streams,
                    fp_program *program, fp_handover handover, fp_error *err)
{
    json_object_update_new(
        call->result,
        json_pack("{ss sn ss}", "state", fp_job_state_name(FP_JOB_RUNNING), "exit_code", "message",
                  "it is still running, as a job: job_status waits for it, job_output reads on "
                  "from the offsets stdout_bytes and stderr_bytes, and job_kill ends it"));
    fp_report_output(call, streams->output);
    fp_captured_detach(streams, call->caller->connection);
    if (fp_job_adopt(job, visit, streams, program, handover, err) == 0)
        return 0;
    return fp_fail_prefix(err, "the command was killed, as it could not become a job");
}
