#include "tools/code/evaluation.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    LARGEST_CODE = 4 << 20
};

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
    g_auto(fp_evaluation)
        run = { call, language,
                .transcript = fp_transcript_new(output_limit, call->caller->code_listener) };
    bool has_context = fp_arg_string(call, "context");
    if (!fp_arg_string(call, "sandbox"))
        return has_context ? fp_fail(err, FP_MISSING_ARGS, "a context lives in a sandbox; name one")
                           : fp_evaluate_in_new(&run, err);
    if (fp_refuse_creation_options(call, err) < 0)
        return -1;
    return has_context ? fp_evaluate_in_context(&run, err) : fp_evaluate_once(&run, err);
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
