#include "mutate.h"

#include <string.h>

#include "base/json.h"

static size_t below(GRand *dice, size_t bound)
{
    return bound ? (size_t)g_rand_int_range(dice, 0, (gint32)bound) : 0;
}

static void *some_member(json_t *object, GRand *dice)
{
    void *at = json_object_iter(object);
    for (size_t skipped = below(dice, json_object_size(object)); skipped > 0; skipped--)
        at = json_object_iter_next(object, at);
    return at;
}

static json_t *some_child(json_t *value, GRand *dice)
{
    return json_is_object(value) ? json_object_iter_value(some_member(value, dice))
                                 : json_array_get(value, below(dice, json_array_size(value)));
}

static json_t *some_container(json_t *value, GRand *dice)
{
    json_t *child = some_child(value, dice);
    bool goes_on = (json_is_object(child) || json_is_array(child)) && below(dice, 4) > 0;
    return goes_on ? some_container(child, dice) : value;
}

static json_t *mutated_string(const char *old)
{
    char text[256];
    size_t size = MIN(g_strlcpy(text, old, sizeof text), sizeof text - 1);
    return json_stringn_nocheck(text, LLVMFuzzerMutate((uint8_t *)text, size, sizeof text));
}

static json_t *replacement(json_t *old, json_t *whole, GRand *dice)
{
    static const char *const odd[] = {
        "null",
        "true",
        "false",
        "0",
        "1",
        "-1",
        "0.5",
        "1e308",
        "[]",
        "{}",
        "[{}]",
        "\"\"",
        "[\"\"]",
        "1e-300",
        "2147483648",
        "9223372036854775807",
        "-9223372036854775808",
    };
    json_t *other = some_child(some_container(whole, dice), dice);
    if (json_is_string(old) && below(dice, 3) > 0)
        return mutated_string(json_string_value(old));
    return other && g_rand_boolean(dice)
               ? json_deep_copy(other)
               : json_loads(odd[below(dice, G_N_ELEMENTS(odd))], JSON_DECODE_ANY, NULL);
}

static void mutate_array(json_t *array, json_t *whole, GRand *dice)
{
    size_t index = below(dice, json_array_size(array)), choice = below(dice, 4);
    if (choice == 0)
        json_array_remove(array, index);
    else
        (choice == 1 ? json_array_insert_new : json_array_set_new)(
            array, index, replacement(json_array_get(array, index), whole, dice));
}

/* Removes or replaces a member, or adds one under a name that is changed or from elsewhere. */
static void mutate_object(json_t *object, json_t *whole, GRand *dice)
{
    size_t choice = below(dice, 6);
    void *member = some_member(choice == 0 ? some_container(whole, dice) : object, dice);
    const char *name = member ? json_object_iter_key(member) : "";
    g_autoptr(json_t) key = choice == 1 ? mutated_string(name) : json_string(name);
    json_t *value = json_object_iter_value(member);
    if (choice == 2)
        json_object_del(object, json_string_value(key));
    else
        json_object_set_new(object, json_string_value(key),
                            choice < 2 ? json_deep_copy(value) : replacement(value, whole, dice));
}

/* Mostly the outermost, since that holds the others. */
static const char *some_opening(const char *data, size_t size, GRand *dice)
{
    const char *at = data + below(dice, size);
    while (at > data && at[-1] != '\0' && at[-1] != '\n')
        at--;
    while (at < data + size && *at != '{' && *at != '[')
        at++;
    return at;
}

size_t mutate_json(char *data, size_t size, size_t room, GRand *dice)
{
    json_error_t reading;
    size_t start = (size_t)(some_opening(data, size, dice) - data);
    g_autoptr(json_t) whole =
        json_loadb(data + start, size - start, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &reading);
    if (!whole)
        return 0;
    json_t *container = some_container(whole, dice);
    (json_is_array(container) ? mutate_array : mutate_object)(container, whole, dice);
    g_autofree char *text = json_dumps(whole, JSON_COMPACT);
    size_t end = start + (size_t)reading.position, length = text ? strlen(text) : 0;
    if (!text || start + length + size - end > room)
        return 0;
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return start + length + size - end;
}

GString *stretch(const char *data, size_t size, size_t wanted, GRand *dice)
{
    GString *input = g_string_new_len(data, (gssize)size);
    size_t stretches = 1 + below(dice, 2), end = size;
    for (size_t i = 1; i <= stretches && end > 0; i++) {
        size_t start = below(dice, end), longest = (size_t)1 << below(dice, 7);
        size_t length = 1 + below(dice, MIN(end - start, longest));
        g_autoptr(GString) copies = g_string_new(NULL);
        while (input->len + copies->len < wanted * i / stretches)
            g_string_append_len(copies, data + start, (gssize)length);
        g_string_insert_len(input, (gssize)start, copies->str, (gssize)copies->len);
        end = start;
    }
    return input;
}
