/* Adds up the chunks of a streamed completion. */
#include "base/bom.h"
#include "model/completion.h"

enum {
    MOST_CALLS = 1024
};

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

/* Text is gathered as an array of pieces, which keeps a long reply linear. */
static void add_piece(json_t *sum, const json_t *delta, const char *name)
{
    json_t *piece = json_object_get(delta, name);
    if (json_is_string(piece))
        json_array_append_new(member(sum, name, json_array), json_pack("{sO}", "text", piece));
}

static void replace(json_t *sum, const json_t *chunk, const char *name)
{
    json_t *value = json_object_get(chunk, name);
    if (value && !json_is_null(value) && !(json_is_string(value) && !*json_string_value(value)))
        json_object_set(sum, name, value);
}

static void extend(json_t *sum, const json_t *chunk, const char *name)
{
    if (json_is_array(json_object_get(chunk, name)))
        json_array_extend(member(sum, name, json_array), json_object_get(chunk, name));
}

static bool has_name(const json_t *call)
{
    return json_string_length(json_object_get(json_object_get(call, "function"), "name")) > 0;
}

/* Some endpoints give all calls the index 0, or none. */
static bool begins_another(const json_t *call, const json_t *delta)
{
    const json_t *id = json_object_get(delta, "id");
    return has_name(call) && has_name(delta) &&
           (json_string_length(id) > 0 ? !json_equal(id, json_object_get(call, "id"))
                                       : !json_is_integer(json_object_get(delta, "index")));
}

/* An index is only a name: some endpoints count the message's text too. */
static json_t *call_for(json_t *calls, const json_t *delta)
{
    json_int_t index = json_integer_value(json_object_get(delta, "index"));
    json_t *call = NULL;
    for (size_t i = json_array_size(calls); !call && i-- > 0;)
        if (json_integer_value(json_object_get(json_array_get(calls, i), "index")) == index)
            call = json_array_get(calls, i);
    if (call && !begins_another(call, delta))
        return call;
    if (json_array_size(calls) == MOST_CALLS)
        return NULL;
    call = json_pack("{sI s{}}", "index", index, "function");
    json_array_append_new(calls, call);
    return call;
}

static void add_call(json_t *calls, const json_t *delta)
{
    json_t *call = call_for(calls, delta), *function = json_object_get(call, "function");
    if (!call)
        return;
    replace(call, delta, "id");
    replace(function, json_object_get(delta, "function"), "name");
    add_piece(function, json_object_get(delta, "function"), "arguments");
}

static void add_chunk(json_t *completion, json_t *choice, const json_t *chunk)
{
    static const char *const texts[] = { "content", "refusal", "reasoning", "reasoning_content" };
    const json_t *part = json_array_get(json_object_get(chunk, "choices"), 0);
    const json_t *delta = json_object_get(part, "delta");
    const json_t *calls = json_object_get(delta, "tool_calls");
    json_t *message = json_object_get(choice, "message");
    replace(completion, chunk, "usage");
    replace(completion, chunk, "prompt_token_ids");
    replace(choice, part, "finish_reason");
    extend(choice, part, "token_ids");
    extend(member(choice, "logprobs", json_object), json_object_get(part, "logprobs"), "content");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        add_piece(message, delta, texts[i]);
    for (size_t i = 0; i < json_array_size(calls); i++)
        add_call(member(message, "tool_calls", json_array), json_array_get(calls, i));
}

static void join_arguments(const json_t *calls)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *function = json_object_get(json_array_get(calls, i), "function");
        json_object_set_new(function, "arguments",
                            fp_completion_text(json_object_get(function, "arguments")));
    }
}

/* The data of the next server-sent event, from all its lines. */
static char *take_event(char ***line)
{
    GString *data = g_string_new(NULL);
    for (; **line && ***line; ++*line)
        if (g_str_has_prefix(**line, "data:"))
            g_string_append_printf(data, "%s\n", **line + strlen("data:"));
    *line += **line != NULL;
    return g_strstrip(g_string_free(data, FALSE));
}

static GStrv split_lines(const char *events)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = events + fp_bom_length(events); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            g_string_append_c(text, *at);
    return g_strsplit_set(text->str, "\r\n", -1);
}

json_t *fp_completion_join(const char *events)
{
    g_autoptr(json_t) completion = json_pack("{s[{s{}}]}", "choices", "message");
    json_t *choice = json_array_get(json_object_get(completion, "choices"), 0);
    g_auto(GStrv) lines = split_lines(events);
    for (char **line = lines; *line;) {
        g_autofree char *data = take_event(&line);
        if (!*data || g_str_equal(data, "[DONE]"))
            continue;
        g_autoptr(json_t) chunk = json_loads(data, JSON_ALLOW_NUL, NULL);
        if (!chunk || json_is_object(json_object_get(chunk, "error")))
            return g_steal_pointer(&chunk);
        add_chunk(completion, choice, chunk);
    }
    join_arguments(json_object_get(json_object_get(choice, "message"), "tool_calls"));
    return json_object_get(choice, "finish_reason") ? g_steal_pointer(&completion) : NULL;
}
