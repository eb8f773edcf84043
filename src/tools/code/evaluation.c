#include "tools/code/evaluation.h"

#include "base/text.h"
#include "core/gate.h"
#include "core/target.h"
#include "tools/tools.h"

enum {
    LONGEST_SHOWN = 2000,
    LUA_TIMEOUT_S = 5,
    LUA_MEMORY = 64 << 20,
    EXIT_NOT_FOUND = 127,
};

void fp_evaluation_clear(fp_evaluation *run)
{
    g_free(run->shown);
    fp_program_clear(&run->program);
    fp_transcript_clear(&run->transcript);
    fp_outcome_clear(&run->outcome);
    fp_step_result_clear(&run->step);
}

static char *shown_code(const fp_call *call, const fp_language *language)
{
    g_autoptr(json_t) code = fp_call_redact(call, json_object_get(call->args, "code"));
    const char *text = json_string_value(code);
    size_t size = json_string_length(code);
    size_t kept = size > LONGEST_SHOWN ? fp_whole_characters(text, LONGEST_SHOWN) : size;
    return g_strdup_printf("%s: %.*s%s", language->name, (int)kept, text, kept < size ? "..." : "");
}

static int check_language(const fp_call *call, const fp_language *language, fp_error *err)
{
    static const char *const for_python[] = { "as_script", "files", "fetch_files", NULL };
    for (const char *const *name = for_python; *name; name++) {
        const json_t *given = json_object_get(call->args, *name);
        if (given && !json_is_false(given) &&
            (language != &fp_python || fp_arg_string(call, "context")))
            return fp_fail(err, FP_INVALID_ARGS, "%s is for Python with no context", *name);
    }
    if (language == &fp_lua && fp_gate_tool_verdict(call, &fp_tool_lua_eval) == FP_VERDICT_DENY)
        return fp_fail(err, FP_DENIED,
                       "Lua is switched off by the policy, or the skill does not declare `lua`");
    return 0;
}

int fp_evaluation_prepare(fp_evaluation *run, const fp_settings *settings, const char *start,
                          fp_error *err)
{
    const fp_call *call = run->call;
    run->language = run->language ? run->language : &fp_python;
    if (check_language(call, run->language, err) < 0 ||
        fp_program_from_call(call, settings, start, &run->program, err) < 0)
        return -1;
    run->program.argv = fp_language_command(run->language, fp_arg_string(call, "context"));
    run->shown = shown_code(call, run->language);
    double *timeout_s = &run->program.limits.timeout_s;
    if (run->language == &fp_lua_alone && !json_object_get(call->args, "timeout_s") &&
        (*timeout_s == 0 || *timeout_s > LUA_TIMEOUT_S))
        *timeout_s = LUA_TIMEOUT_S;
    return 0;
}

json_t *fp_evaluation_request(const fp_evaluation *run)
{
    static const char *const passed_on[] = { "code", "as_script", "files", "fetch_files", NULL };
    const fp_call *call = run->call;
    /* Lua's own cap fails one allocation, where the sandbox's would end every process. */
    int64_t memory = run->language == &fp_lua_alone ? fp_arg_integer(call, "max_memory", LUA_MEMORY)
                                                    : run->program.limits.memory / 2;
    json_t *request = json_pack("{sb si sI}", "stays", fp_arg_string(call, "context") != NULL,
                                "count", 1, "memory", (json_int_t)memory);
    for (const char *const *name = passed_on; *name; name++)
        json_object_set(request, *name, json_object_get(call->args, *name));
    return request;
}

int fp_evaluation_report(fp_evaluation *run, const fp_id *kept, const fp_settings *settings,
                         fp_error *err)
{
    fp_call *call = run->call;
    fp_transcript *heard = &run->transcript;
    if (run->outcome.exit_code == EXIT_NOT_FOUND && !heard->started)
        return fp_fail(err, FP_UNSUPPORTED, "the sandbox has no %s; install it, or use an image",
                       run->language->program);
    if (heard->dropped)
        fp_outcome_add_message(&run->outcome, "a result or file was left out, as all of them may "
                                              "take 16 MiB; write large data to a file");
    fp_report_outcome(call->result, &run->outcome);
    fp_report_step(call->result, &run->step);
    fp_keep_long_output(call, heard->output, kept, settings, run->shown);
    fp_report_output(call, heard->output);
    fp_transcript_report(heard, call->result);
    if (json_object_get(call->args, "fetch_files"))
        json_object_set(call->result, "files", heard->files);
    return 0;
}

fp_sandbox *fp_evaluation_hold(const fp_evaluation *run, fp_error *err)
{
    fp_call *call = run->call;
    fp_sandbox *held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (held)
        fp_call_enter(call, &held->id, held->settings);
    return held;
}

int fp_evaluation_record(fp_evaluation *run, fp_visit *visit, fp_error *err)
{
    return fp_visit_record(visit, run->outcome.exit_code, &run->step, err) < 0
               ? -1
               : fp_evaluation_report(run, &run->call->sandbox, visit->live->settings, err);
}
