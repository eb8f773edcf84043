/* The conversation so far, in the form that an endpoint takes back. */
#include "model/completion.h"

/*
 * vLLM and llama.cpp parse earlier arguments for their chat templates, and fail the request if that
 * gives no object. The call's result has told the model what was wrong.
 */
static json_t *parsable_call(json_t *call)
{
    const json_t *text = json_object_get(json_object_get(call, "function"), "arguments");
    g_autoptr(json_t) arguments =
        json_loadb(json_string_value(text), json_string_length(text), JSON_ALLOW_NUL, NULL);
    if (json_is_object(arguments))
        return json_incref(call);
    json_t *copy = json_deep_copy(call);
    json_object_set_new(json_object_get(copy, "function"), "arguments", json_string("{}"));
    return copy;
}

static json_t *message_to_send(json_t *message, const char *reasoning_name)
{
    json_t *sent = json_copy(message), *reasoning = json_object_get(message, "reasoning_content");
    const json_t *calls = json_object_get(message, "tool_calls");
    if (reasoning && reasoning_name)
        json_object_del(sent, "reasoning_content");
    json_object_set(sent, reasoning_name ? reasoning_name : "reasoning", reasoning);
    g_autoptr(json_t) parsable = json_array();
    for (size_t i = 0; i < json_array_size(calls); i++)
        json_array_append_new(parsable, parsable_call(json_array_get(calls, i)));
    if (json_array_size(parsable) > 0)
        json_object_set(sent, "tool_calls", parsable);
    return sent;
}

json_t *fp_completion_history(const fp_model_question *question)
{
    json_t *history = json_array();
    for (size_t i = 0; i < json_array_size(question->messages); i++)
        json_array_append_new(history, message_to_send(json_array_get(question->messages, i),
                                                       question->reasoning_name));
    return history;
}
