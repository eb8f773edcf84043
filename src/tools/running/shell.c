#include "shell/shell.h"

#include "core/target.h"
#include "live/visit.h"
#include "shell/turn.h"
#include "tools/running/command_call.h"
#include "tools/tools.h"

enum {
    EXIT_NOT_FOUND = 127
};

static fp_turn *await_turn(fp_call *call, gint64 *detach_time, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(fp_arg_string(call, "sandbox"), err);
    if (!sandbox)
        return NULL;
    fp_call_enter(call, &sandbox->id, sandbox->settings);
    *detach_time = fp_detach_time(call, sandbox->settings);
    return fp_turn_await(&sandbox->id, call->caller->connection, *detach_time, err);
}

/* `*shell` stays NULL for an interactive shell. Gives a visit to end also if it fails. */
static int begin(fp_call *call, fp_program *program, fp_visit **visit, fp_shell_call **shell,
                 fp_error *err)
{
    const char *name = *call->sandbox.text ? call->sandbox.text : fp_arg_string(call, "sandbox");
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(name, err);
    if (!held)
        return -1;
    fp_call_enter(call, &held->id, held->settings);
    g_autoptr(json_t) shown = fp_call_redact(call, json_object_get(call->args, "command"));
    if (fp_program_from_call(call, held->settings, NULL, program, err) < 0 ||
        !(*visit = fp_visit_begin_held(held, "shell", json_string_value(shown), err)))
        return -1;
    if (fp_arg_boolean(call, "interactive"))
        fp_shell_make_interactive((*visit)->live, program);
    else
        *shell = fp_shell_call_begin((*visit)->live, fp_arg_string(call, "command"), program, err);
    return program->argv ? 0 : -1;
}

/* What a script keeps while it goes on as a job. */
typedef struct {
    fp_turn *turn;
    fp_shell_call *shell;
} tenure;

static void end_tenure(void *context, const fp_program *program, fp_outcome *outcome)
{
    g_autofree tenure *held = context;
    if (outcome)
        fp_shell_call_conclude(held->shell, program, outcome);
    fp_shell_call_free(held->shell);
    fp_turn_end(held->turn);
}

static int go_on_as_job(const fp_call *call, tenure held, fp_visit *visit, fp_captured *streams,
                        fp_program *program, fp_unfinished *command, fp_error *err)
{
    fp_job *job = fp_job_for_call(call, visit);
    fp_handover handover = { command, end_tenure, g_memdup2(&held, sizeof held) };
    fp_turn_pass_to_job(held.turn, job->id);
    return fp_go_on_as_job(call, job, visit, streams, program, handover, err);
}

/* `*captured` is NULL if the caller takes the streams, and is taken if it goes on as a job. */
static int run_script(fp_call *call, fp_captured **captured, fp_error *err)
{
    fp_attachment *attachment = *captured ? &(*captured)->attachment : call->caller->attachment;
    fp_capture *output = *captured ? (*captured)->output : NULL;
    fp_unfinished *unfinished = NULL;
    gint64 detach_time = 0;
    bool interactive = fp_arg_boolean(call, "interactive");
    g_autoptr(fp_turn) turn = interactive ? NULL : await_turn(call, &detach_time, err);
    g_autoptr(fp_visit) visit = NULL;
    g_autoptr(fp_shell_call) shell = NULL;
    g_auto(fp_program) program = { 0 };
    g_auto(fp_outcome) outcome = { 0 };
    g_auto(fp_step_result) step = { 0 };
    if ((!interactive && !turn) || begin(call, &program, &visit, &shell, err) < 0)
        return -1;
    fp_command_request command = { program,
                                   attachment,
                                   fp_note_taking_long,
                                   call,
                                   .leave_at = detach_time,
                                   .unfinished = &unfinished };
    if (fp_command_execute(visit->live, &command, -1, &outcome, err) < 0)
        return -1;
    if (unfinished)
        return go_on_as_job(call, (tenure){ g_steal_pointer(&turn), g_steal_pointer(&shell) },
                            g_steal_pointer(&visit), g_steal_pointer(captured), &program,
                            unfinished, err);
    if (!outcome.started && outcome.exit_code == EXIT_NOT_FOUND)
        return fp_fail(err, FP_UNSUPPORTED,
                       "the sandbox has no bash on its PATH; install it, or use exec with sh -c");
    if (shell)
        fp_shell_call_conclude(shell, &program, &outcome);
    if (fp_visit_record(visit, outcome.exit_code, &step, err) < 0)
        return -1;
    fp_report_outcome(call->result, &outcome);
    fp_report_step(call->result, &step);
    if (shell)
        json_object_update_new(call->result,
                               json_pack("{s:b, s:b}", "new_shell", outcome.shell & FP_SHELL_IS_NEW,
                                         "shell_ended", !(outcome.shell & FP_SHELL_RETURNED)));
    fp_keep_long_output(call, output, &call->sandbox, visit->live->settings, visit->command);
    fp_report_output(call, output);
    return 0;
}

/* With no sandbox there is nothing to carry over. */
static int run_once(fp_call *call, fp_error *err)
{
    g_autoptr(json_t) args = json_copy(call->args);
    json_object_set_new(args, "argv",
                        json_pack("[s, s, O]", "bash", "-c", json_object_get(args, "command")));
    json_object_del(args, "command");
    json_object_del(args, "interactive");
    fp_call as_run = *call;
    as_run.tool = &fp_tool_run;
    as_run.args = args;
    int status = fp_tool_run.run(&as_run, err);
    call->sandbox = as_run.sandbox;
    call->isolation = as_run.isolation;
    return status;
}

static int shell(fp_call *call, fp_error *err)
{
    fp_attachment *attachment = call->caller->attachment;
    bool has_terminal = attachment && fp_first_terminal(&attachment->terminal) >= 0;
    if (!fp_arg_string(call, "sandbox"))
        return run_once(call, err);
    if (fp_arg_boolean(call, "interactive") != has_terminal)
        return fp_fail(err, FP_INVALID_ARGS,
                       "an interactive shell needs a terminal; run `forkpen shell NAME` on one");
    g_autoptr(fp_captured) captured = attachment ? NULL : fp_capture_for_call(call, err);
    return attachment || captured ? run_script(call, &captured, err) : -1;
}

const fp_tool fp_tool_shell = {
    .name = "shell",
    .help = "Run a script in the sandbox's persistent bash. The folder, variables, functions, "
            "aliases and options carry over to the next call.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "command", FP_STRING, "The script", .required = true, .means = FP_IS_SCRIPT },
            { "sandbox", FP_STRING,
              "The sandbox's name or id. Without it, a new one is used once" },
            { "stdin", FP_TEXT, "Its standard input", .secret = true },
            { "timeout_s", FP_DURATION, "Then end what it started. 120 s for a tool call",
              .means = FP_IS_RUN_TIME },
            { "idle_timeout_s", FP_DURATION, "How long it may print nothing",
              .means = FP_IS_IDLE_TIME },
            FP_OUTPUT_ARGS,
            FP_DETACH_AFTER_ARG,
            { "interactive", FP_BOOLEAN, "Instead of the script, give the caller's terminal a bash",
              .role = FP_OPERATOR, .means = FP_IS_CODE },
            { 0 },
        },
    .run = shell,
    .family = FP_FAMILY_COMMANDS,
    .keeps_to_scope = true,
};
