#include "model/completion.h"

const char *fp_completion_complaint(const json_t *body)
{
    const json_t *error = json_object_get(body, "error");
    return json_string_value(
        json_is_string(error) ? error : json_object_get(error ? error : body, "message"));
}

json_t *fp_completion_text(json_t *content)
{
    if (!json_is_array(content))
        return json_is_string(content) ? json_incref(content) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(content); i++) {
        const char *part = json_string_value(json_object_get(json_array_get(content, i), "text"));
        g_string_append(text, part ? part : "");
    }
    return json_string(text->str);
}

static GHashTable *ids_in(const json_t *messages)
{
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *id = json_object_get(json_array_get(messages, i), "tool_call_id");
        if (json_is_string(id))
            g_hash_table_add(ids, g_strdup(json_string_value(id)));
    }
    return ids;
}

static json_t *tidy_call(const json_t *call, GHashTable *ids)
{
    const json_t *function = json_object_get(call, "function");
    const char *name = json_string_value(json_object_get(function, "name"));
    json_t *arguments = json_object_get(function, "arguments");
    char *id = g_strdup(json_string_value(json_object_get(call, "id")));
    for (guint n = g_hash_table_size(ids) + 1; !id || !*id || g_hash_table_contains(ids, id); n++) {
        g_free(id);
        id = g_strdup_printf("call_%u", n);
    }
    g_hash_table_add(ids, id);
    g_autofree char *text =
        !arguments || json_is_null(arguments) ? g_strdup("{}") : fp_json_text(arguments, 0);
    return json_pack("{ss ss s{ss so}}", "id", id, "type", "function", "function", "name",
                     name ? name : "", "arguments",
                     json_is_string(arguments) ? json_incref(arguments) : json_string(text));
}

static const char *reasoning_name_in(const json_t *message)
{
    static const char *const names[] = { "reasoning_content", "reasoning" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const json_t *text = json_object_get(message, names[i]);
        if (json_is_string(text) || json_is_array(text))
            return names[i];
    }
    return NULL;
}

static json_t *tidy_message(json_t *given, const json_t *messages)
{
    const json_t *calls = json_object_get(given, "tool_calls");
    json_t *content = fp_completion_text(json_object_get(given, "content"));
    json_t *reasoning = fp_completion_text(json_object_get(given, reasoning_name_in(given)));
    if (!content)
        content = fp_completion_text(json_object_get(given, "refusal"));
    if (!content && json_array_size(calls) == 0)
        content = json_string("");
    json_t *message = json_pack("{ss so? so*}", "role", "assistant", "content", content,
                                "reasoning_content", reasoning);
    g_autoptr(GHashTable) ids = ids_in(messages);
    g_autoptr(json_t) tidy = json_array();
    for (size_t i = 0; i < json_array_size(calls); i++)
        json_array_append_new(tidy, tidy_call(json_array_get(calls, i), ids));
    if (json_array_size(tidy) > 0)
        json_object_set(message, "tool_calls", tidy);
    return message;
}

static void keep(json_t *metrics, const char *name, json_t *value, json_type type)
{
    bool is_count = type == JSON_INTEGER;
    if (value && json_typeof(value) == type &&
        (!is_count || (json_integer_value(value) >= 0 && json_integer_value(value) <= G_MAXINT)))
        json_object_set(metrics, name, value);
}

static json_t *metrics_of(const json_t *completion, const json_t *choice)
{
    const json_t *usage = json_object_get(completion, "usage");
    const json_t *tokens = json_object_get(json_object_get(choice, "logprobs"), "content");
    json_t *metrics = json_object();
    keep(metrics, "finish_reason", json_object_get(choice, "finish_reason"), JSON_STRING);
    keep(metrics, "prompt_tokens", json_object_get(usage, "prompt_tokens"), JSON_INTEGER);
    keep(metrics, "completion_tokens", json_object_get(usage, "completion_tokens"), JSON_INTEGER);
    keep(metrics, "cached_tokens",
         json_object_get(json_object_get(usage, "prompt_tokens_details"), "cached_tokens"),
         JSON_INTEGER);
    /* These two are vLLM's, when asked with return_token_ids. */
    keep(metrics, "prompt_token_ids", json_object_get(completion, "prompt_token_ids"), JSON_ARRAY);
    keep(metrics, "completion_token_ids", json_object_get(choice, "token_ids"), JSON_ARRAY);
    g_autoptr(json_t) logprobs = json_array();
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        json_t *logprob = json_object_get(json_array_get(tokens, i), "logprob");
        if (!json_is_number(logprob))
            return metrics;
        json_array_append(logprobs, logprob);
    }
    if (json_array_size(logprobs) > 0)
        json_object_set(metrics, "logprobs", logprobs);
    return metrics;
}

int fp_completion_read(json_t *completion, const json_t *messages, fp_model_reply *reply,
                       fp_error *err)
{
    const json_t *choice = json_array_get(json_object_get(completion, "choices"), 0);
    const char *finish = json_string_value(json_object_get(choice, "finish_reason"));
    json_t *message = json_object_get(choice, "message");
    const char *complaint = fp_completion_complaint(completion);
    if (!json_is_object(message))
        return fp_fail(err, FP_UNAVAILABLE,
                       "the model's endpoint sent no whole chat completion%s%.400s",
                       complaint ? ": " : "; check --endpoint", complaint ? complaint : "");
    if (finish && (g_str_equal(finish, "abort") || g_str_equal(finish, "error")))
        return fp_fail(err, FP_UNAVAILABLE, "the model's endpoint gave the reply up (%s)", finish);
    fp_model_reply_clear(reply);
    *reply = (fp_model_reply){ tidy_message(message, messages), metrics_of(completion, choice),
                               reasoning_name_in(message) };
    return 0;
}
