/* The tool that builds an image. Each RUN is a call of `run`, so policy and the ledger see it. */
#include "base/clock.h"
#include "base/files.h"
#include "base/later.h"
#include "base/state.h"
#include "core/dispatch.h"
#include "dockerfile/build.h"
#include "rollout/backstage.h"
#include "sandbox/sandbox.h"
#include "tools/supplies/images.h"
#include "tools/tools.h"

enum {
    LOG_BYTES = 16 << 10,
    LEFTOVER_S = 86400, /* after which a crashed build's sandbox goes */
};

typedef struct {
    fp_call *call;
    fp_caller caller; /* of the commands */
    fp_image_watcher outer;
    GString *log;
    gint64 deadline;
} session;

static void tell(void *context, const char *line, bool is_passing)
{
    session *job = context;
    job->outer.tell(job->outer.context, line, is_passing);
    if (!is_passing)
        g_string_append_printf(job->log, "%s\n", line);
    if (job->log->len > 2 * LOG_BYTES)
        g_string_erase(job->log, 0, (gssize)(job->log->len - LOG_BYTES));
}

static bool is_cancelled(void *context)
{
    const fp_image_watcher *outer = &((session *)context)->outer;
    return outer->is_cancelled(outer->context);
}

static void tell_output(session *job, const json_t *output)
{
    g_autofree char *text = g_strdup(json_string_value(output));
    g_auto(GStrv) lines = g_strsplit_set(text ? text : "", "\r\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *indented = g_strconcat("  ", *line, NULL);
        if (**line)
            tell(job, indented, false);
    }
}

static json_t *arguments_for(const session *job, const fp_build_command *command, const char *name)
{
    static const char *const passed_on[] = { "allow_net", "memory", "disk" };
    json_t *variables = json_object();
    for (char **argument = command->arguments; *argument; argument++) {
        g_auto(GStrv) parts = g_strsplit(*argument, "=", 2);
        json_object_set_new(variables, parts[0], fp_json_bytes(parts[1]));
    }
    json_t *args = json_pack("{ss ss ss si so so}", "provider", "native", "image",
                             command->image->digest, "name", name, "ttl_s", LEFTOVER_S, "argv",
                             fp_json_strings(command->argv), "env", variables);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        json_object_set(args, passed_on[i], json_object_get(job->call->args, passed_on[i]));
    gint64 left_us = MAX(job->deadline - g_get_monotonic_time(), 1000);
    if (job->deadline != G_MAXINT64)
        json_object_set_new(args, "timeout_s", json_real((double)left_us / G_USEC_PER_SEC));
    return args;
}

static int judge(const json_t *envelope, fp_error *err)
{
    const json_t *error = json_object_get(envelope, "error");
    const json_t *result = json_object_get(envelope, "result");
    const char *message = json_string_value(json_object_get(error ? error : result, "message"));
    json_int_t exit_code = json_integer_value(json_object_get(result, "exit_code"));
    if (error)
        return fp_fail(err, fp_code_named(json_string_value(json_object_get(error, "code"))), "%s",
                       message);
    if (exit_code == 0)
        return 0;
    g_autofree char *words = fp_last_words(result);
    return fp_fail(err, FP_INVALID_ARGS, "RUN exited with %lld: %s", exit_code, words);
}

/* The sandbox is about to be removed, so its one layer can be taken from it. */
static int take_layer(const char *name, int folder, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(name, err);
    if (!held)
        return -1;
    if (held->layers->len != 1)
        return fp_fail(err, FP_CONFLICT, "something else used the build's sandbox; try again");
    g_autofree char *path =
        g_build_filename(g_array_index(held->layers, fp_id, 0).text, FP_IMAGE_LAYER_ROOT, NULL);
    if (fchmodat(fp_state.layers_fd, path, 0755, 0) < 0 ||
        renameat(fp_state.layers_fd, path, folder, FP_IMAGE_LAYER_ROOT) < 0)
        return fp_fail_errno(err, "keep what RUN wrote");
    return 0;
}

