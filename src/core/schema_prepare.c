#include "core/schema.h"

#include <stdbool.h>

#include "core/schema_pattern.h"
#include "policy/shell/text.h"

#define TYPES "object array string number integer boolean null"

enum {
    MAX_DEPTH = 16,
    MOST_PARTS = 2000,
};

typedef enum {
    UNKNOWN,
    DROPPED,
    ANYTHING,
    TEXT,
    PATTERN,
    FLAG,
    NUMBER,
    STEP,
    COUNT,
    TYPE,
    VALUES,
    NAMES,
    SCHEMA,
    SCHEMAS,
    SCHEMA_MAP,
} shape;

static const struct {
    const char *keywords, *expected;
} shapes[] = {
    [DROPPED] = { "$schema $id $defs definitions $comment $ref discriminator" },
    [ANYTHING] = { "const default examples" },
    [TEXT] = { "title description format contentEncoding contentMediaType", "a string" },
    [PATTERN] = { "pattern", "a regular expression" },
    [FLAG] = { "uniqueItems readOnly writeOnly deprecated", "true or false" },
    [NUMBER] = { "minimum maximum exclusiveMinimum exclusiveMaximum", "a number" },
    [STEP] = { "multipleOf", "a number above 0" },
    [COUNT] = { "minLength maxLength minItems maxItems minProperties maxProperties",
                "a whole number, 0 or more" },
    [TYPE] = { "type", "one or several of: " TYPES },
    [VALUES] = { "enum", "an array" },
    [NAMES] = { "required", "an array of strings" },
    [SCHEMA] = { "items additionalProperties propertyNames not" },
    [SCHEMAS] = { "prefixItems allOf anyOf oneOf", "an array of schemas" },
    [SCHEMA_MAP] = { "properties", "an object of schemas" },
};

typedef struct {
    json_t *root;
    int parts;
    fp_error *err;
} preparer;

static shape shape_of(const char *keyword)
{
    shape found = SCHEMA_MAP;
    while (found != UNKNOWN && !fp_is_one_of(keyword, shapes[found].keywords))
        found--;
    return found == UNKNOWN && g_str_has_prefix(keyword, "x-") ? DROPPED : found;
}

static bool is_type_name(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && fp_is_one_of(text, TYPES);
}

static bool holds_only(const json_t *array, bool types)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!(types ? is_type_name(json_array_get(array, i))
                    : json_is_string(json_array_get(array, i))))
            return false;
    return json_is_array(array);
}

static bool fits(shape wanted, const json_t *value)
{
    switch (wanted) {
    case TEXT:
        return json_is_string(value);
    case PATTERN:
        return json_is_string(value) && fp_schema_pattern_is_valid(json_string_value(value));
    case FLAG:
        return json_is_boolean(value);
    case NUMBER:
        return json_is_number(value);
    case STEP:
        return json_number_value(value) > 0;
    case COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0;
    case TYPE:
        return is_type_name(value) || holds_only(value, true);
    case NAMES:
        return holds_only(value, false);
    case VALUES:
    case SCHEMAS:
        return json_array_size(value) > 0;
    case SCHEMA_MAP:
        return json_is_object(value);
    default:
        return true;
    }
}

static json_t *prepare(preparer *in, json_t *schema, int depth);

static json_t *prepare_each(preparer *in, json_t *schemas, int depth)
{
    g_autoptr(json_t) copy = json_is_array(schemas) ? json_array() : json_object();
    const char *name;
    json_t *member;
    for (size_t i = 0; i < json_array_size(schemas); i++)
        if (json_array_append_new(copy, prepare(in, json_array_get(schemas, i), depth)) < 0)
            return NULL;
    json_object_foreach (schemas, name, member) {
        if (json_object_set_new(copy, name, prepare(in, member, depth)) < 0) {
            fp_error_prefix(in->err, "%.40s", name);
            return NULL;
        }
    }
    return g_steal_pointer(&copy);
}

