#include "fronts/e2b/interpreter.h"

#include "base/clock.h"
#include "code/language.h"
#include "fronts/http/conduit.h"

#define ERROR_NAME "ForkpenError"

enum {
    /* A refusal comes at once, and can then be the reply's status. */
    REFUSAL_WAIT_US = 250000,
    LONGEST_SILENCE_S = 50,
};

static const char *read_language(const json_t *body, fp_error *err)
{
    const char *name = fp_e2b_text(body, "language");
    name = !name ? "python" : g_str_equal(name, "js") ? "javascript" : name;
    if (g_strv_contains(fp_language_names, name))
        return name;
    fp_error_set(err, FP_UNSUPPORTED,
                 "forkpen runs python, javascript, bash and lua, but not '%.40s'", name);
    return NULL;
}

static json_t *list_contexts(const fp_e2b_visit *visit, fp_error *err)
{
    g_autoptr(json_t) listed = fp_e2b_call(visit, "code_context_list", json_object(), err);
    if (!listed)
        return NULL;
    size_t index;
    json_t *contexts = json_array(), *each;
    json_array_foreach (json_object_get(listed, "contexts"), index, each)
        json_array_append_new(contexts,
                              json_pack("{sO sO sO}", "id", json_object_get(each, "context"),
                                        "language", json_object_get(each, "language"), "cwd",
                                        json_object_get(each, "cwd")));
    return contexts;
}

/* Returns whether the sandbox has it, or -1. */
static int has_context(const fp_e2b_visit *visit, const char *id, fp_error *err)
{
    g_autoptr(json_t) contexts = list_contexts(visit, err);
    for (size_t i = 0; i < json_array_size(contexts); i++)
        if (fp_e2b_text_is(json_array_get(contexts, i), "id", id))
            return 1;
    return contexts ? 0 : -1;
}

/* Each language has a default context of its own name, which starts at home. */
static json_t *read_execution(const fp_e2b_visit *visit, const json_t *body, fp_error *err)
{
    const char *id = fp_e2b_text(body, "context_id"),
               *language = id ? NULL : read_language(body, err);
    int exists = id || language ? has_context(visit, id ? id : language, err) : -1;
    if (exists == 0 && id)
        exists = fp_fail(err, FP_NOT_FOUND, "the context %.64s was not found", id);
    if (exists < 0)
        return NULL;
    return fp_e2b_in_sandbox(
        visit,
        json_pack("{sO* sO* ss ss* so*}", "code", json_object_get(body, "code"), "env",
                  json_object_get(body, "env_vars"), "context", id ? id : language, "language",
                  language, "cwd", exists ? NULL : fp_json_bytes(visit->settings->home)));
}

/* Takes over the event. Some SDKs decode each piece of the reply alone, so it is all ASCII. */
static void put_line(GString *out, json_t *event)
{
    g_autoptr(json_t) taken = event;
    if (fp_e2b_text_is(taken, "type", "stdout") || fp_e2b_text_is(taken, "type", "stderr"))
        json_object_set_new(taken, "timestamp", json_integer(g_get_real_time() * 1000));
    g_autofree char *text = fp_json_text(taken, JSON_COMPACT | JSON_ENSURE_ASCII);
    g_string_append_c(g_string_append(out, text), '\n');
}

static void put_error(GString *out, const char *message)
{
    put_line(out, json_pack("{ss ss so ss}", "type", "error", "name", ERROR_NAME, "value",
                            fp_json_bytes(message), "traceback", ""));
}

/* What the code did not say itself: that it was ended, or that a result was left out. */
static void put_ending(GString *out, const json_t *result)
{
    const char *message = fp_e2b_text(result, "message");
    json_int_t code = json_integer_value(json_object_get(result, "exit_code"));
    g_autofree char *status = g_strdup_printf("exit status %lld", code);
    if ((code != 0 || json_is_true(json_object_get(result, "context_ended"))) &&
        !json_object_get(result, "error"))
        put_error(out, message ? message : status);
    else if (message && !json_is_true(json_object_get(result, "new_context")))
        put_line(out, json_pack("{ss so}", "type", "stderr", "text",
                                json_sprintf("forkpen: %s\n", message)));
    put_line(out, json_pack("{ss sO?}", "type", "number_of_executions", "execution_count",
                            json_object_get(result, "execution_count")));
    put_line(out, json_pack("{ss}", "type", "end_of_execution"));
}

