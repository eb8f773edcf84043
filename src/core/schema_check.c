#include "core/schema.h"

#include <math.h>
#include <stdbool.h>

#include "core/schema_pattern.h"
#include "ledger/canonical.h"

enum {
    PATIENCE_US = G_USEC_PER_SEC
};

typedef struct {
    GString *place;
    gint64 deadline;
    fp_error *err; /* FP_TOO_LARGE says that it could not tell, which no `not` or `anyOf` excuses */
} checker;

#define fail(in, format, ...) \
    fp_fail((in)->err, FP_INVALID_ARGS, "%.200s " format, (in)->place->str, ##__VA_ARGS__)

static int check(checker *in, json_t *schema, json_t *value);

static bool has_type(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    double number = json_number_value(value);
    return g_str_equal(type, "integer") ? json_is_number(value) && number == trunc(number)
                                        : g_str_equal(type, names[json_typeof(value)]);
}

static int check_type(checker *in, json_t *types, const json_t *value)
{
    bool fits = !types || (json_is_string(types) && has_type(value, json_string_value(types)));
    for (size_t i = 0; i < json_array_size(types); i++)
        fits |= has_type(value, json_string_value(json_array_get(types, i)));
    g_autofree char *shown = fits ? NULL : fp_json_text(types, JSON_ENCODE_ANY);
    return fits ? 0 : fail(in, "must be of type %s", shown);
}

/* By canonical text, in which 1 and 1.0 are alike. */
static char *identity(json_t *value)
{
    return g_string_free(fp_canonical(value), FALSE);
}

static int check_among(checker *in, json_t *choices, json_t *value)
{
    if (!choices)
        return 0;
    g_autofree char *given = identity(value);
    for (size_t i = 0; i < json_array_size(choices); i++) {
        g_autofree char *choice = identity(json_array_get(choices, i));
        if (g_str_equal(choice, given))
            return 0;
    }
    g_autofree char *shown = fp_json_text(choices, 0);
    return fail(in, "must be one of %.400s", shown);
}

static int check_count(checker *in, const json_t *schema, const char *of, size_t count,
                       const char *unit)
{
    g_autofree char *min = g_strconcat("min", of, NULL), *max = g_strconcat("max", of, NULL);
    const json_t *least = json_object_get(schema, min), *most = json_object_get(schema, max);
    if (least && (json_int_t)count < json_integer_value(least))
        return fail(in, "must have at least %lld %s", json_integer_value(least), unit);
    if (most && (json_int_t)count > json_integer_value(most))
        return fail(in, "may have at most %lld %s", json_integer_value(most), unit);
    return 0;
}

static int check_number(checker *in, const json_t *schema, double number)
{
    static const struct {
        const char *keyword, *words;
        double sign;
        bool excludes;
    } bounds[] = { { "minimum", "at least", 1, false },
                   { "maximum", "at most", -1, false },
                   { "exclusiveMinimum", "above", 1, true },
                   { "exclusiveMaximum", "below", -1, true } };
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        const json_t *bound = json_object_get(schema, bounds[i].keyword);
        double room = (number - json_number_value(bound)) * bounds[i].sign;
        if (bound && (room < 0 || (room == 0 && bounds[i].excludes)))
            return fail(in, "must be %s %.15g", bounds[i].words, json_number_value(bound));
    }
    double step = json_number_value(json_object_get(schema, "multipleOf"));
    /* 0.3 is a multiple of 0.1, though no double is exactly either. */
    return step > 0 && fabs(remainder(number, step)) > fabs(number) * 0x1p-52
               ? fail(in, "must be a multiple of %.15g", step)
               : 0;
}

static int check_pattern(checker *in, const char *pattern, const char *text, size_t size)
{
    int found = fp_schema_pattern_search(pattern, text, size);
    if (found < 0)
        return fp_fail(in->err, FP_TOO_LARGE,
                       "%.200s is too long to match against its pattern; shorten it",
                       in->place->str);
    return found ? 0 : fail(in, "must match %.200s", pattern);
}

static int check_string(checker *in, const json_t *schema, const json_t *value)
{
    const char *text = json_string_value(value);
    const char *pattern = json_string_value(json_object_get(schema, "pattern"));
    size_t size = json_string_length(value), characters = 0;
    for (size_t i = 0; i < size; i++)
        characters += (text[i] & 0xc0) != 0x80;
    if (check_count(in, schema, "Length", characters, "characters") < 0)
        return -1;
    return pattern ? check_pattern(in, pattern, text, size) : 0;
}

