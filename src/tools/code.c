/* run_code and lua_eval: in a new sandbox, once in one that exists, or in a context of that. */
#include "base/text.h"
#include "code/contexts.h"
#include "code/interpreter.h"
#include "code/protocol.h"
#include "code/warm.h"
#include "core/gate.h"
#include "live/run.h"
#include "live/visit.h"
#include "shell/turn.h"
#include "tools/command_call.h"
#include "tools/sandbox_options.h"
#include "tools/tools.h"

enum {
    LARGEST_CODE = 4 << 20,
    LONGEST_SHOWN = 2000,
    LUA_TIMEOUT_S = 5,
    LUA_MEMORY = 64 << 20,
    EXIT_NOT_FOUND = 127,
};

typedef struct {
    fp_call *call;
    const fp_language *language; /* NULL until it is known */
    char *shown;
    fp_program program;
    fp_transcript transcript;
    fp_outcome outcome;
    fp_step_result step;
} evaluation;

static void evaluation_clear(evaluation *run)
{
    g_free(run->shown);
    fp_program_clear(&run->program);
    fp_transcript_clear(&run->transcript);
    fp_outcome_clear(&run->outcome);
    fp_step_result_clear(&run->step);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(evaluation, evaluation_clear)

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
        return fp_fail(err, FP_DENIED, "the policy refuses this: Lua is switched off");
    return 0;
}

static int prepare(evaluation *run, const fp_settings *settings, const char *start, fp_error *err)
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

static json_t *request_for(const evaluation *run)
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

