#include "tools/run.h"

#include "base/text.h"
#include "live/run.h"
#include "live/visit.h"
#include "tools/command_call.h"
#include "tools/sandbox_options.h"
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

static int run_in_new(fp_call *call, fp_command_request *command, fp_error *err)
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
    fp_call_enter(call, &result.id, NULL);
    if (status < 0)
        return -1;
    fp_report_outcome(call->result, &result.outcome);
    fp_report_step(call->result, &result.step);
    json_object_set_new(call->result, "pooled", json_boolean(result.pooled));
    if (result.kept_as)
        json_object_set_new(call->result, "sandbox", json_string(result.kept_as));
    return 0;
}

static int refuse_creation_options(const fp_call *call, fp_error *err)
{
    static const char *const per_command[] = { "env", "timeout_s", "idle_timeout_s", NULL };
    static const char *const keeping[] = { "keep", "rm", NULL };
    const char *given = NULL;
    for (const fp_arg *option = fp_sandbox_options; option->name; option++)
        if (json_object_get(call->args, option->name) &&
            !g_strv_contains(per_command, option->name))
            given = option->name;
    for (const char *const *name = keeping; *name; name++)
        given = json_object_get(call->args, *name) ? *name : given;
    return given ? fp_fail(err, FP_INVALID_ARGS,
                           "%s is chosen when a sandbox is made; leave out either it or sandbox",
                           given)
                 : 0;
}

static fp_visit *begin_visit(fp_call *call, fp_program *program, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (!held)
        return NULL;
    fp_call_enter(call, &held->id, held->settings);
    g_autofree char *shown = shown_command(call);
    return fp_program_from_call(call, held->settings, NULL, program, err) < 0
               ? NULL
               : fp_visit_begin_held(held, "run", shown, err);
}

static int run_in_existing(fp_call *call, fp_command_request *command, fp_error *err)
{
    g_auto(fp_outcome) outcome = { 0 };
    g_auto(fp_step_result) step = { 0 };
    g_autoptr(fp_visit) visit =
        refuse_creation_options(call, err) < 0 ? NULL : begin_visit(call, &command->program, err);
    if (!visit || fp_command_execute(visit->live, command, -1, &outcome, err) < 0 ||
        fp_visit_record(visit, outcome.exit_code, &step, err) < 0)
        return -1;
    fp_report_outcome(call->result, &outcome);
    fp_report_step(call->result, &step);
    return 0;
}

static int run(fp_call *call, fp_error *err)
{
    const json_t *words = json_object_get(call->args, "argv");
    if (json_array_size(words) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "argv is empty; give a program to run");
    fp_attachment *attachment = call->caller->attachment;
    g_autoptr(fp_captured) captured = attachment ? NULL : fp_capture_for_call(call, err);
    if (!attachment && !captured)
        return -1;
    fp_command_request command = { .program.argv = fp_json_strv(words),
                                   .attachment = captured ? &captured->attachment : attachment,
                                   .taking_long = fp_note_taking_long,
                                   .context = call };
    int status = fp_arg_string(call, "sandbox") ? run_in_existing(call, &command, err)
                                                : run_in_new(call, &command, err);
    fp_program_clear(&command.program);
    if (status == 0)
        fp_report_output(call, captured ? captured->output : NULL);
    return status;
}

const fp_tool fp_tool_run = {
    .name = "run",
    .help = "Run a program, with no shell expansion, and wait for it to end.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "argv", FP_STRINGS, "The program and its arguments", .required = true },
            { "sandbox", FP_STRING, "The sandbox's name or id. Without it, a new one is made" },
            { "cwd", FP_STRING, "The folder to start in; a relative one is within the project" },
            { "stdin", FP_TEXT, "Its standard input", .secret = true },
            FP_OUTPUT_ARGS,
            { "keep", FP_BOOLEAN, "Keep the new sandbox if the command changed the project" },
            { "rm", FP_BOOLEAN, "Never keep the new sandbox" },
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = run,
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
