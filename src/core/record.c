#include "core/record.h"

#include <time.h>

#include "core/args.h"
#include "ledger/ledger.h"

enum {
    LARGEST_FIELD = 8 << 10,          /* of the arguments, and of the result, as canonical JSON */
    MOST_MEMBERS = LARGEST_FIELD / 8, /* an object with more cannot be made to fit */
    LONGEST_TOOL_NAME = 64,
};

static json_t *abridged_string(json_t *string, size_t most)
{
    const char *text = json_string_value(string);
    size_t size = json_string_length(string);
    if (size <= most)
        return json_incref(string);
    g_autoptr(GString) kept = g_string_new_len(text, (gssize)most / 2);
    g_string_append_printf(kept, "[%zu bytes left out]", size - most);
    g_string_append_len(kept, text + size - most / 2, (gssize)most / 2);
    return json_stringn_nocheck(kept->str, kept->len);
}

/* Keeps `most` bytes of each string, and a number of each array's items that shrinks with it. */
static json_t *abridged(json_t *value, size_t most)
{
    if (json_is_string(value))
        return abridged_string(value, most);
    if (json_is_array(value)) {
        json_t *array = json_array();
        size_t count = json_array_size(value), kept = MIN(count, most / 32);
        for (size_t i = 0; i < kept; i++)
            json_array_append_new(array, abridged(json_array_get(value, i), most));
        if (kept < count)
            json_array_append_new(array, json_sprintf("[%zu items left out]", count - kept));
        return array;
    }
    if (!json_is_object(value))
        return json_incref(value);
    if (json_object_size(value) > MOST_MEMBERS)
        return json_sprintf("[%zu members left out]", json_object_size(value));
    json_t *object = json_object(), *member;
    const char *key;
    json_object_foreach (value, key, member)
        json_object_set_new_nocheck(object, key, abridged(member, most));
    return object;
}

/* `size` is that of `value` as canonical JSON. */
static void set_capped(json_t *entry, const char *field, json_t *value, size_t size)
{
    g_autoptr(json_t) kept = json_incref(value);
    if (size > LARGEST_FIELD)
        json_object_set_new(entry, "abridged", json_true());
    for (size_t most = LARGEST_FIELD / 2; size > LARGEST_FIELD; most /= 4) {
        json_decref(kept);
        kept = most ? abridged(value, most) : json_string("[too large]");
        g_autoptr(GString) text = fp_canonical(kept);
        size = text->len;
    }
    json_object_set(entry, field, kept);
}

static bool says_base64(const json_t *args)
{
    return g_strcmp0(json_string_value(json_object_get(args, "encoding")), "base64") == 0;
}

static bool holds_assignment(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (holds_assignment(json_array_get(value, i)))
            return true;
    return json_is_string(value) && strchr(json_string_value(value), '=');
}

/* An argument that nothing declares may be a secret one, misspelt. */
static bool is_shown(const fp_tool *tool, const char *name, const json_t *value)
{
    const fp_arg *arg = tool ? fp_tool_arg(tool, name) : NULL;
    return tool && fp_tool_shows_arg(tool, name) &&
           !(arg && arg->names_secrets && holds_assignment(value));
}

static json_t *redacted_args(fp_redactor *redactor, const fp_tool *tool, json_t *args)
{
    if (!json_is_object(args))
        return args ? fp_redact_whole(redactor, args) : json_null();
    g_autoptr(json_t) open = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (args, name, value) {
        json_object_set_new_nocheck(open, name,
                                    is_shown(tool, name, value) ? json_incref(value)
                                                                : fp_redact_whole(redactor, value));
    }
    if (!says_base64(args))
        return fp_redact(redactor, open);
    g_autoptr(json_t) inside = fp_redact_base64_members(redactor, open);
    return fp_redact(redactor, inside);
}

static json_t *redacted_text(fp_redactor *redactor, const char *text)
{
    g_autoptr(json_t) string = fp_json_bytes(text);
    return fp_redact(redactor, string);
}

