#include "rollout/conversation.h"

#include "base/later.h"
#include "base/text.h"
#include "drive/feed.h"
#include "rollout/output/record.h"
#include "rollout/room.h"
#include "rollout/workdir.h"

enum {
    MOST_CHANGES = 100,
    MOST_CALLS = 128, /* of one step */
    SOLUTION_TIMEOUT_S = 600,
};

static json_t *describe_call(json_t *envelope, const json_t *call)
{
    static const char *const from_ledger[] = { "ok", "request_id", "input_sha256",
                                               "output_sha256" };
    const json_t *result =
        json_object_get(envelope, json_object_get(envelope, "result") ? "result" : "error");
    const json_t *changed = json_object_get(result, "changed");
    json_t *listed = json_array();
    for (size_t i = 0; i < MIN(json_array_size(changed), MOST_CHANGES); i++)
        json_array_append_new(listed, fp_json_valid(json_array_get(changed, i)));
    json_t *described =
        json_pack("{sO? sO? so sI}", "id", json_object_get(call, "id"), "tool",
                  json_object_get(envelope, "tool"), "changed", listed, "changed_count",
                  (json_int_t)fp_number(result, "changed_count", 0));
    for (size_t i = 0; i < G_N_ELEMENTS(from_ledger); i++)
        json_object_set(described, from_ledger[i], json_object_get(envelope, from_ledger[i]));
    return described;
}

static void add_workdir_changes(const fp_actor *actor, json_t *result)
{
    const fp_settings *settings = actor->scope->given;
    fp_id sandbox;
    json_t *changes =
        settings->image.workdir && json_object_get(result, "step") &&
                fp_id_parse(actor->scope->sandbox, &sandbox)
            ? fp_workdir_changes(&sandbox, settings, (int64_t)fp_number(result, "step", 0))
            : NULL;
    if (changes)
        json_object_update_new(result,
                               json_pack("{sI so}", "changed_count",
                                         (json_int_t)json_array_size(changes), "changed", changes));
}

static double time_left_s(const fp_conversation *talk)
{
    return fp_number(talk->task, "agent_timeout_s", G_MAXINT) - talk->tool_time_s;
}

/* Waiting for a processor is not on the agent's clock. */
static json_t *execute(fp_conversation *talk, const json_t *call, size_t index, fp_error *err)
{
    g_auto(fp_room) room = { 0 };
    const char *excuse = index >= MOST_CALLS      ? "not run: too many calls in one message"
                         : time_left_s(talk) <= 0 ? "not run: the time for this task is used up"
                                                  : NULL;
    if (excuse)
        return json_pack("{sb sO? s{ss ss}}", "ok", false, "tool",
                         json_object_get(json_object_get(call, "function"), "name"), "error",
                         "code", fp_code_name(FP_DENIED), "message", excuse);
    if (fp_room_take(&room, fp_share_of_command(talk->task), &talk->actor->caller, err) < 0)
        return NULL;
    talk->actor->timeout_s = json_object_get(talk->task, "agent_timeout_s") ? time_left_s(talk) : 0;
    g_autoptr(json_t) envelope = fp_actor_answer(talk->actor, call);
    add_workdir_changes(talk->actor, json_object_get(envelope, "result"));
    talk->tool_time_s += fp_number(envelope, "elapsed_ms", 0) / 1000;
    return fp_actor_was_let_down(talk->actor, envelope, err) ? NULL : g_steal_pointer(&envelope);
}

static int take_step(fp_conversation *talk, json_t *message, json_t *metrics, fp_error *err)
{
    const json_t *calls = json_object_get(message, "tool_calls");
    json_t *made = json_array();
    json_t *step = json_pack("{sI so so}", "step", (json_int_t)json_array_size(talk->steps) + 1,
                             "time", fp_json_time(g_get_real_time()), "calls", made);
    json_object_update(step, metrics);
    json_array_append_new(talk->steps, step);
    json_array_append(talk->messages, message);
    talk->stage = "sandbox";
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        g_autoptr(json_t) envelope = execute(talk, call, i, err);
        if (!envelope)
            return -1;
        json_array_append_new(made, describe_call(envelope, call));
        json_array_append_new(talk->messages, json_pack("{ss sO? so}", "role", "tool",
                                                        "tool_call_id", json_object_get(call, "id"),
                                                        "content", fp_observation(envelope)));
    }
    fp_later_run();
    return 0;
}

