#include "tools/running/run.h"

#include "base/text.h"
#include "core/target.h"
#include "jobs/running.h"
#include "live/command/run.h"
#include "live/visit.h"
#include "sandbox/records.h"
#include "tools/running/command_call.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

static char *shown_command(const fp_call *call)
{
    g_autoptr(json_t) words = fp_call_redact(call, json_object_get(call->args, "argv"));
    g_auto(GStrv) argv = fp_json_strv(words);
    return fp_shell_line(argv);
}

static fp_keep choose_keep(const fp_call *call)
{
    if (fp_arg_boolean(call, "rm"))
        return FP_KEEP_NEVER;
    if (fp_arg_string(call, "name"))
        return FP_KEEP_ALWAYS;
    return fp_arg_boolean(call, "keep") ? FP_KEEP_IF_CHANGED : FP_KEEP_NEVER;
}

static int run_in_new(fp_call *call, fp_command_request *command, fp_capture *output, fp_error *err)
{
    g_autofree char *start = NULL;
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(call, &start, err);
    if (!settings || fp_program_from_call(call, settings, start, &command->program, err) < 0)
        return -1;
    g_autofree char *shown = shown_command(call);
    fp_run_request request = { .sandbox = fp_sandbox_options_spec(call, settings),
                               .shown_command = shown,
                               .keep = choose_keep(call),
                               .wants_changes = !call->caller->attachment,
                               .command = *command };
    g_auto(fp_run_result) result = { 0 };
    int status = fp_sandbox_run(&request, &result, err);
    fp_call_enter(call, &result.id, settings);
    if (status < 0)
        return -1;
    fp_report_outcome(call->result, &result.outcome);
    fp_report_step(call->result, &result.step);
    json_object_set_new(call->result, "pooled", json_boolean(result.pooled));
    if (result.kept_as)
        json_object_set_new(call->result, "sandbox", json_string(result.kept_as));
    fp_keep_long_output(call, output, result.kept_as ? &result.id : &(fp_id){ 0 }, settings, shown);
    fp_report_output(call, output);
    return 0;
}

static fp_visit *visit_held(fp_call *call, fp_sandbox *held, const char *start, fp_program *program,
                            fp_error *err)
{
    fp_call_enter(call, &held->id, held->settings);
    g_autofree char *shown = shown_command(call);
    return fp_program_from_call(call, held->settings, start, program, err) < 0
               ? NULL
               : fp_visit_begin_held(held, "run", shown, err);
}

static fp_visit *visit_existing(fp_call *call, fp_program *program, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_refuse_creation_options(call, err) < 0
                                     ? NULL
                                     : fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    return held ? visit_held(call, held, NULL, program, err) : NULL;
}

/* Takes `*captured` if the command goes on as a job. */
static int run_in_existing(fp_call *call, fp_command_request *command, fp_captured **captured,
                           fp_error *err)
{
    fp_handover handover = { 0 };
    fp_capture *output = *captured ? (*captured)->output : NULL;
    g_auto(fp_outcome) outcome = { 0 };
    g_auto(fp_step_result) step = { 0 };
    g_autoptr(fp_visit) visit = visit_existing(call, &command->program, err);
    if (!visit)
        return -1;
    command->leave_at = fp_detach_time(call, visit->live->settings);
    command->unfinished = &handover.command;
    if (fp_command_execute(visit->live, command, -1, &outcome, err) < 0)
        return -1;
    if (handover.command) {
        fp_job *job = fp_job_for_call(call, visit);
        return fp_go_on_as_job(call, job, g_steal_pointer(&visit), g_steal_pointer(captured),
                               &command->program, handover, err);
    }
    if (fp_visit_record(visit, outcome.exit_code, &step, err) < 0)
        return -1;
    fp_report_outcome(call->result, &outcome);
    fp_report_step(call->result, &step);
    fp_keep_long_output(call, output, &call->sandbox, visit->live->settings, visit->command);
    fp_report_output(call, output);
    return 0;
}

