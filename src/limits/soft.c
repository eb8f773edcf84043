#include "limits/soft.h"

#include "base/clock.h"
#include "base/units.h"

const fp_limit fp_resources[FP_RESOURCE_COUNT] = { FP_LIMIT_CPUS, FP_LIMIT_MEMORY, FP_LIMIT_PIDS,
                                                   FP_LIMIT_DISK };

const char *const fp_soft_actions[] = { "log", "warn", "stop", "kill", NULL };

double fp_amount_of(const fp_amounts *amounts, fp_limit resource)
{
    switch (resource) {
    case FP_LIMIT_CPUS:
        return amounts->cpus;
    case FP_LIMIT_MEMORY:
        return (double)amounts->memory;
    case FP_LIMIT_PIDS:
        return (double)amounts->pids;
    default:
        return (double)amounts->disk;
    }
}

char *fp_amount_describe(fp_limit resource, double amount)
{
    if (resource == FP_LIMIT_CPUS)
        return g_strdup_printf("%.3g CPUs", amount);
    return resource == FP_LIMIT_PIDS ? g_strdup_printf("%.0f processes", amount)
                                     : g_strdup(fp_format_size((int64_t)amount).text);
}

int fp_soft_limits_check(const fp_soft_limits *soft, const fp_limits *hard, fp_error *err)
{
    const fp_amounts ceilings = fp_limits_amounts(hard);
    bool any = false;
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++) {
        const char *name = fp_limit_name(fp_resources[i]);
        double amount = fp_amount_of(&soft->amounts, fp_resources[i]);
        double ceiling = fp_amount_of(&ceilings, fp_resources[i]);
        any |= amount > 0;
        if (ceiling <= 0 || amount < ceiling)
            continue;
        g_autofree char *text = fp_amount_describe(fp_resources[i], ceiling);
        return fp_fail(err, FP_INVALID_ARGS,
                       "the soft %s limit is not below the hard one of %s; lower it or raise --%s",
                       name, text, name);
    }
    if (!any && (soft->action || soft->after_s > 0 || soft->violations))
        return fp_fail(err, FP_INVALID_ARGS,
                       "there is no soft limit to act on; add one, such as --soft-memory 1g");
    return 0;
}

bool fp_excursion_note(fp_excursion *excursion, bool over, gint64 now)
{
    bool is_new = over && !excursion->over;
    excursion->over = over;
    if (is_new)
        *excursion = (fp_excursion){ true, false, now, excursion->violations + 1 };
    return is_new;
}

bool fp_excursion_calls_for_action(fp_excursion *excursion, const fp_soft_limits *soft, gint64 now)
{
    if (!excursion->over || excursion->acted)
        return false;
    bool too_often =
        soft->violations ? excursion->violations % soft->violations == 0 : soft->after_s == 0;
    return excursion->acted = too_often || now >= fp_deadline(excursion->since, soft->after_s);
}