static json_t *time_now(void)
{
    int64_t now = g_get_real_time();
    time_t seconds = now / G_USEC_PER_SEC;
    struct tm parts;
    char text[40];
    size_t size = strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(text + size, sizeof text - size, ".%06dZ", (int)(now % G_USEC_PER_SEC));
    return json_string(text);
}

static json_t *describe_caller(fp_redactor *redactor, const fp_caller *caller)
{
    return json_pack("{ss? ss* ss* ss* ss sI sI so}", "front", caller->front, "tenant",
                     caller->tenant, "user", caller->user, "token_id", caller->token, "role",
                     fp_role_name(caller->role), "uid", (json_int_t)caller->uid, "pid",
                     (json_int_t)caller->pid, "cwd", redacted_text(redactor, caller->cwd));
}

static void set_input(fp_record *record, const fp_tool *tool)
{
    g_autoptr(json_t) safe_args = redacted_args(record->redactor, tool, record->args);
    g_autoptr(json_t) input = json_pack("{sO sO}", "args", safe_args, "tool", record->name);
    g_autoptr(GString) text = fp_canonical(input);
    record->input_hash = fp_sha256(text->str, text->len);
    record->has_new_secrets = false;
    json_object_set_new(record->entry, "input_sha256", json_string(record->input_hash.text));
    set_capped(record->entry, "args", safe_args, text->len);
}

void fp_record_begin(fp_record *record, const fp_call *call, const char *tool, json_t *args)
{
    *record = (fp_record){ .redactor = fp_redactor_new(), .began_us = g_get_monotonic_time() };
    record->name = call->tool ? json_string(tool) : redacted_text(record->redactor, tool);
    record->args = json_incref(args);
    record->entry =
        json_pack("{ss so so sn}", "request_id", call->request_id.text, "time", time_now(), "tool",
                  abridged_string(record->name, LONGEST_TOOL_NAME), "policy");
    set_input(record, call->tool);
    json_object_set_new(record->entry, "caller", describe_caller(record->redactor, call->caller));
}

/* A binary patch is compressed, so no secret in it could be found. */
static json_t *without_binary_parts(const json_t *patch)
{
    static const char opening[] = "\nGIT binary patch\n", next_file[] = "\ndiff --git ";
    const char *at = json_string_value(patch), *end = at + json_string_length(patch);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (const char *found; (found = memmem(at, (size_t)(end - at), opening, strlen(opening)));) {
        g_string_append_len(kept, at, found + strlen(opening) - at);
        g_string_append(kept, FP_REDACTED);
        at = memmem(found, (size_t)(end - found), next_file, strlen(next_file));
        at = at ? at : end;
    }
    g_string_append_len(kept, at, end - at);
    return json_stringn_nocheck(kept->str, kept->len);
}

/* A result without what redaction could not see into. */
static json_t *legible(const fp_call *call, json_t *result)
{
    const fp_record *record = call->record;
    json_t *copy = says_base64(call->args) ? fp_redact_base64_members(record->redactor, result)
                                           : json_copy(result);
    const json_t *patch = json_object_get(copy, "patch");
    if (json_is_string(patch))
        json_object_set_new(copy, "patch", without_binary_parts(patch));
    if (record->withheld)
        json_object_set_new(copy, record->withheld, json_string(FP_REDACTED));
    return copy;
}

void fp_record_note(const fp_call *call, const char *key, json_t *value)
{
    json_object_set_new(call->record->entry, key, value);
}

