#include "core/trial.h"

#include "core/confine.h"
#include "core/dispatch.h"
#include "history/tree.h"
#include "live/branch.h"
#include "live/lifecycle.h"
#include "live/mounted.h"
#include "sandbox/records.h"

static fp_settings *settings_for(const fp_settings *original, bool on_trial)
{
    g_autofree char *stored = fp_settings_encode(original);
    fp_settings *settings = fp_settings_decode(stored);
    settings->offline = settings->on_trial = on_trial;
    return settings;
}

static int aim_at_fork(const fp_target *target, const char *name, json_t *args, json_t *effect,
                       fp_error *err)
{
    g_autoptr(fp_settings) settings = settings_for(target->settings, true);
    fp_sandbox_spec spec = { name, settings };
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(target->sandbox.text, err);
    g_autoptr(fp_sandbox) fork = held ? fp_sandbox_fork(held, NULL, &spec, err) : NULL;
    if (!fork)
        return -1;
    json_object_set_new(args, "sandbox", json_string(fork->id.text));
    return json_object_update_new(effect, json_pack("{ss ss}", "sandbox", held->id.text, "state",
                                                    fp_tree_head(fork->layers).text));
}

/* A call that makes its own sandbox needs no fork. What was to become of that is put off. */
static void aim_at_new(const fp_call *call, const char *name, json_t *args, json_t *effect)
{
    static const char *const keeping[] = { "name", "keep", "rm" };
    for (size_t i = 0; i < G_N_ELEMENTS(keeping); i++) {
        json_object_set(effect, keeping[i], json_object_get(args, keeping[i]));
        json_object_del(args, keeping[i]);
    }
    json_object_set_new(effect, "ttl_s", json_real(fp_confined_ttl(call)));
    json_object_set_new(args, "name", json_string(name));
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
    inner.on_trial = true;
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

static int try_out(fp_call *call, const char *name, json_t *args, fp_question *question,
                   fp_id *fork, fp_error *err)
{
    g_autoptr(json_t) outcome = run_unseen(call, call->tool, args, err);
    g_autoptr(fp_settings) settings = outcome ? fp_sandbox_settings(name, fork, err) : NULL;
    g_autoptr(json_t) latest = json_object();
    if (!settings || fp_history_describe(fork, latest, err) < 0 || end_processes(fork, err) < 0 ||
        show_changes(call, fork, question->shown, err) < 0)
        return -1;
    static const char *const telling[] = { "exit_code", "stdout", "stderr" };
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++)
        json_object_set(question->shown, telling[i], json_object_get(outcome, telling[i]));
    json_object_del(outcome, "sandbox");
    return json_object_update_new(question->effect, json_pack("{ss ss sO sO}", "fork", fork->text,
                                                              "tool", call->tool->name, "command",
                                                              json_object_get(latest, "command"),
                                                              "outcome", outcome));
}

int fp_trial_run(fp_call *call, const fp_target *target, fp_question *question, fp_id *fork,
                 fp_error *err)
{
    g_autofree char *name = g_strconcat("review-", fp_id_new().text, NULL);
    g_autoptr(json_t) args = json_copy(call->args);
    if (!target->settings)
        aim_at_new(call, name, args, question->effect);
    else if (aim_at_fork(target, name, args, question->effect, err) < 0)
        return -1;
    g_autofree char *key = fp_sandbox_key(
        target->settings ? target->settings->owner.tenant : call->caller->tenant, name);
    if (try_out(call, key, args, question, fork, err) == 0)
        return 0;
    fp_trial_discard(key);
    return -1;
}

static const char *text_of(const json_t *effect, const char *key)
{
    return json_string_value(json_object_get(effect, key));
}

static int adopt_fork(const json_t *effect, const fp_sandbox *fork, json_t *result, fp_error *err)
{
    int64_t number;
    fp_step step = { text_of(effect, "tool"), text_of(effect, "command"),
                     (int)json_integer_value(json_object_get(result, "exit_code")) };
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(text_of(effect, "sandbox"), err);
    if (!held || fp_sandbox_adopt(held, fork, &step, &number, err) < 0)
        return -1;
    return json_object_set_new(result, "step", json_integer(number));
}

static int keep_if_wanted(const json_t *effect, const fp_sandbox *tried, json_t *result,
                          fp_error *err)
{
    bool is_worth_keeping = json_is_true(json_object_get(effect, "keep")) &&
                            json_integer_value(json_object_get(result, "changed_count")) > 0;
    if (json_is_true(json_object_get(effect, "rm")) ||
        !(text_of(effect, "name") || is_worth_keeping))
        return 0;
    g_autoptr(fp_settings) settings = settings_for(tried->settings, false);
    fp_sandbox_spec spec = { text_of(effect, "name"), settings,
                             .ttl_s = json_number_value(json_object_get(effect, "ttl_s")) };
    spec.replaces_one = true;
    g_autoptr(fp_sandbox) reserved = fp_sandbox_new(&spec, err);
    if (!reserved || fp_records_release(&tried->id, reserved, err) < 0)
        return -1;
    return json_object_set_new(result, "sandbox", json_string(reserved->name));
}

json_t *fp_trial_adopt(const json_t *effect, fp_error *err)
{
    g_autoptr(json_t) result = json_copy(json_object_get(effect, "outcome"));
    g_autoptr(fp_sandbox) tried = fp_sandbox_find(text_of(effect, "fork"), err);
    int status = !tried                       ? -1
                 : text_of(effect, "sandbox") ? adopt_fork(effect, tried, result, err)
                                              : keep_if_wanted(effect, tried, result, err);
    return status < 0 ? NULL : g_steal_pointer(&result);
}

void fp_trial_discard(const char *fork)
{
    fp_id id;
    fp_error ignored;
    g_autoptr(fp_settings) settings = fp_sandbox_settings(fork, &id, &ignored);
    if (settings && settings->on_trial)
        fp_sandbox_remove(id.text, &id, &ignored);
}