static void conclude(const fp_e2b_visit *visit, GString *out)
{
    fp_error err;
    g_autoptr(json_t) result = fp_http_result(fp_conduit_finish(visit->work), &err);
    if (fp_e2b_check_present(visit, &err) < 0)
        visit->request->stream_failed = true; /* the SDKs then ask whether it is running */
    else if (result)
        put_ending(out, result);
    else
        put_error(out, err.message);
}

static bool next_lines(void *context, GString *out)
{
    fp_e2b_visit *visit = context;
    for (json_t *event; (event = fp_conduit_take_line(visit->work));)
        put_line(out, event);
    int more = out->len > 0
                   ? 1
                   : fp_conduit_fill(visit->work, visit->request,
                                     fp_deadline(g_get_monotonic_time(), LONGEST_SILENCE_S));
    if (more == 0)
        put_line(out, json_pack("{ss}", "type", "keepalive"));
    if (more >= 0 && fp_pass_stands(&visit->pass))
        return true;
    conclude(visit, out);
    return false;
}

int fp_e2b_execute(fp_http_request *request, G_GNUC_UNUSED const char *name, json_t *body,
                   fp_error *err)
{
    fp_e2b_visit *visit = request->state;
    fp_caller caller = request->access.caller;
    caller.is_watching = true; /* the SDK's timeout is to hang up */
    json_t *args = read_execution(visit, body, err);
    fp_conduit *conduit = args ? fp_conduit_from_code(&caller, args, err) : NULL;
    if (!fp_e2b_keep(visit, conduit, (GDestroyNotify)fp_conduit_free))
        return -1;
    if (fp_conduit_fill(conduit, request, g_get_monotonic_time() + REFUSAL_WAIT_US) < 0) {
        g_autoptr(json_t) result = fp_http_result(fp_conduit_finish(conduit), err);
        if (!result || fp_e2b_check_present(visit, err) < 0)
            return -1;
    }
    fp_http_reply_stream(request, "application/x-ndjson",
                         (fp_http_stream){ next_lines, NULL, visit });
    return 0;
}

static int act_on(const fp_e2b_visit *visit, const char *tool, const char *id, fp_error *err)
{
    g_autoptr(json_t) result =
        fp_e2b_call(visit, tool, json_pack("{so}", "context", fp_json_bytes(id)), err);
    return result ? 0 : -1;
}

/* A context is made by its first call, which shows that it can start. The restart forgets that
 * call. */
int fp_e2b_create_context(fp_http_request *request, G_GNUC_UNUSED const char *name, json_t *body,
                          fp_error *err)
{
    fp_error ignored;
    const fp_e2b_visit *visit = request->state;
    const char *language = read_language(body, err);
    if (!language)
        return -1;
    fp_id id = fp_id_new();
    g_autofree char *folder = fp_e2b_path(visit, fp_e2b_text(body, "cwd")),
                    *context = g_strdup_printf("e2b-%.16s", id.text);
    g_autoptr(json_t) first =
        fp_e2b_call(visit, "run_code",
                    json_pack("{ss ss ss so}", "code", "", "context", context, "language", language,
                              "cwd", fp_json_bytes(folder)),
                    err);
    if (first && json_integer_value(json_object_get(first, "exit_code")) != 0)
        fp_error_set(err, FP_INVALID_ARGS, "the context cannot start: %s",
                     fp_e2b_text(first, "message") ? fp_e2b_text(first, "message") : folder);
    else if (first && act_on(visit, "code_context_restart", context, err) == 0)
        return fp_e2b_reply(request, 200,
                            json_pack("{ss ss so}", "id", context, "language", language, "cwd",
                                      fp_json_bytes(folder)));
    act_on(visit, "code_context_remove", context, &ignored);
    return -1;
}

int fp_e2b_list_contexts(fp_http_request *request, G_GNUC_UNUSED const char *name,
                         G_GNUC_UNUSED json_t *body, fp_error *err)
{
    return fp_e2b_reply(request, 200, list_contexts(request->state, err));
}

int fp_e2b_restart_context(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                           fp_error *err)
{
    return act_on(request->state, "code_context_restart", name, err) < 0
               ? -1
               : fp_e2b_reply_nothing(request);
}

int fp_e2b_remove_context(fp_http_request *request, const char *name, G_GNUC_UNUSED json_t *body,
                          fp_error *err)
{
    return act_on(request->state, "code_context_remove", name, err) < 0
               ? -1
               : fp_e2b_reply_nothing(request);
}
