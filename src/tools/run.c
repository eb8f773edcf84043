#include "tools/run.h"

#include "sandbox/run.h"
#include "tools/sandbox_options.h"
#include "tools/tools.h"

enum {
    DEFAULT_TIMEOUT_S = 120,
    DEFAULT_OUTPUT_BYTES = 64 << 10,
    MOST_OUTPUT_BYTES = 16 << 20,
    MOST_CHANGES_LISTED = 1000,
};

static void mark_started(void *call)
{
    fp_call_mark_started(call);
}

static json_t *list_changes(const GArray *changed)
{
    json_t *list = json_array();
    for (guint i = 0; changed && i < MIN(changed->len, MOST_CHANGES_LISTED); i++) {
        const fp_changed_path *change = &g_array_index(changed, fp_changed_path, i);
        json_array_append_new(list, json_pack("{s:s#, s:o}", "status", &change->status, 1, "path",
                                              fp_json_bytes(change->path)));
    }
    return list;
}

static void report_output(const fp_call *call, const fp_outcome *outcome)
{
    static const char *const names[][2] = { { "stdout", "stdout_bytes" },
                                            { "stderr", "stderr_bytes" } };
    bool base64 = g_strcmp0(fp_arg_string(call, "encoding"), "base64") == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) text = fp_capture_text(&outcome->output[i]);
        g_autofree char *encoded = base64 ? g_base64_encode((guchar *)text->str, text->len) : NULL;
        json_object_set_new(call->result, names[i][0],
                            base64 ? json_string(encoded)
                                   : json_stringn_nocheck(text->str, text->len));
        json_object_set_new(call->result, names[i][1],
                            json_integer((json_int_t)outcome->output[i].total));
    }
}

static void set_if_any(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, fp_json_bytes(text));
}

static void report(const fp_call *call, const fp_run_result *run)
{
    const fp_outcome *outcome = &run->outcome;
    const fp_limit limit = outcome->limit;
    json_t *result = call->result;
    json_object_set_new(result, "exit_code", json_integer(outcome->exit_code));
    if (!call->caller->attachment)
        report_output(call, outcome);
    json_object_update_new(
        result,
        json_pack("{s:b, s:b, s:{s:f, s:I, s:f}, s:o, s:i, s:b}", "timed_out",
                  limit == FP_LIMIT_TIMEOUT || limit == FP_LIMIT_IDLE_TIMEOUT, "truncated",
                  fp_capture_truncated(&outcome->output[0]) ||
                      fp_capture_truncated(&outcome->output[1]),
                  "usage", "cpu_time_s", outcome->usage.cpu_time_s, "peak_memory",
                  (json_int_t)outcome->usage.peak_memory, "wall_time_s", outcome->wall_time_s,
                  "changed", list_changes(run->changed), "changed_count",
                  run->changed ? (int)run->changed->len : 0, "pooled", run->pooled));
    if (outcome->signal)
        json_object_set_new(result, "signal", json_integer(outcome->signal));
    set_if_any(result, "limit", limit == FP_LIMIT_NONE ? NULL : fp_limit_name(limit));
    set_if_any(result, "message", outcome->message);
    set_if_any(result, "sandbox", run->kept_as);
}

static fp_keep choose_keep(const fp_call *call)
{
    if (fp_arg_boolean(call, "rm"))
        return FP_KEEP_NEVER;
    if (fp_arg_string(call, "name"))
        return FP_KEEP_ALWAYS;
    return fp_arg_boolean(call, "keep") ? FP_KEEP_IF_CHANGED : FP_KEEP_NEVER;
}