static json_t *differ(size_t call, const char *what, json_t *recorded, json_t *now)
{
    return json_equal(recorded, now) ? NULL
                                     : json_pack("{sI ss sO? sO?}", "call", (json_int_t)call + 1,
                                                 "what", what, "recorded", recorded, "now", now);
}

static json_t *compare_step(const fp_conversation *talk, size_t index)
{
    const json_t *script = talk->plan->script, *old = json_object_get(script, "messages");
    const json_t *old_calls =
        json_object_get(json_array_get(json_object_get(script, "steps"), index), "calls");
    const json_t *calls = json_object_get(json_array_get(talk->steps, index), "calls");
    size_t old_at = fp_step_position(old, index) + 1;
    size_t at = json_array_size(talk->messages) - json_array_size(calls);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *difference =
            differ(i, "result", json_object_get(json_array_get(old, old_at + i), "content"),
                   json_object_get(json_array_get(talk->messages, at + i), "content"));
        if (!difference)
            difference =
                differ(i, "changes", json_object_get(json_array_get(old_calls, i), "changed"),
                       json_object_get(json_array_get(calls, i), "changed"));
        if (difference) {
            json_object_set_new(difference, "step", json_integer((json_int_t)index + 1));
            json_object_set(difference, "tool", json_object_get(json_array_get(calls, i), "tool"));
            return difference;
        }
    }
    return NULL;
}

/* The results are this time's, so the conversation stays true to the sandbox. */
static int follow_script(fp_conversation *talk, fp_error *err)
{
    const fp_attempt_plan *plan = talk->plan;
    const json_t *old = json_object_get(plan->script, "messages");
    g_autoptr(json_t) metrics = json_pack("{sb}", "replayed", true);
    for (size_t i = 0; i < plan->script_steps && (plan->agent || !talk->difference); i++) {
        if (take_step(talk, json_array_get(old, fp_step_position(old, i)), metrics, err) < 0)
            return -1;
        if (!talk->difference)
            talk->difference = compare_step(talk, i);
    }
    return 0;
}

/* With one seed, all of a task's attempts would be the same. */
static json_t *sampling_overrides(const fp_conversation *talk)
{
    const fp_attempt_plan *plan = talk->plan;
    const json_t *sampling = plan->model->sampling, *seed = json_object_get(sampling, "seed");
    json_t *overrides = json_object();
    int64_t left = plan->token_budget - talk->completion_tokens;
    if (json_is_integer(seed) && json_integer_value(seed) < G_MAXINT64 - talk->number)
        json_object_set_new(overrides, "seed",
                            json_integer(json_integer_value(seed) + talk->number - 1));
    for (const char *const *name = (const char *[]){ "max_tokens", "max_completion_tokens", NULL };
         *name; name++)
        if (plan->token_budget > 0 && fp_number(sampling, *name, 0) > (double)left)
            json_object_set_new(overrides, *name, json_integer(left));
    return overrides;
}

static int ask_model(fp_conversation *talk, fp_model_reply *reply, fp_error *err)
{
    g_autoptr(json_t) overrides = sampling_overrides(talk);
    fp_model_question question = { talk->messages, talk->actor->tools,   overrides,
                                   talk->client,   &talk->actor->caller, talk->reasoning_name };
    talk->stage = "model";
    if (fp_model_ask(talk->plan->model, &question, reply, err) < 0)
        return -1;
    if (reply->reasoning_name)
        talk->reasoning_name = reply->reasoning_name;
    talk->prompt_tokens += (int64_t)fp_number(reply->metrics, "prompt_tokens", 0);
    talk->completion_tokens += (int64_t)fp_number(reply->metrics, "completion_tokens", 0);
    if (talk->plan->token_budget > 0 && !json_object_get(reply->metrics, "completion_tokens"))
        return fp_fail(err, FP_DENIED,
                       "the model's endpoint counts no tokens; leave out --token-budget");
    return 0;
}