static int check_part(checker *in, json_t *schema, json_t *value, const char *step)
{
    size_t length = in->place->len;
    g_string_append_printf(in->place, "%s%.64s", length ? "." : "", step);
    int status = schema ? check(in, schema, value) : 0;
    g_string_truncate(in->place, length);
    return status;
}

static int check_array(checker *in, const json_t *schema, const json_t *array)
{
    bool is_set = json_is_true(json_object_get(schema, "uniqueItems"));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(array); i++) {
        char step[24];
        snprintf(step, sizeof step, "%zu", i);
        json_t *item = json_array_get(array, i);
        json_t *own = json_array_get(json_object_get(schema, "prefixItems"), i);
        json_t *rule = own ? own : json_object_get(schema, "items");
        if (check_part(in, rule ? rule : json_true(), item, step) < 0)
            return -1;
        if (is_set && !g_hash_table_add(seen, identity(item)))
            return fail(in, "must not hold an item twice");
    }
    return check_count(in, schema, "Items", json_array_size(array), "items");
}

static int check_object(checker *in, const json_t *schema, json_t *object)
{
    const char *name;
    json_t *member, *required = json_object_get(schema, "required");
    json_object_foreach (object, name, member) {
        json_t *own = json_object_get(json_object_get(schema, "properties"), name);
        g_autoptr(json_t) key = fp_json_bytes(name);
        if (check_part(in, json_object_get(schema, "propertyNames"), key, name) < 0 ||
            check_part(in, own ? own : json_object_get(schema, "additionalProperties"), member,
                       name) < 0)
            return -1;
    }
    for (size_t i = 0; i < json_array_size(required); i++)
        if (!json_object_get(object, name = json_string_value(json_array_get(required, i))))
            return fp_fail(in->err, FP_MISSING_ARGS, "%.200s needs '%.64s'", in->place->str, name);
    return check_count(in, schema, "Properties", json_object_size(object), "members");
}

/* 1 if it fits, 0 if not, and -1 if that cannot be told. */
static int try(checker *in, json_t *schema, json_t *value)
{
    return check(in, schema, value) == 0 ? 1 : in->err->code == FP_TOO_LARGE ? -1 : 0;
}

static int check_choice(checker *in, const json_t *schemas, json_t *value, bool just_one)
{
    int fitting = 0;
    for (size_t i = 0; i < json_array_size(schemas); i++) {
        int fits = try(in, json_array_get(schemas, i), value);
        if (fits < 0)
            return -1;
        fitting += fits;
    }
    if (!schemas || fitting == 1 || (fitting > 1 && !just_one))
        return 0;
    return fail(in, "must fit %s of the forms that its schema lists",
                just_one ? "exactly one" : "one");
}

static int check_combinations(checker *in, const json_t *schema, json_t *value)
{
    json_t *all = json_object_get(schema, "allOf"), *excluded = json_object_get(schema, "not");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (check(in, json_array_get(all, i), value) < 0)
            return -1;
    int is_excluded = excluded ? try(in, excluded, value) : 0;
    if (is_excluded)
        return is_excluded < 0 ? -1 : fail(in, "has a form that its schema excludes");
    return check_choice(in, json_object_get(schema, "anyOf"), value, false) < 0
               ? -1
               : check_choice(in, json_object_get(schema, "oneOf"), value, true);
}

static int check(checker *in, json_t *schema, json_t *value)
{
    if (g_get_monotonic_time() > in->deadline)
        return fp_fail(in->err, FP_TOO_LARGE,
                       "checking against the schema takes over 1 s; pass less");
    if (json_is_boolean(schema))
        return json_is_true(schema) ? 0 : fail(in, "is not allowed; leave it out");
    json_t *constant = json_object_get(schema, "const");
    g_autoptr(json_t) only = constant ? json_pack("[O]", constant) : NULL;
    bool failed =
        check_type(in, json_object_get(schema, "type"), value) < 0 ||
        check_among(in, json_object_get(schema, "enum"), value) < 0 ||
        check_among(in, only, value) < 0 ||
        (json_is_number(value) && check_number(in, schema, json_number_value(value)) < 0) ||
        (json_is_string(value) && check_string(in, schema, value) < 0) ||
        (json_is_array(value) && check_array(in, schema, value) < 0) ||
        (json_is_object(value) && check_object(in, schema, value) < 0);
    return failed ? -1 : check_combinations(in, schema, value);
}

int fp_schema_check(json_t *schema, json_t *value, const char *label, fp_error *err)
{
    g_autoptr(GString) place = g_string_new(label);
    /* A pattern must not meet bytes that are not UTF-8. */
    g_autoptr(json_t) valid = fp_json_valid(value);
    return check(&(checker){ place, g_get_monotonic_time() + PATIENCE_US, err }, schema, valid);
}
