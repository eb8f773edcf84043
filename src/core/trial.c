#include "core/trial.h"

#include "core/dispatch.h"
#include "history/tree.h"
#include "live/branch.h"
#include "live/lifecycle.h"
#include "live/mounted.h"

/* Gives the state that it starts from, as effects.c knows states. */
static int make_fork(const fp_target *target, fp_id *id, json_t *effect, fp_error *err)
{
    g_autofree char *stored = fp_settings_encode(target->settings);
    g_autoptr(fp_settings) settings = fp_settings_decode(stored);
    settings->offline = settings->on_trial = true;
    g_autofree char *name = g_strconcat("review-", fp_id_new().text, NULL);
    fp_sandbox_spec spec = { name, settings };
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(target->sandbox.text, err);
    g_autoptr(fp_sandbox) fork = held ? fp_sandbox_fork(held, NULL, &spec, err) : NULL;
    if (!fork)
        return -1;
    *id = fork->id;
    return json_object_update_new(effect, json_pack("{ss ss ss}", "fork", id->text, "sandbox",
                                                    held->id.text, "state",
                                                    fp_tree_head(fork->layers).text));
}

/* The caller sees none of it: its streams stay out, and it gets the result only if approved. */
static json_t *run_unseen(const fp_call *call, const fp_tool *tool, json_t *args, fp_error *err)
{
    g_autoptr(json_t) result = json_object();
    g_autoptr(json_t) details = json_object();
    fp_caller caller = *call->caller;
    caller.attachment = NULL;
    caller.stream = caller.input = NULL;
    fp_call inner = *call;
    inner.tool = tool;
    inner.caller = &caller;
    inner.args = args;
    inner.result = result;
    inner.details = details;
    return tool->run(&inner, err) < 0 ? NULL : g_steal_pointer(&result);
}

static int end_processes(const fp_id *fork, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fork->text, err);
    return held ? fp_mounted_close(held, "its command under review has ended", err) : -1;
}

/* What it left running may have written until it was ended, which is a second step. */
static int show_changes(const fp_call *call, const fp_id *fork, json_t *shown, fp_error *err)
{
    g_autoptr(GString) patch = g_string_new(NULL);
    json_object_set_new(shown, "changed", json_array());
    int64_t steps = fp_history_length(fork, err);
    for (json_int_t step = 1; step <= steps; step++) {
        g_autoptr(json_t) args =
            json_pack("{ss sI sb}", "sandbox", fork->text, "step", step, "no_binary", true);
        g_autoptr(json_t) part = run_unseen(call, fp_registry_find("sandbox_show"), args, err);
        if (!part)
            return -1;
        const json_t *text = json_object_get(part, "patch");
        g_string_append_len(patch, json_string_value(text), (gssize)json_string_length(text));
        json_array_extend(json_object_get(shown, "changed"), json_object_get(part, "changed"));
        json_array_extend(json_object_get(shown, "notes"), json_object_get(part, "notes"));
        if (json_is_true(json_object_get(part, "truncated")) ||
            json_object_get(part, "next_offset"))
            json_object_set_new(shown, "truncated", json_true());
    }
    json_object_set_new(shown, "patch", json_stringn_nocheck(patch->str, patch->len));
    return steps < 0 ? -1 : 0;
}

static int try_out(fp_call *call, const fp_id *fork, fp_question *question, fp_error *err)
{
    g_autoptr(json_t) args = json_copy(call->args);
    json_object_set_new(args, "sandbox", json_string(fork->text));
    g_autoptr(json_t) outcome = run_unseen(call, call->tool, args, err);
    g_autoptr(json_t) latest = json_object();
    if (!outcome || fp_history_describe(fork, latest, err) < 0 || end_processes(fork, err) < 0 ||
        show_changes(call, fork, question->shown, err) < 0)
        return -1;
    static const char *const telling[] = { "exit_code", "stdout", "stderr" };
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++)
        json_object_set(question->shown, telling[i], json_object_get(outcome, telling[i]));
    return json_object_update_new(
        question->effect, json_pack("{ss sO sO}", "tool", call->tool->name, "command",
                                    json_object_get(latest, "command"), "outcome", outcome));
}

int fp_trial_run(fp_call *call, const fp_target *target, fp_question *question, fp_id *fork,
                 fp_error *err)
{
    if (make_fork(target, fork, question->effect, err) < 0)
        return -1;
    if (try_out(call, fork, question, err) == 0)
        return 0;
    fp_trial_discard(fork->text);
    return -1;
}

json_t *fp_trial_adopt(const json_t *effect, fp_error *err)
{
    const char *tool, *command, *fork_id, *sandbox;
    json_t *outcome;
    if (json_unpack((json_t *)effect, "{ss ss ss ss so}", "tool", &tool, "command", &command,
                    "fork", &fork_id, "sandbox", &sandbox, "outcome", &outcome) < 0) {
        fp_error_set(err, FP_CORRUPT, "the request is damaged; deny it");
        return NULL;
    }
    g_autoptr(fp_sandbox) fork = fp_sandbox_find(fork_id, err);
    g_autoptr(fp_sandbox) held = fork ? fp_sandbox_hold(sandbox, err) : NULL;
    if (!held)
        return NULL;
    int64_t number;
    fp_step step = { tool, command,
                     (int)json_integer_value(json_object_get(outcome, "exit_code")) };
    if (fp_sandbox_adopt(held, fork, &step, &number, err) < 0)
        return NULL;
    json_t *result = json_copy(outcome);
    json_object_set_new(result, "step", json_integer(number));
    return result;
}

void fp_trial_discard(const char *fork)
{
    fp_error ignored;
    fp_sandbox_remove(fork, &(fp_id){ 0 }, &ignored);
}
