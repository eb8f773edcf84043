#include "tasks/plan.h"

#include "base/text.h"
#include "base/units.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "ledger/redact.h"
#include "tasks/task.h"

enum {
    LONGEST_ID = 64,
    LONGEST_SUMMARY = 1000,
};

const char *const fp_task_actions[] = { "continue", "retry", "replan", "stop", "review", NULL };

/* Declared as a tool, so that a step's members are checked and described as arguments are. */
static const fp_tool step_form = {
    .name = "a step",
    .args =
        (const fp_arg[]){
            { "id", FP_STRING, "Letters, digits, '.', '_' and '-'; by default its number" },
            { "command", FP_STRING, "A script for the sandbox's shell" },
            { "tool", FP_STRING, "Or a tool to call" },
            { "args", FP_OBJECT, "That tool's arguments" },
            { "ask", FP_STRING, "Or a question for the person. Never ask for a password" },
            { "depends_on", FP_STRINGS, "The ids of steps that run first" },
            { "stdin_from", FP_STRING, "The id of a question, whose answer is this step's input" },
            { "timeout_s", FP_DURATION, "For this step" },
            { "retries", FP_INTEGER, "How often it may be tried again" },
            { "on_failure", FP_STRING, "What follows if it fails", .choices = fp_task_actions },
            { "repeatable", FP_BOOLEAN, "Whether it may run again unasked after an interruption" },
            { 0 },
        },
};

json_t *fp_plan_schema(void)
{
    return json_pack("{ss s{s{ss so}} s[s]}", "type", "object", "properties", "steps", "type",
                     "array", "items", fp_args_schema(&step_form, FP_AGENT), "required", "steps");
}

static int check_call(json_t *step, const char *tenant, fp_error *err)
{
    const char *name = fp_member_text(step, "tool");
    fp_autotool tool = fp_registry_find_for(tenant, name);
    if (!tool)
        return fp_fail(err, FP_UNKNOWN_TOOL, "no tool is named '%.64s'; `manifest` lists them",
                       name);
    if (tool->role != FP_AGENT || !fp_tool_arg(tool, "sandbox") ||
        g_str_has_prefix(name, "task_") || g_str_equal(name, "sandbox_remove"))
        return fp_fail(err, FP_DENIED,
                       "a step cannot call %s; use a tool that an agent calls in its sandbox",
                       name);
    if (!json_object_get(step, "args"))
        json_object_set_new(step, "args", json_object());
    g_autoptr(json_t) args = json_copy(json_object_get(step, "args"));
    if (json_object_get(args, "sandbox"))
        return fp_fail(err, FP_INVALID_ARGS, "it runs in the task's sandbox; leave out 'sandbox'");
    json_object_set_new(args, "sandbox", json_string("any"));
    if (json_object_get(step, "stdin_from"))
        json_object_set_new(args, "stdin", json_string(""));
    if (json_object_get(step, "timeout_s") && !fp_tool_arg_meaning(tool, FP_IS_RUN_TIME))
        return fp_fail(err, FP_INVALID_ARGS, "%s takes no timeout; leave out timeout_s", name);
    g_autoptr(json_t) valid = fp_args_validate(tool, FP_AGENT, args, err);
    return valid ? 0 : -1;
}

static int check_step(json_t *step, const char *tenant, fp_error *err)
{
    json_t *command = json_object_get(step, "command");
    bool calls = json_object_get(step, "tool"), asks = json_object_get(step, "ask");
    const char *id = fp_member_text(step, "id");
    if (strlen(id) > LONGEST_ID || !g_regex_match_simple("\\A[\\w.-]+\\z", id, G_REGEX_RAW, 0))
        return fp_fail(err, FP_INVALID_ARGS, "an id is up to %d letters, digits, '.', '_' and '-'",
                       LONGEST_ID);
    if ((command != NULL) + calls + asks != 1 || (json_object_get(step, "args") && !calls))
        return fp_fail(err, FP_INVALID_ARGS, "give one of command, tool with args, and ask");
    if (fp_member_count(step, "retries") > FP_MOST_RETRIES)
        return fp_fail(err, FP_INVALID_ARGS, "retries may be %d at most", FP_MOST_RETRIES);
    if (command)
        json_object_update_new(
            step, json_pack("{ss s{sO}}", "tool", "shell", "args", "command", command));
    json_object_del(step, "command");
    return asks ? 0 : check_call(step, tenant, err);
}

/* Adds it to `steps`, an object by id. */
static int read_step(json_t *given, const fp_plan_context *context, json_t *steps, fp_error *err)
{
    size_t number = json_array_size(context->earlier) + json_object_size(steps) + 1;
    g_autoptr(json_t) step = fp_args_validate(&step_form, FP_AGENT, given, err);
    if (!step)
        return fp_fail_prefix(err, "step %zu", json_object_size(steps) + 1);
    if (!json_object_get(step, "id"))
        json_object_set_new(step, "id", json_sprintf("%zu", number));
    const char *id = fp_member_text(step, "id");
    if (check_step(step, context->tenant, err) < 0)
        return fp_fail_prefix(err, "step '%.64s'", id);
    if (json_object_get(steps, id))
        return fp_fail(err, FP_INVALID_ARGS, "two steps have the id '%s'; rename one", id);
    return json_object_set(steps, id, step);
}

typedef struct {
    json_t *steps, *earlier, *placed; /* by id */
    GPtrArray *path;                  /* the ids that led here */
    json_t *order;
} sorting;