/* It runs the solution, and then answers with what that printed. */
static json_t *oracle_says(const fp_conversation *talk)
{
    const json_t *task = talk->task;
    const json_t *last = json_array_get(talk->messages, json_array_size(talk->messages) - 1);
    if (!fp_text(task, "solution") || json_array_size(talk->steps) > 0) {
        g_autoptr(json_t) result = fp_text(task, "solution") && fp_text(last, "content")
                                       ? json_loads(fp_text(last, "content"), JSON_ALLOW_NUL, NULL)
                                       : NULL;
        const char *answer =
            fp_text(task, "solution") ? fp_text(result, "stdout") : fp_text(task, "expected");
        return json_pack("{ss ss}", "role", "assistant", "content", answer ? answer : "");
    }
    double usual_s = talk->actor->scope->given->limits.timeout_s;
    g_auto(GStrv) argv = fp_script_argv(fp_text(task, "solution"));
    g_autoptr(json_t) args =
        json_pack("{so sf}", "argv", fp_json_strings(argv), "timeout_s",
                  usual_s > 0 ? usual_s : fp_number(task, "agent_timeout_s", SOLUTION_TIMEOUT_S));
    g_autofree char *text = fp_json_text(args, JSON_COMPACT);
    return json_pack("{ss sn s[{ss ss s{ss ss}}]}", "role", "assistant", "content", "tool_calls",
                     "id", "call_1", "type", "function", "function", "name", "run", "arguments",
                     text);
}

static int hear_agent(fp_conversation *talk, fp_model_reply *reply, fp_error *err)
{
    const char *agent = talk->plan->agent;
    if (g_str_equal(agent, FP_AGENT_MODEL))
        return ask_model(talk, reply, err);
    reply->message = g_str_equal(agent, FP_AGENT_ORACLE)
                         ? oracle_says(talk)
                         : json_pack("{ss ss}", "role", "assistant", "content", "");
    return 0;
}

static const char *reason_to_stop(const fp_conversation *talk)
{
    const fp_attempt_plan *plan = talk->plan;
    const json_t *last = json_array_get(talk->steps, json_array_size(talk->steps) - 1);
    const char *finish = fp_text(last, "finish_reason");
    if (last && json_array_size(json_object_get(last, "calls")) == 0)
        return g_strcmp0(finish, "length") == 0           ? "length"
               : g_strcmp0(finish, "content_filter") == 0 ? "content_filter"
                                                          : "answered";
    if (time_left_s(talk) <= 0)
        return "timeout";
    if (!plan->agent || (int64_t)json_array_size(talk->steps) >= plan->max_turns)
        return "max_turns";
    return plan->token_budget > 0 && talk->completion_tokens >= plan->token_budget ? "token_budget"
                                                                                   : NULL;
}

int fp_conversation_hold(fp_conversation *talk, fp_error *err)
{
    if (follow_script(talk, err) < 0)
        return -1;
    while (!(talk->stop_reason = reason_to_stop(talk))) {
        g_auto(fp_model_reply) reply = { 0 };
        if (fp_caller_is_gone(&talk->actor->caller))
            return fp_fail(err, FP_INTERRUPTED, "the caller went away");
        if (hear_agent(talk, &reply, err) < 0) {
            /* A prompt that never fitted is not the agent's doing. */
            talk->stop_reason = "context_length";
            return err->code == FP_TOO_LARGE && json_array_size(talk->steps) > 0 ? 0 : -1;
        }
        if (take_step(talk, reply.message, reply.metrics, err) < 0)
            return -1;
    }
    return 0;
}

const char *fp_conversation_answer(const fp_conversation *talk)
{
    const json_t *last = json_array_get(talk->messages, json_array_size(talk->messages) - 1);
    return g_strcmp0(fp_text(last, "role"), "assistant") == 0 ? fp_text(last, "content") : NULL;
}