static int run_command(void *context, const fp_build_command *command, fp_error *err)
{
    session *job = context;
    g_autofree char *name = g_strdup_printf("build-%.12s", fp_id_new().text);
    g_autoptr(json_t) args = arguments_for(job, command, name);
    g_autoptr(json_t) envelope = fp_dispatch(&job->caller, "run", args);
    fp_later_run(); /* It is unmounted there. */
    const json_t *result = json_object_get(envelope, "result");
    tell_output(job, json_object_get(result, "stdout"));
    tell_output(job, json_object_get(result, "stderr"));
    int status = judge(envelope, err) < 0 ? -1 : take_layer(name, command->folder, err);
    g_autoptr(json_t) removal = json_pack("{ss}", "sandbox", name);
    if (result)
        json_decref(fp_dispatch(&job->caller, "sandbox_remove", removal));
    fp_later_run();
    return status;
}

static GStrv read_arguments(const fp_call *call)
{
    const char *name;
    json_t *value;
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    json_object_foreach (json_object_get(call->args, "build_args"), name, value) {
        g_autofree char *assignment = g_strconcat(name, "=", json_string_value(value), NULL);
        g_strv_builder_add(all, assignment);
    }
    return g_strv_builder_end(all);
}

static fp_image *build_with(fp_call *call, fp_build_request request, fp_error *err)
{
    g_autoptr(GString) log = g_string_new(NULL);
    /* What is built must not depend on who builds it. */
    g_auto(GStrv) environment =
        g_environ_unsetenv(g_environ_unsetenv(g_strdupv(call->caller->environment), "TERM"), "TZ");
    fp_image_puller puller = fp_image_puller_for(call);
    session job = { call, *call->caller, puller.watcher, log,
                    fp_deadline(g_get_monotonic_time(), fp_arg_number(call, "timeout_s", 0)) };
    job.caller.environment = environment;
    job.caller.umask = 022;
    job.caller.attachment = NULL;
    puller.watcher = (fp_image_watcher){ tell, is_cancelled, &job };
    request.puller = &puller;
    request.run_context = &job;
    bool was_cached = false;
    fp_image *image = fp_build(&request, &was_cached, err);
    json_object_set_new(image ? call->result : call->details, "log", fp_json_bytes(log->str));
    json_object_set_new(call->result, "cached", json_boolean(was_cached));
    return image;
}

static int build(fp_call *call, fp_error *err)
{
    const char *named = fp_arg_string(call, "dockerfile");
    g_autofree char *context =
        fp_caller_real_path(call->caller, fp_arg_string(call, "context"), err);
    if (!context || fp_image_naming_check(call, err) < 0)
        return -1;
    g_autofree char *dockerfile = named ? fp_caller_path(call->caller, named, err)
                                        : g_build_filename(context, "Dockerfile", NULL);
    g_auto(GStrv) arguments = read_arguments(call);
    fp_build_request request = { context, dockerfile, arguments, fp_arg_boolean(call, "no_cache"),
                                 .run = run_command };
    g_autoptr(fp_image) image = dockerfile ? build_with(call, request, err) : NULL;
    return image ? fp_image_conclude(call, image, err) : -1;
}

const fp_tool fp_tool_image_build = {
    .name = "image_build",
    .help = "Build an image from a single-stage Dockerfile, in native sandboxes. A step that was "
            "built before from the same content is reused. Pass the result's `digest` as a "
            "sandbox's `image`; it also has `workdir`, `user`, `cached` and the end of the `log`.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "context", FP_STRING, "The folder of the host that COPY reads from",
              .required = true },
            { "dockerfile", FP_STRING, "A file of the host; by default the context's Dockerfile" },
            FP_IMAGE_NAME_ARG,
            { "build_args", FP_STRING_MAP, "Values for its ARG instructions", .secret = true },
            { "allow_net", FP_STRINGS,
              "Where its RUN instructions may connect; nowhere by default" },
            { "timeout_s", FP_DURATION,
              "Wall time for all of its RUN instructions. For a tool call, by default 120 s each" },
            { "memory", FP_SIZE, "Memory for each RUN" },
            { "disk", FP_SIZE, "Disk space for each RUN" },
            { "no_cache", FP_BOOLEAN, "Take every step anew" },
            FP_IMAGE_SHARE_ARG,
            { 0 },
        },
    .run = build,
};