static fp_visit *visit_new(fp_call *call, fp_program *program, fp_error *err)
{
    fp_error ignored;
    g_autofree char *start = NULL;
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(call, &start, err);
    if (!settings)
        return NULL;
    fp_sandbox_spec spec = fp_sandbox_options_spec(call, settings);
    g_autoptr(fp_sandbox) held = fp_sandbox_new(&spec, err);
    if (!held || fp_sandbox_save(held, FP_READY, err) < 0)
        return NULL;
    fp_visit *visit = visit_held(call, held, start, program, err);
    if (!visit)
        fp_records_delete(held, &ignored);
    json_object_set_new(call->result, "sandbox", json_string(held->name));
    return visit;
}

static int detach(fp_call *call, fp_error *err)
{
    if (fp_arg_boolean(call, "rm"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a job's logs go with its sandbox, so detach cannot have rm; use ttl_s");
    const json_t *input = json_object_get(call->args, "stdin");
    g_auto(fp_program) program = { .argv = fp_json_strv(json_object_get(call->args, "argv")) };
    g_autoptr(fp_captured) streams = fp_captured_new_steered(fp_arg_boolean(call, "pty"), err);
    if (!streams || (input && fp_captured_send(streams, json_string_value(input),
                                               json_string_length(input), true, err) < 0))
        return -1;
    fp_visit *visit = fp_arg_string(call, "sandbox") ? visit_existing(call, &program, err)
                                                     : visit_new(call, &program, err);
    if (!visit)
        return -1;
    fp_job *job = fp_job_for_call(call, visit);
    return fp_job_start(job, visit, g_steal_pointer(&streams), &program, err);
}

static int run(fp_call *call, fp_error *err)
{
    const json_t *words = json_object_get(call->args, "argv");
    if (json_array_size(words) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "argv is empty; give a program to run");
    if (fp_arg_boolean(call, "detach"))
        return detach(call, err);
    if (fp_arg_boolean(call, "pty"))
        return fp_fail(err, FP_INVALID_ARGS, "pty is for a job; add detach");
    fp_attachment *attachment = call->caller->attachment;
    g_autoptr(fp_captured) captured = attachment ? NULL : fp_capture_for_call(call, err);
    if (!attachment && !captured)
        return -1;
    fp_command_request command = { .program.argv = fp_json_strv(words),
                                   .attachment = captured ? &captured->attachment : attachment,
                                   .taking_long = fp_note_taking_long,
                                   .context = call };
    fp_capture *output = captured ? captured->output : NULL;
    int status = fp_arg_string(call, "sandbox") ? run_in_existing(call, &command, &captured, err)
                                                : run_in_new(call, &command, output, err);
    fp_program_clear(&command.program);
    return status;
}

const fp_tool fp_tool_run = {
    .name = "run",
    .help = "Run a program, with no shell expansion, and wait for it to end.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "argv", FP_STRINGS, "The program and its arguments", .required = true,
              .means = FP_IS_ARGV },
            { "sandbox", FP_STRING, "The sandbox's name or id. Without it, a new one is made" },
            { "cwd", FP_STRING, "The folder to start in; a relative one is within the project",
              .means = FP_IS_FOLDER },
            { "stdin", FP_TEXT, "Its standard input", .secret = true },
            FP_OUTPUT_ARGS,
            { "detach", FP_BOOLEAN,
              "Return a job_id at once. The job has no default timeout, and its sandbox is kept" },
            FP_DETACH_AFTER_ARG,
            { "pty", FP_BOOLEAN, "Give the job a terminal, whose output is its stdout" },
            { "keep", FP_BOOLEAN, "Keep the new sandbox if the command changed the project" },
            { "rm", FP_BOOLEAN, "Never keep the new sandbox" },
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = run,
    .family = FP_FAMILY_COMMANDS,
};

int fp_sandbox_trial(const fp_caller *caller, fp_error *err)
{
    g_autoptr(json_t) args = json_pack("{s:[sss]}", "argv", "/bin/sh", "-c", "true");
    g_autoptr(json_t) result = json_object();
    fp_call call = { .caller = caller, .args = args, .result = result };
    if (run(&call, err) < 0)
        return -1;
    json_int_t exit_code = json_integer_value(json_object_get(result, "exit_code"));
    const char *message = json_string_value(json_object_get(result, "message"));
    return exit_code == 0 ? 0
                          : fp_fail(err, FP_UNAVAILABLE, "a trial command exited with %lld: %s",
                                    exit_code, message ? message : "no reason given");
}
