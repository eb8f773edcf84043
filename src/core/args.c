#include "core/args.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "core/schema.h"

enum {
    BYTES_PER_VALUE = 32 /* so that the size limit also bounds a long list of small things */
};

static const struct {
    const char *name;
    const char *expected;
    const char *schema;
} types[] = {
    [FP_STRING] = { "string", "a string with no NUL", "{\"type\":\"string\"}" },
    [FP_TEXT] = { "string", "a string", "{\"type\":\"string\"}" },
    [FP_BOOLEAN] = { "boolean", "true or false", "{\"type\":\"boolean\"}" },
    [FP_INTEGER] = { "integer", "a whole number, 0 or more",
                     "{\"type\":\"integer\",\"minimum\":0}" },
    [FP_NUMBER] = { "number", "a number above 0", "{\"type\":\"number\",\"exclusiveMinimum\":0}" },
    [FP_DURATION] = { "duration", "a duration above 0 and up to 100 years, such as 500ms, 2s or 5m",
                      "{\"type\":[\"number\",\"string\"],\"exclusiveMinimum\":0}" },
    [FP_SIZE] = { "size", "a size above 0, such as 512m or 2GiB",
                  "{\"type\":[\"integer\",\"string\"],\"minimum\":1}" },
    [FP_STRINGS] = { "strings", "an array of strings with no NUL",
                     "{\"type\":\"array\",\"items\":{\"type\":\"string\"}}" },
    [FP_STRING_MAP] = { "string map", "an object whose values are strings with no NUL",
                        "{\"type\":\"object\",\"additionalProperties\":{\"type\":\"string\"}}" },
    [FP_OBJECT] = { "object", "an object", "{\"type\":\"object\"}" },
};

const char *fp_arg_type_name(fp_arg_type type)
{
    return types[type].name;
}

const fp_arg *fp_tool_arg_at(const fp_tool *tool, size_t index)
{
    const fp_arg *lists[] = { tool->args, tool->shared_args };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const fp_arg *arg = lists[i]; arg && arg->name; arg++)
            if (index-- == 0)
                return arg;
    return NULL;
}

const fp_arg *fp_tool_arg(const fp_tool *tool, const char *name)
{
    const fp_arg *arg;
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)) && strcmp(arg->name, name) != 0;)
        i++;
    return arg;
}

static int measure(json_t *value, int depth, size_t *bytes, fp_error *err)
{
    *bytes += BYTES_PER_VALUE + json_string_length(value);
    if (*bytes > FP_ARGS_MAX_BYTES)
        return fp_fail(err, FP_TOO_LARGE, "the arguments are larger than %s",
                       fp_format_size(FP_ARGS_MAX_BYTES).text);
    if (depth > FP_ARGS_MAX_DEPTH)
        return fp_fail(err, FP_TOO_LARGE, "the arguments nest more than %d deep",
                       FP_ARGS_MAX_DEPTH);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (measure(json_array_get(value, i), depth + 1, bytes, err) < 0)
            return -1;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        *bytes += strlen(key);
        if (measure(member, depth + 1, bytes, err) < 0)
            return -1;
    }
    return 0;
}

int fp_args_check_size(json_t *args, fp_error *err)
{
    size_t bytes = 0;
    return measure(args, 0, &bytes, err);
}