static int copy_keyword(preparer *in, const char *keyword, json_t *value, json_t *copy, int depth)
{
    shape wanted = shape_of(keyword);
    if (wanted == UNKNOWN)
        return fp_fail(in->err, FP_UNSUPPORTED,
                       "'%.40s' is no keyword that forkpen enforces; remove it", keyword);
    if (!fits(wanted, value))
        return fp_fail(in->err, FP_INVALID_ARGS, "%s must be %s", keyword, shapes[wanted].expected);
    if (wanted == DROPPED)
        return 0;
    return json_object_set_new(copy, keyword,
                               wanted == SCHEMA  ? prepare(in, value, depth + 1)
                               : wanted > SCHEMA ? prepare_each(in, value, depth + 1)
                                                 : json_incref(value));
}

/* One step of a JSON Pointer, as it is written in a URL. */
static json_t *step_into(json_t *value, const char *step)
{
    guint64 index;
    if (json_is_array(value) && g_ascii_string_to_unsigned(step, 10, 0, G_MAXINT, &index, NULL))
        return json_array_get(value, index);
    g_autofree char *unescaped = g_uri_unescape_string(step, NULL);
    g_autoptr(GString) name = g_string_new(unescaped ? unescaped : step);
    g_string_replace(name, "~1", "/", 0);
    g_string_replace(name, "~0", "~", 0);
    return json_object_get(value, name->str);
}

/* Takes over `copy`, which has the keywords that stood beside the reference. */
static json_t *write_out(preparer *in, const json_t *reference, json_t *copy, int depth)
{
    g_autoptr(json_t) beside = copy;
    const char *text = json_string_value(reference);
    json_t *target = text && g_str_has_prefix(text, "#/") ? in->root : NULL;
    g_auto(GStrv) steps = g_strsplit(target ? text + 2 : "", "/", -1);
    for (char **step = steps; *step; step++)
        target = step_into(target, *step);
    if (!target) {
        fp_error_set(in->err, FP_UNSUPPORTED,
                     "$ref must name a part of this schema, as #/$defs/NAME does");
        return NULL;
    }
    json_t *meant = prepare(in, target, depth + 1);
    if (!meant || json_object_size(beside) == 0)
        return meant;
    if (!json_object_get(beside, "allOf"))
        json_object_set_new(beside, "allOf", json_array());
    json_array_append_new(json_object_get(beside, "allOf"), meant);
    return g_steal_pointer(&beside);
}

static int check_room(preparer *in, const json_t *schema, int depth)
{
    if (!json_is_object(schema) && !json_is_boolean(schema))
        return fp_fail(in->err, FP_INVALID_ARGS, "a schema must be an object, true or false");
    if (depth > MAX_DEPTH)
        return fp_fail(in->err, FP_TOO_LARGE,
                       "the schema refers to itself or nests more than %d deep; flatten it",
                       MAX_DEPTH);
    return ++in->parts > MOST_PARTS
               ? fp_fail(in->err, FP_TOO_LARGE, "the schema has over %d parts; simplify it",
                         MOST_PARTS)
               : 0;
}

static json_t *prepare(preparer *in, json_t *schema, int depth)
{
    if (check_room(in, schema, depth) < 0)
        return NULL;
    if (json_is_boolean(schema))
        return schema;
    g_autoptr(json_t) copy = json_object();
    const char *keyword;
    json_t *value;
    json_object_foreach (schema, keyword, value)
        if (copy_keyword(in, keyword, value, copy, depth) < 0)
            return NULL;
    const json_t *reference = json_object_get(schema, "$ref");
    return reference ? write_out(in, reference, g_steal_pointer(&copy), depth)
                     : g_steal_pointer(&copy);
}

json_t *fp_schema_prepare(json_t *schema, fp_error *err)
{
    return prepare(&(preparer){ schema, 0, err }, schema, 0);
}