void fp_record_set_output(const fp_call *call, bool ok, json_t *output)
{
    fp_record *record = call->record;
    if (record->has_new_secrets)
        set_input(record, call->tool);
    g_autoptr(json_t) inside = ok ? legible(call, output) : json_incref(output);
    g_autoptr(json_t) safe = ok && call->tool->result_is_secret
                                 ? fp_redact_whole(record->redactor, inside)
                                 : fp_redact(record->redactor, inside);
    if (!ok) /* The code is forkpen's own word, whatever a secret happens to contain. */
        json_object_set(safe, "code", json_object_get(output, "code"));
    g_autoptr(GString) text = fp_canonical(safe);
    record->output_hash = fp_sha256(text->str, text->len);
    record->elapsed_ms = (double)(g_get_monotonic_time() - record->began_us) / 1000;

    json_t *entry = record->entry;
    json_object_del(entry, ok ? "error" : "result");
    set_capped(entry, ok ? "result" : "error", safe, text->len);
    json_object_set_new(entry, "ok", json_boolean(ok));
    json_object_set_new(entry, "output_sha256", json_string(record->output_hash.text));
    json_object_set_new(entry, "elapsed_ms", json_real(record->elapsed_ms));
    json_object_set_new(entry, "sandbox",
                        fp_json_bytes(call->sandbox.text[0] ? call->sandbox.text : NULL));
    json_object_set_new(entry, "isolation", fp_json_bytes(call->isolation));
}

void fp_record_concern(const fp_call *call, const char *tenant)
{
    g_free(call->record->concerns);
    call->record->concerns = g_strdup(tenant);
}

static fp_ledger_party party_to(const fp_call *call)
{
    const char *tenant = call->caller->tenant;
    if (!tenant)
        return (fp_ledger_party){ call->record->concerns, FP_PART_CONCERNED };
    bool is_connection = g_strcmp0(call->caller->front, "proxy") == 0;
    return (fp_ledger_party){ tenant, is_connection ? FP_PART_CONNECTED : FP_PART_CALLED };
}

/* What was refused as a secret's name, and does not look like a variable's, may be its value. */
static void hide_refused_name(const fp_call *call, const json_t *name)
{
    const char *text = json_string_value(name);
    for (size_t i = 0; i < json_array_size(name); i++)
        hide_refused_name(call, json_array_get(name, i));
    if (text && text[strspn(text, G_CSET_A_2_Z G_CSET_DIGITS "_")])
        fp_call_add_secret(call, text);
}

int fp_record_finish(const fp_call *call, bool ok, json_t *output, fp_error *err)
{
    const fp_arg *arg;
    for (size_t i = 0; !ok && call->tool && (arg = fp_tool_arg_at(call->tool, i)); i++)
        if (arg->names_secrets)
            hide_refused_name(call, json_object_get(call->record->args, arg->name));
    fp_record_set_output(call, ok, output);
    g_autoptr(GString) entry = fp_canonical(call->record->entry);
    return fp_ledger_append(entry, party_to(call), call->record->started ? &call->request_id : NULL,
                            err);
}

void fp_record_clear(fp_record *record)
{
    g_clear_pointer(&record->redactor, fp_redactor_free);
    json_decref(g_steal_pointer(&record->entry));
    json_decref(g_steal_pointer(&record->name));
    json_decref(g_steal_pointer(&record->args));
    g_clear_pointer(&record->concerns, g_free);
}

int fp_call_require_started(fp_call *call, fp_error *err)
{
    if (!call->record || call->record->started)
        return 0;
    g_autoptr(json_t) error = json_pack("{ss ss}", "code", fp_code_name(FP_INTERRUPTED), "message",
                                        "the call began, and its end was never recorded");
    fp_record_set_output(call, false, error);
    json_object_set_new(call->record->entry, "elapsed_ms", json_null());
    g_autoptr(GString) entry = fp_canonical(call->record->entry);
    if (fp_ledger_mark_started(&call->request_id, entry, party_to(call), err) < 0)
        return fp_fail_prefix(err, "the ledger cannot record this call");
    call->record->started = true;
    return 0;
}

void fp_call_mark_started(fp_call *call)
{
    fp_error ignored; /* If the fault lasts, the caller hears of it when the call ends. */
    fp_call_require_started(call, &ignored);
}

json_t *fp_call_redact(const fp_call *call, json_t *value)
{
    return call->record ? fp_redact(call->record->redactor, value) : json_incref(value);
}

void fp_call_add_secret(const fp_call *call, const char *value)
{
    g_autoptr(json_t) secret = fp_json_bytes(value);
    if (!call->record)
        return;
    json_decref(fp_redact_whole(call->record->redactor, secret));
    call->record->has_new_secrets = true;
}