static bool is_c_string(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool holds_c_strings(json_t *container)
{
    for (size_t i = 0; i < json_array_size(container); i++)
        if (!is_c_string(json_array_get(container, i)))
            return false;
    const char *key;
    json_t *member;
    json_object_foreach (container, key, member)
        if (!is_c_string(member))
            return false;
    return true;
}

/* JSON does not tell 3 from 3.0. */
static json_t *whole_number(const json_t *value, double least)
{
    double number = json_number_value(value);
    bool fits = json_is_number(value) && number >= least && number <= (double)FP_LARGEST_SIZE;
    return fits && number == trunc(number) ? json_integer((json_int_t)number) : NULL;
}

static json_t *positive_number(const json_t *value, double most)
{
    double number = json_number_value(value);
    return number > 0 && number <= most ? json_real(number) : NULL;
}

static json_t *of_type(fp_arg_type type, json_t *value)
{
    switch (type) {
    case FP_STRING:
        return is_c_string(value) ? json_incref(value) : NULL;
    case FP_TEXT:
        return json_is_string(value) ? json_incref(value) : NULL;
    case FP_BOOLEAN:
        return json_is_boolean(value) ? json_incref(value) : NULL;
    case FP_INTEGER:
        return whole_number(value, 0);
    case FP_NUMBER:
        return positive_number(value, (double)FP_LARGEST_SIZE);
    case FP_DURATION:
        return positive_number(value, FP_LONGEST_DURATION_S);
    case FP_SIZE:
        return whole_number(value, 1);
    case FP_STRINGS:
        return json_is_array(value) && holds_c_strings(value) ? json_copy(value) : NULL;
    case FP_STRING_MAP:
        return json_is_object(value) && holds_c_strings(value) ? json_copy(value) : NULL;
    case FP_OBJECT:
        return json_is_object(value) ? json_incref(value) : NULL;
    }
    return NULL;
}

static json_t *without_unit(fp_arg_type type, json_t *value, fp_error *err)
{
    const char *text = is_c_string(value) ? json_string_value(value) : NULL;
    double seconds;
    int64_t bytes;
    if (text && type == FP_DURATION)
        return fp_parse_duration(text, &seconds, err) < 0 ? NULL : json_real(seconds);
    if (text && type == FP_SIZE)
        return fp_parse_size(text, &bytes, err) < 0 ? NULL : json_integer(bytes);
    return json_incref(value);
}

static int check_bounds(const fp_arg *arg, const char *label, json_t *strings, fp_error *err)
{
    const char *key;
    json_t *member;
    size_t entries = json_array_size(strings) + json_object_size(strings), bytes = 0;
    if (entries > arg->most_entries)
        return fp_fail(err, FP_TOO_LARGE, "%s may have %zu entries at most", label,
                       arg->most_entries);
    for (size_t i = 0; i < json_array_size(strings); i++)
        bytes += json_string_length(json_array_get(strings, i));
    json_object_foreach (strings, key, member)
        bytes += strlen(key) + json_string_length(member);
    return bytes <= arg->most_bytes ? 0
                                    : fp_fail(err, FP_TOO_LARGE, "%s may take %s at most", label,
                                              fp_format_size((int64_t)arg->most_bytes).text);
}

json_t *fp_arg_convert(const fp_arg *arg, const char *label, json_t *value, fp_error *err)
{
    g_autoptr(json_t) plain = without_unit(arg->type, value, err);
    if (!plain) {
        fp_error_prefix(err, "%s", label);
        return NULL;
    }
    g_autoptr(json_t) converted = of_type(arg->type, plain);
    if (!converted) {
        fp_error_set(err, FP_INVALID_ARGS, "%s must be %s", label, types[arg->type].expected);
        return NULL;
    }
    if (arg->choices && !g_strv_contains(arg->choices, json_string_value(converted))) {
        g_autofree char *choices = g_strjoinv(", ", (char **)arg->choices);
        fp_error_set(err, FP_INVALID_ARGS, "%s must be one of: %s", label, choices);
        return NULL;
    }
    if (arg->most_entries && check_bounds(arg, label, converted, err) < 0)
        return NULL;
    return g_steal_pointer(&converted);
}

static int fail_unknown(const fp_tool *tool, const char *name, fp_error *err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const fp_arg *arg; (arg = fp_tool_arg_at(tool, names->len));)
        g_ptr_array_add(names, (void *)arg->name);
    g_ptr_array_add(names, NULL);
    const char *nearest = fp_nearest(name, (const char *const *)names->pdata);
    if (nearest)
        return fp_fail(err, FP_INVALID_ARGS, "%s has no argument '%.64s'; did you mean '%s'?",
                       tool->name, name, nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    return fp_fail(err, FP_INVALID_ARGS, "%s has no argument '%.64s'; it takes %s", tool->name,
                   name, *all ? all : "none");
}

static int convert_all(const fp_tool *tool, fp_role role, json_t *args, json_t *valid,
                       fp_error *err)
{
    const char *name;
    json_t *value;
    const fp_arg *arg;
    if (!json_is_object(args))
        return fp_fail(err, FP_INVALID_ARGS, "the arguments must be a JSON object");
    json_object_foreach (args, name, value) {
        if (!(arg = fp_tool_arg(tool, name)))
            return fail_unknown(tool, name, err);
        if (json_is_null(value))
            continue;
        if (role < arg->role)
            return fp_fail(err, FP_DENIED, "only the operator may pass '%s' to %s", name,
                           tool->name);
        if (json_object_set_new(valid, name, fp_arg_convert(arg, name, value, err)) < 0)
            return -1;
    }
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)); i++)
        if (arg->required && !json_object_get(valid, arg->name))
            return fp_fail(err, FP_MISSING_ARGS, "%s needs the argument '%s'", tool->name,
                           arg->name);
    return 0;
}

static json_t *wrap_input(const fp_tool *tool, json_t *args)
{
    json_t *input = json_copy(args);
    json_object_del(input, "sandbox");
    return json_pack("{sO* so sO*}", "sandbox", json_object_get(args, "sandbox"), "input", input,
                     "argv", tool->custom->argv);
}

json_t *fp_args_validate(const fp_tool *tool, fp_role role, json_t *args, fp_error *err)
{
    g_autoptr(json_t) valid = json_object();
    g_autoptr(json_t) wrapped =
        tool->custom && json_is_object(args) ? wrap_input(tool, args) : NULL;
    if (wrapped && fp_schema_check(tool->custom->schema, json_object_get(wrapped, "input"),
                                   tool->name, err) < 0)
        return NULL;
    args = wrapped ? wrapped : args;
    return convert_all(tool, role, args, valid, err) < 0 ? NULL : g_steal_pointer(&valid);
}

