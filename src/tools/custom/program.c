/* A tool that is a program: its arguments on stdin, its result on stdout, and a step in the
 * history. */
#include "base/text.h"
#include "core/args.h"
#include "core/caps.h"
#include "core/target.h"
#include "ledger/redact.h"
#include "live/visit.h"
#include "tools/custom/custom.h"
#include "tools/running/command_call.h"
#include "tools/service.h"

enum {
    LARGEST_OUTPUT = 4 << 20,
    LONGEST_SHOWN = 200,
    STDERR_KEPT = 8 << 10,
};

static char *shown_call(const fp_call *call)
{
    g_autoptr(json_t) input = fp_call_redact(call, json_object_get(call->args, "input"));
    const char *name;
    json_t *value;
    /* A number, or a very short string, is not found as an echo. */
    json_object_foreach (input, name, value)
        if (!fp_tool_shows_arg(call->tool, name))
            json_object_set_new(input, name, json_string(FP_REDACTED));
    g_autofree char *text = fp_json_text(input, JSON_COMPACT);
    size_t size = fp_whole_characters(text, strnlen(text, LONGEST_SHOWN));
    return g_strdup_printf("%s %.*s%s", call->tool->name, (int)size, text, text[size] ? "..." : "");
}

static fp_visit *begin(fp_call *call, fp_program *program, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (!held)
        return NULL;
    fp_call_enter(call, &held->id, held->settings);
    if (fp_program_from_call(call, held->settings, NULL, program, err) < 0)
        return NULL;
    double most_s = fp_arg_number(call, "timeout_s", held->settings->limits.timeout_s);
    if (fp_custom_timeout(call) > 0)
        program->limits.timeout_s = fp_tighter(fp_custom_timeout(call), most_s);
    g_autofree char *shown = shown_call(call);
    return fp_visit_begin_held(held, call->tool->name, shown, err);
}

static int fail_with(fp_call *call, const fp_outcome *outcome, const fp_capture *errors,
                     fp_error *err)
{
    g_autoptr(GString) text = fp_capture_text(errors);
    g_string_erase(text, 0, (gssize)(text->len - MIN(text->len, STDERR_KEPT)));
    fp_report_outcome(call->details, outcome);
    json_object_set_new(call->details, "stderr", json_stringn_nocheck(text->str, text->len));
    const char *line_break = strrchr(g_strchomp(text->str), '\n');
    const char *cause = outcome->message ? outcome->message
                        : line_break     ? line_break + 1
                                         : text->str;
    return fp_fail(err, FP_UNAVAILABLE, "%s exited with %d%s%.500s", call->tool->name,
                   outcome->exit_code, *cause ? ": " : "", cause);
}

/* Any other code would pass for something that forkpen itself had decided. */
static bool explains_itself(const fp_capture *output, fp_error *err)
{
    static const char *const codes[] = {
        "invalid_args", "not_found", "already_exists", "conflict", "too_large", "unsupported", NULL
    };
    const char *code, *message;
    g_autoptr(GString) text = fp_capture_text(output);
    if (fp_json_check_weight(text->str, text->len, err) < 0)
        return false;
    g_autoptr(json_t) answer = json_loadb(text->str, text->len, 0, NULL);
    if (json_unpack(answer, "{s{ss ss}}", "error", "code", &code, "message", &message) < 0)
        return false;
    fp_error_set(err, g_strv_contains(codes, code) ? fp_code_named(code) : FP_UNAVAILABLE, "%s",
                 message);
    return true;
}

static int deliver(fp_call *call, const fp_capture *output, fp_error *err)
{
    if (fp_capture_truncated(output))
        return fp_fail(err, FP_TOO_LARGE, "%s printed over 4MiB; it should write that to a file",
                       call->tool->name);
    g_autoptr(GString) text = fp_capture_text(output);
    g_autoptr(json_t) answer = fp_parse_answer(text, err);
    return answer ? fp_custom_deliver(call, answer, err)
                  : fp_fail_prefix(err, "%s must print one JSON value, and all else to stderr",
                                   call->tool->name);
}

static int execute(fp_call *call, fp_command_request *command, const fp_capture *output,
                   fp_error *err)
{
    g_auto(fp_outcome) outcome = { 0 };
    g_auto(fp_step_result) step = { 0 };
    g_autoptr(fp_visit) visit = begin(call, &command->program, err);
    if (!visit || fp_command_execute(visit->live, command, -1, &outcome, err) < 0 ||
        fp_visit_record(visit, outcome.exit_code, &step, err) < 0)
        return -1;
    if (outcome.exit_code == 0)
        return deliver(call, &output[0], err);
    return explains_itself(&output[0], err) ? -1 : fail_with(call, &outcome, &output[1], err);
}

int fp_custom_run_program(fp_call *call, fp_error *err)
{
    g_autofree char *text = fp_json_text(json_object_get(call->args, "input"), JSON_COMPACT);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_autoptr(fp_captured) captured =
        fp_captured_new(line, strlen(line), LARGEST_OUTPUT, call->caller->connection, err);
    if (!captured)
        return -1;
    fp_command_request command = { .program.argv =
                                       fp_json_strv(json_object_get(call->args, "argv")),
                                   .attachment = &captured->attachment,
                                   .taking_long = fp_note_taking_long,
                                   .context = call };
    int status = execute(call, &command, captured->output, err);
    fp_program_clear(&command.program);
    return status;
}
