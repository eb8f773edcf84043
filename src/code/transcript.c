#include "code/transcript.h"

#include "base/text.h"

enum {
    ROOM = FP_LARGEST_CODE_MESSAGE,
    SMALL_MESSAGE = 64, /* those that steer the call are, and are heard when there is no room */
};

typedef struct {
    fp_transcript *transcript;
    int stream;
} source;

fp_transcript fp_transcript_new(size_t output_limit, fp_code_listener *listener)
{
    return (fp_transcript){
        .output = { fp_capture_new(output_limit), fp_capture_new(output_limit) },
        .results = json_array(),
        .files = json_object(),
        .room = ROOM,
        .listener = listener,
    };
}

void fp_transcript_clear(fp_transcript *transcript)
{
    fp_capture_clear(&transcript->output[0]);
    fp_capture_clear(&transcript->output[1]);
    json_decref(transcript->results);
    json_decref(transcript->error);
    json_decref(transcript->files);
}

static void tell(const fp_transcript *transcript, const char *type, json_t *members)
{
    if (!transcript->listener)
        return;
    g_autoptr(json_t) event = json_pack("{ss}", "type", type);
    json_object_update(event, members);
    transcript->listener->hear(transcript->listener, event);
}

static void hear_text(void *context, const char *data, size_t size)
{
    const source *from = context;
    fp_capture_add(&from->transcript->output[from->stream], data, size);
    if (!from->transcript->listener)
        return;
    g_autoptr(json_t) text = json_pack("{so}", "text", json_stringn_nocheck(data, size));
    tell(from->transcript, from->stream ? "stderr" : "stdout", text);
}

/* `fallback` stands for one that is missing, or with NULL it is left out. */
static json_t *pick_strings(json_t *message, const char *const *names, const char *fallback)
{
    json_t *picked = json_object();
    for (; *names; names++) {
        json_t *value = json_object_get(message, *names);
        if (json_is_string(value))
            json_object_set(picked, *names, value);
        else if (fallback)
            json_object_set_new(picked, *names, json_string(fallback));
    }
    return picked;
}

static void add_result(fp_transcript *transcript, json_t *message)
{
    static const char *const formats[] = { "text",       "html", "markdown", "latex", "svg",
                                           "javascript", "png",  "jpeg",     "pdf",   NULL };
    json_t *result = pick_strings(message, formats, NULL);
    json_object_set(result, "json", json_object_get(message, "json"));
    json_object_set_new(result, "is_main_result",
                        json_boolean(json_is_true(json_object_get(message, "is_main_result"))));
    json_array_append_new(transcript->results, result);
    tell(transcript, "result", result);
}

static void set_error(fp_transcript *transcript, json_t *message)
{
    json_decref(transcript->error);
    transcript->error =
        pick_strings(message, (const char *const[]){ "name", "value", "traceback", NULL }, "");
    tell(transcript, "error", transcript->error);
}

static void add_file(fp_transcript *transcript, json_t *message)
{
    const char *path = json_string_value(json_object_get(message, "path"));
    json_t *content = json_object_get(message, "content");
    if (path && json_is_string(content))
        json_object_set(transcript->files, path, content);
}

/* Returns whether it was one of those that steer the call. */
static bool steer(const source *from, const char *type, json_t *message)
{
    fp_transcript *transcript = from->transcript;
    if (g_str_equal(type, "started")) {
        transcript->started = true;
    } else if (g_str_equal(type, "warm")) {
        transcript->warm = true;
    } else if (g_str_equal(type, "done")) {
        transcript->done[from->stream] = true;
        transcript->status = (int)(json_integer_value(json_object_get(message, "status")) & 0xff);
    } else {
        return false;
    }
    return true;
}

static void hear_message(void *context, const char *data, size_t size)
{
    const source *from = context;
    fp_transcript *transcript = from->transcript;
    size_t weight = data ? fp_json_weigh(data, size) : SIZE_MAX;
    bool fits = weight <= transcript->room;
    g_autoptr(json_t) message =
        fits || size <= SMALL_MESSAGE ? json_loadb(data, size, JSON_ALLOW_NUL, NULL) : NULL;
    const char *type = json_string_value(json_object_get(message, "type"));
    if (type && steer(from, type, message))
        return;
    if (!fits || !type) {
        transcript->dropped = true;
        return;
    }
    transcript->room -= weight;
    if (g_str_equal(type, "result"))
        add_result(transcript, message);
    else if (g_str_equal(type, "error"))
        set_error(transcript, message);
    else if (g_str_equal(type, "file"))
        add_file(transcript, message);
}

void fp_transcript_add(void *transcript, int stream, const char *data, size_t size)
{
    source from = { transcript, stream };
    fp_frames_add(&from.transcript->frames[stream], data, size,
                  &(fp_frame_sink){ hear_text, hear_message, &from });
}

void fp_transcript_flush(fp_transcript *transcript)
{
    for (source from = { transcript }; from.stream < 2; from.stream++)
        fp_frames_flush(&transcript->frames[from.stream],
                        &(fp_frame_sink){ hear_text, hear_message, &from });
}

/* As output is cut: to its head and tail. Returns whether it was. */
static bool shorten(json_t *object, const char *name, size_t limit)
{
    const json_t *value = json_object_get(object, name);
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    if (size <= limit)
        return false;
    size_t head = fp_whole_characters(text, limit / 2);
    size_t tail = fp_whole_characters(text, size - limit / 2);
    g_autoptr(GString) cut = g_string_new_len(text, (gssize)head);
    g_string_append_printf(cut, "\n[forkpen: %zu bytes left out]\n", tail - head);
    g_string_append_len(cut, text + tail, (gssize)(size - tail));
    json_object_set_new(object, name, json_stringn_nocheck(cut->str, cut->len));
    return true;
}

void fp_transcript_report(const fp_transcript *transcript, json_t *result)
{
    size_t limit = transcript->output[0].limit, index;
    bool truncated = transcript->dropped;
    json_t *each, *value = NULL;
    json_array_foreach (transcript->results, index, each) {
        truncated |= shorten(each, "text", limit);
        if (json_is_true(json_object_get(each, "is_main_result")))
            value = json_object_get(each, "text");
    }
    truncated |= shorten(transcript->error, "value", limit);
    truncated |= shorten(transcript->error, "traceback", limit);
    json_object_update_new(result, json_pack("{sO? sO sO*}", "value", value, "results",
                                             transcript->results, "error", transcript->error));
    if (truncated)
        json_object_set_new(result, "truncated", json_true());
}