static int fail_cycle(sorting *sort, guint first, fp_error *err)
{
    g_ptr_array_add(sort->path, sort->path->pdata[first]);
    g_autofree char *cycle = g_strjoinv(" -> ", (char **)sort->path->pdata + first);
    return fp_fail(err, FP_INVALID_ARGS,
                   "the plan has a cycle, %.800s; take one of these out of depends_on", cycle);
}

static int place(sorting *sort, const char *id, fp_error *err);

static int place_needs(sorting *sort, const json_t *step, fp_error *err)
{
    const char *id = fp_member_text(step, "id"), *source = fp_member_text(step, "stdin_from");
    const json_t *needs = json_object_get(step, "depends_on");
    for (size_t i = 0; i < json_array_size(needs) + (source != NULL); i++) {
        const char *need =
            i < json_array_size(needs) ? json_string_value(json_array_get(needs, i)) : source;
        const json_t *own = json_object_get(sort->steps, need);
        const json_t *other = own ? own : json_object_get(sort->earlier, need);
        if (!other)
            return fp_fail(err, FP_INVALID_ARGS, "step '%s' needs '%.64s', and no step has that id",
                           id, need);
        if (need == source && json_object_get(other, "tool"))
            return fp_fail(err, FP_INVALID_ARGS, "step '%s': stdin_from takes a step with ask", id);
        if (own && place(sort, need, err) < 0)
            return -1;
    }
    return 0;
}

static int place(sorting *sort, const char *id, fp_error *err)
{
    guint first;
    json_t *step = json_object_get(sort->steps, id);
    if (json_object_get(sort->placed, id))
        return 0;
    if (g_ptr_array_find_with_equal_func(sort->path, id, g_str_equal, &first))
        return fail_cycle(sort, first, err);
    g_ptr_array_add(sort->path, (char *)id);
    if (place_needs(sort, step, err) < 0)
        return -1;
    g_ptr_array_remove_index(sort->path, sort->path->len - 1);
    json_object_set(sort->placed, id, step);
    return json_array_append(sort->order, step);
}

static json_t *put_in_order(json_t *steps, const json_t *records, fp_error *err)
{
    g_autoptr(json_t) earlier = json_object();
    g_autoptr(json_t) placed = json_object();
    g_autoptr(json_t) order = json_array();
    g_autoptr(GPtrArray) path = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (size_t i = 0; i < json_array_size(records); i++)
        json_object_set(earlier, fp_member_text(json_array_get(records, i), "id"),
                        json_array_get(records, i));
    const char *id;
    json_t *step;
    json_object_foreach (steps, id, step)
        if (place(&(sorting){ steps, earlier, placed, path, order }, id, err) < 0)
            return NULL;
    return g_steal_pointer(&order);
}

static int check_whole(json_t *plan, const json_t *list, int64_t most_steps, fp_error *err)
{
    if (json_dumpb(plan, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) > FP_LARGEST_PLAN)
        return fp_fail(err, FP_TOO_LARGE, "a plan may be %s at most",
                       fp_format_size(FP_LARGEST_PLAN).text);
    g_autoptr(json_t) valid = fp_json_valid(plan);
    if (!json_equal(valid, plan))
        return fp_fail(err, FP_INVALID_ARGS, "the plan holds bytes that are not UTF-8");
    if (json_array_size(list) == 0 ||
        (json_object_get(plan, "steps") && json_object_size(plan) > 1))
        return fp_fail(err, FP_INVALID_ARGS,
                       "a plan is one step, or {\"steps\": [...]} with at least one");
    if ((int64_t)json_array_size(list) > most_steps)
        return fp_fail(err, FP_TOO_LARGE,
                       "the plan has %zu steps, and max_steps leaves room for %" G_GINT64_FORMAT,
                       json_array_size(list), most_steps);
    return 0;
}

json_t *fp_plan_read(json_t *plan, const fp_plan_context *context, fp_error *err)
{
    json_t *given = json_object_get(plan, "steps");
    g_autoptr(json_t) list = given ? json_incref(given) : json_pack("[O]", plan);
    g_autoptr(json_t) steps = json_object();
    if (check_whole(plan, list, context->most_steps, err) < 0)
        return NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (read_step(json_array_get(list, i), context, steps, err) < 0)
            return NULL;
    return put_in_order(steps, context->earlier, err);
}

static char *summarize(const json_t *step)
{
    const char *tool = fp_member_text(step, "tool");
    const json_t *args = json_object_get(step, "args");
    if (!tool)
        return g_strdup(fp_member_text(step, "ask"));
    if (g_str_equal(tool, "shell"))
        return g_strdup(fp_member_text(args, "command"));
    if (g_str_equal(tool, "run")) {
        g_auto(GStrv) argv = fp_json_strv(json_object_get(args, "argv"));
        return fp_shell_line(argv);
    }
    return g_strjoin(" ", tool, fp_registry_find(tool) ? fp_member_text(args, "path") : NULL, NULL);
}

json_t *fp_step_outline(const json_t *step)
{
    g_autofree char *whole = summarize(step);
    g_autoptr(json_t) text = fp_json_bytes(whole);
    g_autoptr(fp_redactor) redactor = fp_redactor_new();
    json_decref(fp_redact_whole(redactor, json_object_get(json_object_get(step, "args"), "env")));
    g_autoptr(json_t) safe = fp_redact(redactor, text);
    const char *line = json_string_value(safe);
    size_t size = fp_whole_characters(line, strnlen(line, LONGEST_SUMMARY));
    g_autofree char *summary = g_strdup_printf("%.*s%s", (int)size, line, line[size] ? "..." : "");
    return json_pack("{sO sO* so sO*}", "id", json_object_get(step, "id"), "tool",
                     json_object_get(step, "tool"), "summary", fp_json_bytes(summary), "depends_on",
                     json_object_get(step, "depends_on"));
}