static int run(fp_call *call, fp_error *err)
{
    const fp_caller *caller = call->caller;
    json_t *words = json_object_get(call->args, "argv");
    const json_t *input = json_object_get(call->args, "stdin");
    int64_t output_limit = fp_arg_integer(call, "max_output_bytes", DEFAULT_OUTPUT_BYTES);
    if (json_array_size(words) == 0)
        return fp_fail(err, FP_INVALID_ARGS, "argv is empty; give a program to run");
    if (output_limit > MOST_OUTPUT_BYTES)
        return fp_fail(err, FP_TOO_LARGE, "max_output_bytes may be %d at most", MOST_OUTPUT_BYTES);

    g_auto(fp_settings) settings = { 0 };
    g_autofree char *start = NULL;
    if (fp_sandbox_options_read(call, &settings, &start, err) < 0)
        return -1;
    if (settings.limits.timeout_s == 0 && !caller->is_watching)
        settings.limits.timeout_s = DEFAULT_TIMEOUT_S;

    const char *cwd = fp_arg_string(call, "cwd");
    const char *root = settings.project.path ? settings.project.path : FP_EMPTY_WORKSPACE;
    g_autofree char *folder = cwd ? g_canonicalize_filename(cwd, root) : g_steal_pointer(&start);
    g_autoptr(json_t) options = fp_sandbox_options_describe(call, &settings);
    g_autoptr(json_t) shown_words = fp_call_redact(call, words);
    g_auto(GStrv) argv = fp_json_strv(words);
    g_auto(GStrv) shown_argv = fp_json_strv(shown_words);
    fp_run_request request = { .settings = &settings,
                               .caller_environment = caller->environment,
                               .name = fp_arg_string(call, "name"),
                               .options = options,
                               .shown_argv = shown_argv,
                               .keep = choose_keep(call),
                               .command = { .argv = argv,
                                            .environment = settings.environment,
                                            .folder = folder,
                                            .umask = caller->umask,
                                            .attachment = caller->attachment,
                                            .input = json_string_value(input),
                                            .input_size = json_string_length(input),
                                            .output_limit = (size_t)output_limit,
                                            .connection = caller->connection,
                                            .taking_long = mark_started,
                                            .context = call } };
    g_auto(fp_run_result) result = { 0 };
    int status = fp_sandbox_run(&request, &result, err);
    call->sandbox = result.id;
    call->isolation = "native";
    if (status == 0)
        report(call, &result);
    return status;
}

const fp_tool fp_tool_run = {
    .name = "run",
    .help = "Run a program in a new sandbox, with no shell expansion, and wait for it to end.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "argv", FP_STRINGS, "The program and its arguments", .required = true },
            { "cwd", FP_STRING, "The folder to start in; a relative one is within the project" },
            { "stdin", FP_TEXT, "Its standard input", .secret = true },
            { "max_output_bytes", FP_INTEGER,
              "How much of each stream to return, as its head and tail: 64 KiB, up to 16 MiB" },
            { "encoding", FP_STRING, "Of stdout and stderr in the result",
              .choices = (const char *const[]){ "utf-8", "base64", NULL } },
            { "name", FP_STRING, "Keep the sandbox under this name" },
            { "keep", FP_BOOLEAN, "Keep the sandbox if the command changed the project" },
            { "rm", FP_BOOLEAN, "Never keep the sandbox" },
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = run,
};

static void do_nothing(void *context)
{
    (void)context;
}

int fp_sandbox_trial(const fp_caller *caller, fp_error *err)
{
    g_autoptr(json_t) none = json_object();
    g_auto(fp_settings) settings = { 0 };
    g_autofree char *folder = NULL;
    if (fp_sandbox_options_read(&(fp_call){ .caller = caller, .args = none }, &settings, &folder,
                                err) < 0)
        return -1;
    settings.limits.timeout_s = DEFAULT_TIMEOUT_S;
    char *argv[] = { "/bin/sh", "-c", "true", NULL };
    fp_run_request request = { .settings = &settings,
                               .caller_environment = caller->environment,
                               .options = none,
                               .shown_argv = argv,
                               .command = { .argv = argv,
                                            .environment = settings.environment,
                                            .folder = folder,
                                            .connection = caller->connection,
                                            .taking_long = do_nothing } };
    g_auto(fp_run_result) result = { 0 };
    if (fp_sandbox_run(&request, &result, err) < 0)
        return -1;
    const fp_outcome *outcome = &result.outcome;
    return outcome->exit_code == 0
               ? 0
               : fp_fail(err, FP_UNAVAILABLE, "a trial command exited with %d: %s",
                         outcome->exit_code,
                         outcome->message ? outcome->message : "no reason given");
}