static json_t *custom_schema(const fp_tool *tool)
{
    const fp_arg *sandbox = fp_tool_arg(tool, "sandbox");
    json_t *schema = json_deep_copy(tool->custom->schema);
    json_object_update_missing_new(schema, json_pack("{s{} s[]}", "properties", "required"));
    json_object_set_new(json_object_get(schema, "properties"), "sandbox",
                        json_pack("{ss ss}", "type", "string", "description", sandbox->help));
    if (sandbox->required)
        json_array_append_new(json_object_get(schema, "required"), json_string("sandbox"));
    return schema;
}

/* At any depth: Pydantic puts it under `anyOf` for a secret that is optional. */
static bool holds_write_only(json_t *schema)
{
    const char *key;
    json_t *member;
    for (size_t i = 0; i < json_array_size(schema); i++)
        if (holds_write_only(json_array_get(schema, i)))
            return true;
    json_object_foreach (schema, key, member)
        if (holds_write_only(member))
            return true;
    return json_is_true(json_object_get(schema, "writeOnly"));
}

bool fp_tool_shows_arg(const fp_tool *tool, const char *name)
{
    if (tool->custom && !g_str_equal(name, "sandbox")) {
        json_t *property =
            json_object_get(json_object_get(tool->custom->schema, "properties"), name);
        return property && !holds_write_only(property);
    }
    const fp_arg *arg = fp_tool_arg(tool, name);
    return arg && !arg->secret;
}

json_t *fp_args_schema(const fp_tool *tool, fp_role role)
{
    if (tool->custom)
        return custom_schema(tool);
    json_t *properties = json_object(), *required = json_array();
    const fp_arg *arg;
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)); i++) {
        if (role < arg->role)
            continue;
        json_t *schema = json_loads(types[arg->type].schema, 0, NULL);
        json_object_set_new(schema, "description", json_string(arg->help));
        if (arg->choices)
            json_object_set_new(schema, "enum", fp_json_strings((char *const *)arg->choices));
        json_object_set_new(properties, arg->name, schema);
        if (arg->required)
            json_array_append_new(required, json_string(arg->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

const char *fp_arg_string(const fp_call *call, const char *name)
{
    return json_string_value(json_object_get(call->args, name));
}

bool fp_arg_boolean(const fp_call *call, const char *name)
{
    return json_is_true(json_object_get(call->args, name));
}

int64_t fp_arg_integer(const fp_call *call, const char *name, int64_t fallback)
{
    const json_t *value = json_object_get(call->args, name);
    return value ? json_integer_value(value) : fallback;
}

double fp_arg_number(const fp_call *call, const char *name, double fallback)
{
    const json_t *value = json_object_get(call->args, name);
    return value ? json_number_value(value) : fallback;
}

/* The server opens the path, and to it these would be its own descriptors. */
static bool is_stream(const char *path)
{
    static const char *const names[] = { "-", "/dev/stdin", "/dev/stdout", "/dev/stderr", NULL };
    return g_strv_contains(names, path) || fp_path_within(path, "/dev/fd") ||
           fp_path_within(path, "/proc/self");
}

char *fp_caller_path(const fp_caller *caller, const char *path, fp_error *err)
{
    if (is_stream(path)) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "%.200s is a stream; name a file, or use - where the command's help has it",
                     path);
        return NULL;
    }
    if (g_path_is_absolute(path))
        return g_strdup(path);
    const char *home = g_environ_getenv(caller->environment, "HOME");
    if (home && g_path_is_absolute(home) && fp_path_within(path, "~")) /* as in --out=~/runs */
        return g_strconcat(home, path + 1, NULL);
    if (!*path)
        fp_error_set(err, FP_INVALID_ARGS, "a path cannot be empty");
    else if (!caller->cwd)
        fp_error_set(err, FP_NOT_FOUND, "the current folder is gone; change to one that exists");
    else
        return strcmp(path, ".") == 0 ? g_strdup(caller->cwd)
                                      : g_build_filename(caller->cwd, path, NULL);
    return NULL;
}

char *fp_caller_real_path(const fp_caller *caller, const char *path, fp_error *err)
{
    g_autofree char *absolute = fp_caller_path(caller, path, err);
    if (!absolute || g_strcmp0(absolute, caller->cwd) == 0)
        return g_steal_pointer(&absolute);
    char *real = realpath(absolute, NULL);
    if (!real)
        fp_error_set_errno(err, "find %s", path);
    return real;
}

const fp_arg *fp_tool_arg_meaning(const fp_tool *tool, fp_meaning meaning)
{
    const fp_arg *lists[] = { tool->args, tool->shared_args };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const fp_arg *arg = lists[i]; arg && arg->name; arg++)
            if (arg->means == meaning)
                return arg;
    return NULL;
}

json_t *fp_arg_meaning(const fp_call *call, fp_meaning meaning)
{
    const fp_arg *arg = fp_tool_arg_meaning(call->tool, meaning);
    return arg ? json_object_get(call->args, arg->name) : NULL;
}