static int open_single_use(evaluation *run, single_use *streams, fp_command_request *command,
                           fp_error *err)
{
    fp_id mark = fp_id_new();
    const json_t *input = json_object_get(run->call->args, "stdin");
    g_autoptr(json_t) request = request_for(run);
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

/* `kept` is empty if the sandbox is gone. */
static int report(evaluation *run, const fp_id *kept, const fp_settings *settings, fp_error *err)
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

static int run_in_new(evaluation *run, fp_error *err)
{
    fp_call *call = run->call;
    g_autofree char *start = NULL;
    g_auto(single_use) streams = { 0 };
    fp_run_request request = { .wants_changes = true };
    g_autoptr(fp_settings) settings = fp_sandbox_options_read(call, &start, err);
    if (!settings || prepare(run, settings, start, err) < 0 ||
        open_single_use(run, &streams, &request.command, err) < 0)
        return -1;
    request.sandbox = fp_sandbox_options_spec(call, settings);
    request.shown_command = run->shown;
    request.keep = request.sandbox.name ? FP_KEEP_ALWAYS : FP_KEEP_NEVER;
    if (run->language == &fp_python && request.keep == FP_KEEP_NEVER)
        fp_warm_python_choose(settings);
    g_auto(fp_run_result) result = { 0 };
    int status = fp_sandbox_run(&request, &result, err);
    fp_call_enter(call, &result.id, NULL);
    if (status < 0)
        return -1;
    fp_transcript_flush(&run->transcript);
    run->outcome = result.outcome;
    run->step = result.step;
    result.outcome.message = NULL;
    result.step.changed = NULL;
    json_object_update_new(call->result, json_pack("{sb ss*}", "warm", run->transcript.warm,
                                                   "sandbox", result.kept_as));
    return report(run, result.kept_as ? &result.id : &(fp_id){ 0 }, settings, err);
}

static fp_sandbox *hold(fp_call *call, fp_error *err)
{
    fp_sandbox *held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (held)
        fp_call_enter(call, &held->id, held->settings);
    return held;
}

static int conclude_visit(evaluation *run, fp_visit *visit, fp_error *err)
{
    return fp_visit_record(visit, run->outcome.exit_code, &run->step, err) < 0
               ? -1
               : report(run, &run->call->sandbox, visit->live->settings, err);
}

static fp_visit *visit_once(evaluation *run, fp_error *err)
{
    g_autoptr(fp_sandbox) held = hold(run->call, err);
    return !held || prepare(run, held->settings, NULL, err) < 0
               ? NULL
               : fp_visit_begin_held(held, run->call->tool->name, run->shown, err);
}

static int run_once(evaluation *run, fp_error *err)
{
    g_auto(single_use) streams = { 0 };
    fp_command_request command;
    g_autoptr(fp_visit) visit = visit_once(run, err);
    if (!visit || open_single_use(run, &streams, &command, err) < 0 ||
        fp_command_execute(visit->live, &command, -1, &run->outcome, err) < 0)
        return -1;
    fp_transcript_flush(&run->transcript);
    return conclude_visit(run, visit, err);
}

static int adopt_language(evaluation *run, const json_t *record, fp_error *err)
{
    const char *name = json_string_value(json_object_get(record, "language"));
    const fp_language *its = fp_language_named(name);
    if (!its || (run->language ? its != run->language : its == &fp_lua_alone))
        return fp_fail(err, FP_CONFLICT, "that context is for %s; use another name", name);
    run->language = its;
    return 0;
}

/* `*is_known` says whether the context had a record. */
static fp_visit *visit_context(evaluation *run, bool *is_known, fp_error *err)
{
    const char *name = fp_arg_string(run->call, "context");
    g_autoptr(fp_sandbox) held = hold(run->call, err);
    g_autoptr(json_t) record = held ? fp_contexts_find(&held->id, name, err) : NULL;
    const char *start = json_string_value(json_object_get(record, "cwd"));
    *is_known = record != NULL;
    if (!held || (record && adopt_language(run, record, err) < 0) ||
        prepare(run, held->settings, start, err) < 0 ||
        (!record && fp_contexts_add(held, name, run->language, run->program.folder, err) < 0))
        return NULL;
    return fp_visit_begin_held(held, run->call->tool->name, run->shown, err);
}

/* The call's variables are for its own code, and so the interpreter starts without them. */
static fp_interpreter *start_interpreter(const evaluation *run, const fp_id *key, fp_live *live,
                                         fp_error *err)
{
    fp_program program = { g_strdupv(run->program.argv), g_strdupv(live->settings->environment),
                           g_strdup(run->program.folder), .umask = run->program.umask,
                           .limits = run->program.limits };
    return fp_interpreter_start(key, live, run->language, &program, err);
}

static int run_cell(evaluation *run, fp_interpreter *interpreter, fp_error *err)
{
    fp_call *call = run->call;
    g_autoptr(json_t) request = request_for(run);
    json_object_set(request, "env", json_object_get(call->args, "env"));
    if (fp_arg_string(call, "cwd"))
        json_object_set_new(request, "folder", fp_json_bytes(run->program.folder));
    fp_call_mark_started(call);
    fp_cell cell = { request, &run->program.limits, call->caller->connection, &run->transcript };
    int lives = fp_interpreter_run(interpreter, &cell, &run->outcome, err);
    if (lives == 0)
        fp_outcome_add_message(&run->outcome, "the interpreter ended, so the context's next call "
                                              "starts without its variables");
    json_object_update_new(call->result, json_pack("{si sb}", "execution_count",
                                                   fp_interpreter_look(interpreter).count,
                                                   "context_ended", !lives));
    return lives;
}

static int run_in_context(evaluation *run, fp_error *err)
{
    fp_call *call = run->call;
    if (json_object_get(call->args, "stdin"))
        return fp_fail(err, FP_INVALID_ARGS, "a context takes no stdin; leave out either");
    bool is_known;
    fp_id key = fp_context_key(&call->sandbox, fp_arg_string(call, "context"));
    g_autoptr(fp_turn) turn = fp_turn_await(&key, call->caller->connection, 0, err);
    g_autoptr(fp_visit) visit = turn ? visit_context(run, &is_known, err) : NULL;
    if (!visit)
        return -1;
    g_autoptr(fp_interpreter) interpreter = fp_interpreter_find(&key);
    bool is_new = !interpreter || !fp_interpreter_runs_in(interpreter, visit->live);
    if (is_new) {
        g_clear_pointer(&interpreter, fp_interpreter_unref);
        interpreter = start_interpreter(run, &key, visit->live, err);
    }
    if (!interpreter || run_cell(run, interpreter, err) < 0)
        return -1;
    if (is_new && is_known)
        fp_outcome_add_message(&run->outcome, "this ran in a new interpreter, without the "
                                              "variables of earlier calls");
    json_object_set_new(call->result, "new_context", json_boolean(is_new));
    return conclude_visit(run, visit, err);
}

static bool is_base64(const json_t *text)
{
    const char *data = json_string_value(text);
    size_t size = json_string_length(text);
    size_t digits = strspn(data, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    return size % 4 == 0 && size - digits <= 2 && strspn(data + digits, "=") == size - digits;
}

static int check_input(const fp_call *call, fp_error *err)
{
    const char *path;
    json_t *content;
    if (json_string_length(json_object_get(call->args, "code")) > LARGEST_CODE)
        return fp_fail(err, FP_TOO_LARGE, "code may be %d MiB at most; put data in a file",
                       LARGEST_CODE >> 20);
    json_object_foreach (json_object_get(call->args, "files"), path, content)
        if (!is_base64(content))
            return fp_fail(err, FP_INVALID_ARGS,
                           "give the content of %.100s as base64, on one line", path);
    return 0;
}

static int evaluate(fp_call *call, const fp_language *language, fp_error *err)
{
    size_t output_limit;
    if (fp_output_limit(call, &output_limit, err) < 0 || check_input(call, err) < 0)
        return -1;
    g_auto(evaluation)
        run = { call, language,
                .transcript = fp_transcript_new(output_limit, call->caller->code_listener) };
    bool has_context = fp_arg_string(call, "context");
    if (!fp_arg_string(call, "sandbox"))
        return has_context ? fp_fail(err, FP_MISSING_ARGS, "a context lives in a sandbox; name one")
                           : run_in_new(&run, err);
    if (fp_refuse_creation_options(call, err) < 0)
        return -1;
    return has_context ? run_in_context(&run, err) : run_once(&run, err);
}

static int run_code(fp_call *call, fp_error *err)
{
    return evaluate(call, fp_language_named(fp_arg_string(call, "language")), err);
}

static int lua_eval(fp_call *call, fp_error *err)
{
    return evaluate(call, &fp_lua_alone, err);
}

#define CONTEXT_ARG                                                                           \
    {                                                                                         \
        "context", FP_STRING,                                                                 \
            "A name under which the sandbox keeps variables between calls; made on first use" \
    }

const fp_tool fp_tool_run_code = {
    .name = "run_code",
    .help = "Run Python, JavaScript, bash or Lua, and return its output, the value of its last "
            "expression, its figures and any error.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "code", FP_STRING, "Up to 4 MiB", .required = true, .means = FP_IS_CODE },
            { "language", FP_STRING, "By default the context's, or else python",
              .choices = fp_language_names },
            { "sandbox", FP_STRING, "The sandbox's name or id. Without it, a new one is made" },
            CONTEXT_ARG,
            { "cwd", FP_STRING, "The folder to run in; a relative one is within the project",
              .means = FP_IS_FOLDER },
            { "stdin", FP_TEXT, "Its standard input, if it has no context", .secret = true },
            { "as_script", FP_BOOLEAN,
              "Run Python from a file: no value or figures, and a traceback goes to stderr" },
            { "files", FP_STRING_MAP, "For Python to find: paths, and their content in base64",
              .secret = true },
            { "fetch_files", FP_STRINGS, "Paths to return in base64 once Python has ended" },
            FP_OUTPUT_ARGS,
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = run_code,
    .family = FP_FAMILY_COMMANDS,
};

const fp_tool fp_tool_lua_eval = {
    .name = "lua_eval",
    .help = "Evaluate Lua 5.4 that can reach no file, process, network or tool.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "code", FP_STRING, "Up to 4 MiB", .required = true },
            { "language", FP_STRING, "There is only one",
              .choices = (const char *const[]){ "lua", NULL } },
            { "sandbox", FP_STRING,
              "The sandbox's name or id. Without it, a new one is used once" },
            CONTEXT_ARG,
            { "timeout_s", FP_DURATION, "5 s by default", .means = FP_IS_RUN_TIME },
            { "max_memory", FP_SIZE, "For Lua's values; 64 MiB by default" },
            FP_OUTPUT_ARGS,
            { 0 },
        },
    .run = lua_eval,
    .family = FP_FAMILY_LUA,
    .keeps_to_scope = true,
};
