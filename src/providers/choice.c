#include "providers/choice.h"

void fp_provider_choice_clear(fp_provider_choice *choice)
{
    g_clear_pointer(&choice->name, g_free);
    g_clear_pointer(&choice->config, json_decref);
}

int fp_provider_choose(const char *tenant, const char *name, fp_provider_choice *choice,
                       fp_error *err)
{
    const fp_provider *provider = name ? fp_provider_named(name, err) : fp_providers[0];
    if (!provider)
        return -1;
    if (tenant && provider != fp_providers[0])
        return fp_fail(err, FP_DENIED, "the %s provider is the administrator's alone", name);
    *choice = (fp_provider_choice){ provider, g_strdup(provider->name), json_object() };
    return 0;
}
