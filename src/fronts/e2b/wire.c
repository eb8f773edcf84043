#include "fronts/e2b/wire.h"

unsigned fp_e2b_status(const fp_error *err)
{
    switch (err->code) {
    case FP_UNSUPPORTED:
        return 501;
    case FP_UNAVAILABLE:
    case FP_INTERRUPTED:
        return 500; /* the SDKs would repeat a call after 503, though it may have acted */
    default:
        return fp_http_status_for(fp_code_name(err->code));
    }
}

json_t *fp_e2b_error(unsigned status, const fp_error *err)
{
    return json_pack("{si so}", "code", status, "message", fp_json_bytes(err->message));
}

void fp_e2b_refuse(fp_http_request *request, unsigned status, const fp_error *err)
{
    fp_e2b_reply(request, status, fp_e2b_error(status, err));
    if (status == 502)
        fp_http_set_header(request, "Should-Retry", "false");
}

json_t *fp_e2b_parse(const char *text, size_t size, fp_error *err)
{
    const char *name;
    void *next;
    json_t *member;
    if (fp_json_check_weight(text, size, err) < 0)
        return NULL;
    g_autoptr(json_t) object = size ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : json_object();
    if (!json_is_object(object)) {
        fp_error_set(err, FP_INVALID_ARGS, "the body is not a JSON object");
        return NULL;
    }
    json_object_foreach_safe(object, next, name, member) if (json_is_null(member))
        json_object_del(object, name);
    return g_steal_pointer(&object);
}

int fp_e2b_reply(fp_http_request *request, unsigned status, json_t *value)
{
    g_autoptr(json_t) taken = value;
    if (!taken)
        return -1;
    fp_http_reply_json(request, status, taken);
    return 0;
}

int fp_e2b_reply_nothing(fp_http_request *request)
{
    fp_http_reply(request, 204, NULL, "", 0);
    return 0;
}

const char *fp_e2b_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

bool fp_e2b_text_is(const json_t *object, const char *name, const char *text)
{
    return g_strcmp0(fp_e2b_text(object, name), text) == 0;
}

json_t *fp_e2b_time(int64_t time_us)
{
    static const int64_t last_of_year_9999 = 253402300799;
    time_t seconds = CLAMP(time_us / G_USEC_PER_SEC, 0, last_of_year_9999);
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &(struct tm){ 0 }));
    return json_sprintf("%s.%03dZ", text, (int)(MAX(time_us, 0) % G_USEC_PER_SEC / 1000));
}

/* What the pattern's `*` stands for, "" if it has none, or NULL if the path does not match. */
static char *match(const char *pattern, const char *path)
{
    const char *star = strchr(pattern, '*');
    if (!star)
        return g_str_equal(pattern, path) ? g_strdup("") : NULL;
    size_t before = (size_t)(star - pattern);
    if (strncmp(pattern, path, before) != 0)
        return NULL;
    size_t length = strcspn(path + before, "/");
    return length > 0 && g_str_equal(star + 1, path + before + length)
               ? g_strndup(path + before, length)
               : NULL;
}

int fp_e2b_dispatch(fp_http_request *request, const char *path, const fp_e2b_endpoint *endpoints,
                    fp_error *err)
{
    for (const fp_e2b_endpoint *each = endpoints; each->path; each++) {
        g_autofree char *name =
            g_str_equal(each->method, request->method) ? match(each->path, path) : NULL;
        if (!name)
            continue;
        g_autoptr(json_t) body = fp_e2b_parse(request->body->str, request->body->len, err);
        return body ? each->answer(request, name, body, err) : -1;
    }
    return fp_fail(err, FP_UNSUPPORTED,
                   "forkpen does not support %.16s %.100s; its docs/e2b.md lists what it does",
                   request->method, request->path);
}
