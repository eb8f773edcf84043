#include "core/dispatch.h"
#include "core/record.h"
#include "model/model.h"
#include "quota/quota.h"
#include "sandbox/sandbox.h"
#include "tasks/advice.h"
#include "tasks/claims.h"
#include "tasks/plan.h"
#include "tasks/records.h"
#include "tasks/rights.h"
#include "tasks/runner.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tasks/tasks.h"
#include "tools/tools.h"

enum {
    USUAL_TIMEOUT_S = 3600,
    USUAL_STEPS = 100,
    USUAL_REPLANS = 2,
    MOST_STEPS = 1000,
    LONGEST_TITLE = 200,
};

static int check_limits(const fp_call *call, fp_error *err)
{
    int64_t steps = fp_arg_integer(call, "max_steps", USUAL_STEPS);
    const json_t *prompt = json_object_get(call->args, "prompt");
    if (!json_object_get(call->args, "plan") && json_string_length(prompt) == 0)
        return fp_fail(err, FP_MISSING_ARGS, "give a plan, or a prompt and a model");
    if (json_string_length(prompt) > FP_LARGEST_PLAN)
        return fp_fail(err, FP_TOO_LARGE, "a prompt may be %d bytes at most", FP_LARGEST_PLAN);
    if (steps < 1 || steps > MOST_STEPS)
        return fp_fail(err, FP_INVALID_ARGS, "max_steps is from 1 to %d", MOST_STEPS);
    if (MAX(fp_arg_integer(call, "retries", 0), fp_arg_integer(call, "replans", 0)) >
        FP_MOST_RETRIES)
        return fp_fail(err, FP_INVALID_ARGS, "retries and replans may be %d at most",
                       FP_MOST_RETRIES);
    return call->tenant ? fp_quota_check_disk(call->tenant, err) : 0;
}

/* What a model must not be shown, should a step print it. */
static json_t *secrets_in(const json_t *steps)
{
    json_t *secrets = json_array();
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *args = json_object_get(json_array_get(steps, i), "args");
        json_array_append(secrets, json_object_get(args, "env"));
        json_array_append(secrets, json_object_get(args, "stdin"));
    }
    return secrets;
}

static json_t *write_brief(const fp_call *call, const json_t *steps, fp_error *err)
{
    static const char *const kept[] = { "prompt",         "task_timeout_s", "timeout_s",
                                        "idle_timeout_s", "max_steps",      "retries",
                                        "replans",        "on_failure" };
    g_autoptr(json_t) brief = json_pack(
        "{so so si si si}", "giver", fp_giver_describe(call->caller), "secrets", secrets_in(steps),
        "task_timeout_s", USUAL_TIMEOUT_S, "max_steps", USUAL_STEPS, "replans", USUAL_REPLANS);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(brief, kept[i], json_object_get(call->args, kept[i]));
    return fp_advice_configure(call, brief, err) < 0 ? NULL : g_steal_pointer(&brief);
}

static char *choose_title(const fp_call *call, const json_t *steps)
{
    g_autoptr(json_t) first = steps ? fp_step_outline(json_array_get(steps, 0)) : NULL;
    json_t *prompt = json_object_get(call->args, "prompt");
    g_autoptr(json_t) text =
        prompt ? fp_call_redact(call, prompt) : json_incref(json_object_get(first, "summary"));
    g_autofree char *rest = !prompt && json_array_size(steps) > 1
                                ? g_strdup_printf(" (and %zu more)", json_array_size(steps) - 1)
                                : g_strdup("");
    return g_strdup_printf("%.*s%s", LONGEST_TITLE, json_string_value(text), rest);
}

/* As the caller, through the gate. */
static int make_sandbox(fp_call *call, fp_id *sandbox, fp_error *err)
{
    g_autoptr(json_t) args = json_object();
    for (const fp_arg *arg = fp_sandbox_options; arg->name; arg++)
        json_object_set(args, arg->name, json_object_get(call->args, arg->name));
    g_autoptr(json_t) envelope = fp_dispatch(call->caller, "sandbox_create", args);
    json_t *error = json_object_get(envelope, "error");
    if (!error)
        return fp_id_parse(fp_member_text(json_object_get(envelope, "result"), "id"), sandbox);
    json_object_update(call->details, error);
    err->retry_after_s = (int)fp_member_count(error, "retry_after_s");
    return fp_fail(err, fp_code_named(fp_member_text(error, "code")), "%s",
                   fp_member_text(error, "message"));
}

