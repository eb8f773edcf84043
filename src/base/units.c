#include "base/units.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    double scale;
    const char *names[6]; /* the first is the one printed */
} unit;

static const unit time_units[] = {
    { 1e-6, { "us" } },
    { 1e-3, { "ms", "msec" } },
    { 1, { "s", "sec", "secs", "second", "seconds" } },
    { 60, { "m", "min", "mins", "minute", "minutes" } },
    { 3600, { "h", "hr", "hour", "hours" } },
    { 86400, { "d", "day", "days" } },
    { 0 },
};

static const unit size_units[] = {
    { 1, { "B", "bytes" } },
    { 0x1p10, { "KiB", "k", "ki", "kb" } },
    { 0x1p20, { "MiB", "m", "mi", "mb" } },
    { 0x1p30, { "GiB", "g", "gi", "gb" } },
    { 0x1p40, { "TiB", "t", "ti", "tb" } },
    { 0 },
};

static double scale_of(const char *name, size_t length, const unit *units)
{
    for (; units->scale; units++)
        for (const char *const *known = units->names; *known; known++)
            if (strlen(*known) == length && g_ascii_strncasecmp(*known, name, length) == 0)
                return units->scale;
    return 0;
}

/* Adds a decimal number with a unit to `*sum`, and moves past it. */
static bool add_term(const char **text, const unit *units, bool unit_optional, double *sum)
{
    const char *number_end = *text + strspn(*text, "0123456789.");
    char *parsed_to;
    double number = g_ascii_strtod(*text, &parsed_to);
    if (number_end == *text || parsed_to != number_end)
        return false;
    const char *name = number_end + strspn(number_end, " "), *end = name;
    while (g_ascii_isalpha(*end))
        end++;
    double scale = !*name && unit_optional ? 1 : scale_of(name, (size_t)(end - name), units);
    *sum += number * scale;
    *text = end + strspn(end, " ");
    return scale > 0;
}

int fp_parse_duration(const char *text, double *seconds, fp_error *err)
{
    double sum = 0;
    const char *rest = text;
    do {
        if (!add_term(&rest, time_units, rest == text, &sum))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%.40s' is not a duration; write it like 500ms, 2s or 5m", text);
    } while (*rest);
    if (sum > FP_LONGEST_DURATION_S)
        return fp_fail(err, FP_INVALID_ARGS, "'%.40s' is too long; the most is 100 years", text);
    *seconds = sum;
    return 0;
}

int fp_parse_size(const char *text, int64_t *bytes, fp_error *err)
{
    double sum = 0;
    const char *rest = text;
    if (!add_term(&rest, size_units, true, &sum) || *rest)
        return fp_fail(err, FP_INVALID_ARGS, "'%.40s' is not a size; write it like 512m or 2GiB",
                       text);
    if (sum > (double)FP_LARGEST_SIZE)
        return fp_fail(err, FP_INVALID_ARGS, "'%.40s' is too large; a size is below 8192TiB", text);
    *bytes = (int64_t)sum;
    return 0;
}

/* Uses the largest unit of which there are at least `least`. */
static fp_quantity format(double amount, const unit *units, double least)
{
    while (units[1].scale && amount >= units[1].scale * (units[1].scale > 1 ? least : 1))
        units++;
    fp_quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.10g%s", round(amount / units->scale * 10) / 10,
             units->names[0]);
    return quantity;
}

fp_quantity fp_format_duration(double seconds)
{
    return format(seconds, time_units, 2);
}

fp_quantity fp_format_size(int64_t bytes)
{
    return format((double)bytes, size_units, 1);
}
