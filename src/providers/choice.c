#include "providers/choice.h"

#include "providers/kinds.h"
#include "services/fields.h"
#include "services/loan.h"
#include "services/store.h"

void fp_provider_choice_clear(fp_provider_choice *choice)
{
    g_clear_pointer(&choice->name, g_free);
    g_clear_pointer(&choice->config, json_decref);
    g_clear_pointer(&choice->service, fp_service_unref);
    g_clear_pointer(&choice->lent, g_strfreev);
}

int fp_provider_choose(const char *tenant, const char *name, char **environment,
                       fp_provider_choice *choice, fp_error *err)
{
    g_autofree char *usual = NULL;
    if (!name && fp_service_default(tenant, FP_RUNS_SANDBOXES, &usual, err) < 0)
        return -1;
    name = name ? name : usual;
    if (!name || g_str_equal(name, fp_providers[0]->name)) {
        *choice =
            (fp_provider_choice){ fp_providers[0], g_strdup(fp_providers[0]->name), json_object() };
        return 0;
    }
    g_autoptr(fp_service) service = fp_service_find(tenant, name, err);
    if (!service || fp_service_check_purpose(service, FP_RUNS_SANDBOXES, err) < 0)
        return -1;
    /* The variables of a provider on this machine become a sandbox's options: see admission.c. */
    bool is_local = service->kind->administrators;
    g_auto(GStrv) lent = is_local || tenant ? NULL : fp_loan_select(service->kind, environment);
    const fp_provider *provider = fp_provider_named(service->kind->name, err);
    if (!provider || fp_fields_complete(service, is_local ? (char *[]){ NULL } : lent, err) < 0)
        return -1;
    /* A registry's credential helper may want any variable. */
    if (provider->takes_image && is_local && !tenant)
        lent = g_strdupv(environment);
    *choice = (fp_provider_choice){ provider, g_strdup(name), fp_provider_config(provider, service),
                                    fp_service_ref(service), g_steal_pointer(&lent) };
    return 0;
}