static int choose_sandbox(fp_call *call, fp_id *sandbox, fp_error *err)
{
    if (!fp_arg_string(call, "sandbox"))
        return make_sandbox(call, sandbox, err);
    *sandbox = call->sandbox;
    if (json_object_get(call->args, "env"))
        return fp_fail(err, FP_INVALID_ARGS, "env is for a new sandbox; give it to a step instead");
    return fp_refuse_creation_options(call, err);
}

static int save_new(fp_call *call, fp_task *task, json_t *steps, fp_error *err)
{
    g_autofree char *title = choose_title(call, steps);
    g_autoptr(fp_settings) settings = fp_sandbox_settings(task->sandbox.text, &call->sandbox, err);
    if (!settings)
        return -1;
    task->counted_until = g_get_monotonic_time();
    task->progress = json_pack("{s{}}", "wants_plan");
    fp_task_tell(task, "started", NULL);
    if (steps)
        fp_task_adopt_plan(task, steps);
    if (fp_task_insert(task, settings->owner.tenant, title, err) == 0)
        return 0;
    g_autoptr(json_t) made = json_pack("{ss}", "sandbox", task->sandbox.text);
    if (!fp_arg_string(call, "sandbox"))
        json_decref(fp_dispatch(call->caller, "sandbox_remove", made));
    return -1;
}

static int run(fp_call *call, fp_error *err)
{
    char id[sizeof((fp_task *)NULL)->id];
    json_t *plan = json_object_get(call->args, "plan");
    fp_plan_context context = { call->caller->tenant,
                                fp_arg_integer(call, "max_steps", USUAL_STEPS) };
    g_autoptr(json_t) steps = NULL;
    if (check_limits(call, err) < 0 || (plan && !(steps = fp_plan_read(plan, &context, err))))
        return -1;
    g_strlcpy(id, fp_id_new().text, sizeof id);
    g_autoptr(fp_task) task = fp_task_claim(id, err);
    if (!task || !(task->brief = write_brief(call, steps, err)) ||
        choose_sandbox(call, &task->sandbox, err) < 0 || save_new(call, task, steps, err) < 0 ||
        fp_task_launch(g_steal_pointer(&task), err) < 0)
        return -1;
    fp_record_note(call, "task_id", json_string(id));
    return fp_report_task(call, id, err);
}

const fp_tool fp_tool_task_run = {
    .name = "task_run",
    .help =
        "Start a task: steps that run in one sandbox, outlast a restart, and pause for a person.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "plan", FP_OBJECT,
              "One step, or {\"steps\": [...]}. A step has a `command`, a `tool` with `args`, or a "
              "question to `ask`; and may have an `id` and `depends_on`",
              .secret = true },
            { "sandbox", FP_STRING,
              "The sandbox's name or id. Without it, a new one is made and kept" },
            { "prompt", FP_STRING, "The goal. Without a plan, the model writes one",
              .role = FP_OPERATOR },
            { "task_timeout_s", FP_DURATION,
              "For all its steps, without the waits for a person; 1h" },
            { "max_steps", FP_INTEGER, "The most steps that it may run; 100, up to 1,000" },
            { "retries", FP_INTEGER, "How often a failed step may be tried again" },
            { "replans", FP_INTEGER, "How often the model may revise the plan; 2" },
            { "on_failure", FP_STRING,
              "What follows a failure if no critic decides. By default retry if retries is given, "
              "else replan if there is a model, else stop",
              .choices = fp_task_actions },
            FP_MODEL_ARGS,
            { "critic", FP_STRING, "A model at the same endpoint that assesses failures",
              .role = FP_OPERATOR },
            FP_TASK_WAIT_ARG,
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = run,
    .family = FP_FAMILY_SANDBOXES,
    .result_is_secret = true,
};
