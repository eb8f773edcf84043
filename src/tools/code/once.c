/* Code that gets a process of its own. */
#include "code/protocol.h"
#include "code/warm.h"
#include "core/target.h"
#include "live/command/run.h"
#include "tools/code/evaluation.h"
#include "tools/sandboxes/sandbox_options.h"

/* The streams of a process that runs the code, and ends. */
typedef struct {
    fp_frames frames[2];
    fp_captured *pipes;
} single_use;

static void single_use_clear(single_use *streams)
{
    if (!streams->pipes)
        return;
    fp_frames_clear(&streams->frames[0]);
    fp_frames_clear(&streams->frames[1]);
    fp_captured_free(streams->pipes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(single_use, single_use_clear)

static int open_single_use(fp_evaluation *run, single_use *streams, fp_command_request *command,
                           fp_error *err)
{
    fp_id mark = fp_id_new();
    const json_t *input = json_object_get(run->call->args, "stdin");
    g_autoptr(json_t) request = fp_evaluation_request(run);
    json_object_set_new(request, "mark", json_sprintf(FP_MARK_LEAD "%s", mark.text));
    g_autoptr(GString) text = fp_language_request(run->language, request);
    g_string_append_len(text, json_string_value(input), (gssize)json_string_length(input));
    fp_captured *pipes =
        fp_captured_new(text->str, text->len, 0, run->call->caller->connection, err);
    if (!pipes)
        return -1;
    *streams = (single_use){ { fp_frames_new(&mark), fp_frames_new(&mark) }, pipes };
    run->transcript.frames = streams->frames;
    pipes->diverted = true;
    pipes->wrote = fp_transcript_add;
    pipes->context = &run->transcript;
    *command =
        (fp_command_request){ run->program, &pipes->attachment, fp_note_taking_long, run->call };
    return 0;
}

int fp_evaluate_in_new(fp_evaluation *run, fp_error *err)
{
    fp_call *call = run->call;
    g_autofree char *start = NULL;
    g_auto(single_use) streams = { 0 };
    fp_run_request request = { .wants_changes = true };
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(call, &start, err);
    if (!settings || fp_evaluation_prepare(run, settings, start, err) < 0 ||
        open_single_use(run, &streams, &request.command, err) < 0)
        return -1;
    request.sandbox = fp_sandbox_options_spec(call, settings);
    request.shown_command = run->shown;
    request.keep = request.sandbox.name ? FP_KEEP_ALWAYS : FP_KEEP_NEVER;
    if (run->language == &fp_python && request.keep == FP_KEEP_NEVER)
        fp_warm_python_choose(settings, fp_arg_string(call, "code"));
    g_auto(fp_run_result) result = { 0 };
    int status = fp_sandbox_run(&request, &result, err);
    fp_call_enter(call, &result.id, settings);
    if (status < 0)
        return -1;
    fp_transcript_flush(&run->transcript);
    run->outcome = result.outcome;
    run->step = result.step;
    result.outcome.message = NULL;
    result.step.changed = NULL;
    json_object_update_new(call->result, json_pack("{sb ss*}", "warm", run->transcript.warm,
                                                   "sandbox", result.kept_as));
    return fp_evaluation_report(run, result.kept_as ? &result.id : &(fp_id){ 0 }, settings, err);
}

static fp_visit *visit_once(fp_evaluation *run, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_evaluation_hold(run, err);
    return !held || fp_evaluation_prepare(run, held->settings, NULL, err) < 0
               ? NULL
               : fp_visit_begin_held(held, run->call->tool->name, run->shown, err);
}

int fp_evaluate_once(fp_evaluation *run, fp_error *err)
{
    g_auto(single_use) streams = { 0 };
    fp_command_request command;
    g_autoptr(fp_visit) visit = visit_once(run, err);
    if (!visit || open_single_use(run, &streams, &command, err) < 0 ||
        fp_command_execute(visit->live, &command, -1, &run->outcome, err) < 0)
        return -1;
    fp_transcript_flush(&run->transcript);
    return fp_evaluation_record(run, visit, err);
}
