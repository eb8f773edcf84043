/* Readers refuse members that the format does not name, so forkpen's own go under `extra`. */
#include "rollout/output/atif.h"

#include "rollout/tasks/task.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void copy(json_t *to, const json_t *from, const char *const *names)
{
    for (; *names; names++)
        if (!json_is_null(json_object_get(from, *names)))
            json_object_set(to, *names, json_object_get(from, *names));
}

static json_t *pick(const json_t *from, const char *const *names)
{
    json_t *picked = json_object();
    copy(picked, from, names);
    return picked;
}

/* Arguments must be an object, so a malformed call's are kept beside it. */
static json_t *convert_call(const json_t *call, json_t *malformed)
{
    const json_t *function = json_object_get(call, "function");
    const char *text = fp_text(function, "arguments");
    g_autoptr(json_t) arguments = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    if (!json_is_object(arguments))
        json_object_set(malformed, fp_text(call, "id"), json_object_get(function, "arguments"));
    return json_pack("{sO? sO? so}", "tool_call_id", json_object_get(call, "id"), "function_name",
                     json_object_get(function, "name"), "arguments",
                     json_is_object(arguments) ? json_incref(arguments) : json_object());
}

static void describe_agent_step(json_t *step, const json_t *message, const json_t *own)
{
    const json_t *calls = json_object_get(message, "tool_calls");
    json_t *extra = pick(own, NAMES("step", "finish_reason", "replayed", "calls"));
    g_autoptr(json_t) metrics =
        pick(own, NAMES("prompt_tokens", "completion_tokens", "cached_tokens", "prompt_token_ids",
                        "completion_token_ids", "logprobs"));
    g_autoptr(json_t) converted = json_array();
    g_autoptr(json_t) malformed = json_object();
    for (size_t i = 0; i < json_array_size(calls); i++)
        json_array_append_new(converted, convert_call(json_array_get(calls, i), malformed));
    json_object_set(step, "timestamp", json_object_get(own, "time"));
    copy(step, message, NAMES("reasoning_content"));
    if (json_array_size(calls) > 0)
        json_object_update_new(
            step, json_pack("{sO s{s[]}}", "tool_calls", converted, "observation", "results"));
    if (json_object_size(metrics) > 0)
        json_object_set(step, "metrics", metrics);
    if (json_object_size(malformed) > 0)
        json_object_set(extra, "malformed_arguments", malformed);
    json_object_set_new(step, "extra", extra);
}

static json_t *convert_steps(const json_t *record)
{
    const json_t *messages = json_object_get(record, "messages");
    json_t *steps = json_array(), *step = NULL;
    for (size_t i = 0, own = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        json_t *content = json_object_get(message, "content");
        const char *role = fp_text(message, "role");
        bool is_agents = g_strcmp0(role, "assistant") == 0;
        if (g_strcmp0(role, "tool") == 0) {
            json_array_append_new(json_object_get(json_object_get(step, "observation"), "results"),
                                  json_pack("{sO? sO?}", "source_call_id",
                                            json_object_get(message, "tool_call_id"), "content",
                                            content));
            continue;
        }
        step = json_pack("{sI ss? so}", "step_id", (json_int_t)json_array_size(steps) + 1, "source",
                         is_agents ? "agent" : role, "message",
                         json_is_string(content) ? json_incref(content) : json_string(""));
        json_array_append_new(steps, step);
        if (is_agents)
            describe_agent_step(step, message,
                                json_array_get(json_object_get(record, "steps"), own++));
    }
    return steps;
}

json_t *fp_atif(json_t *record)
{
    const json_t *usage = json_object_get(record, "usage");
    g_autoptr(json_t) steps = convert_steps(record);
    if (json_array_size(steps) == 0)
        return NULL;
    json_t *extra = pick(record, NAMES("task", "task_sha256", "attempt", "agent", "rewards",
                                       "stop_reason", "error", "verifier", "from", "metadata"));
    json_object_set(extra, "reward", json_object_get(record, "reward"));
    return json_pack("{ss sO s{ss ss ss* sO*} sO s{sO* sO* sI} so}", "schema_version", "ATIF-v1.5",
                     "session_id", json_object_get(record, "id"), "agent", "name", "forkpen",
                     "version", FP_VERSION, "model_name", fp_text(record, "model"),
                     "tool_definitions", json_object_get(record, "tools"), "steps", steps,
                     "final_metrics", "total_prompt_tokens",
                     json_object_get(usage, "prompt_tokens"), "total_completion_tokens",
                     json_object_get(usage, "completion_tokens"), "total_steps",
                     (json_int_t)json_array_size(steps), "extra", extra);
}
