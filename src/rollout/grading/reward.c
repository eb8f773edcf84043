#include "rollout/grading/reward.h"

#include <math.h>

static int read_named(const char *text, json_t *grade, fp_error *err)
{
    g_autoptr(json_t) rewards = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_t *value, *reward = json_object_get(rewards, "reward");
    const char *name;
    bool is_sound = json_object_size(rewards) > 0;
    json_object_foreach (rewards, name, value) {
        is_sound &= json_is_number(value);
        reward = json_object_size(rewards) == 1 ? value : reward;
    }
    if (!is_sound)
        return fp_fail(err, FP_CORRUPT, "'%.60s' is not an object of numbers", text);
    json_object_set(grade, "rewards", rewards);
    return json_object_set_new(grade, "reward",
                               reward ? json_real(json_number_value(reward)) : json_null());
}

int fp_reward_read(const char *text, json_t *grade, fp_error *err)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    if (*bare == '{')
        return read_named(bare, grade, err);
    char *end;
    double reward = g_ascii_strtod(bare, &end);
    if (end == bare || *end || !isfinite(reward))
        return fp_fail(err, FP_CORRUPT, "'%.60s' is not a number", bare);
    return json_object_set_new(grade, "reward", json_real(reward));
}

char *fp_last_line(const char *text)
{
    g_autofree char *bare = g_strchomp(g_strdup(text ? text : ""));
    const char *newline = strrchr(bare, '\n');
    return g_strchug(g_strdup(newline ? newline + 1 : bare));
}

static char *bare_text(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\r\n", -1);
    return g_strstrip(g_strjoinv("\n", lines));
}

bool fp_answer_matches(const char *answer, const char *expected)
{
    g_autofree char *whole = bare_text(answer);
    g_autofree char *wanted = bare_text(expected);
    g_autofree char *last = fp_last_line(whole);
    return g_str_equal(whole, wanted) || g_str_equal(last, wanted);
}

bool fp_answer_is_number(const char *answer, const json_t *number)
{
    g_autofree char *last = fp_last_line(answer);
    g_autoptr(json_t) given = number ? json_loads(last, JSON_DECODE_ANY, NULL) : NULL;
    if (json_is_integer(given) && json_is_integer(number)) /* A double would round large ones. */
        return json_equal(given, number);
    return json_is_number(given) && json_number_value(given) == json_number_value(number);
}
