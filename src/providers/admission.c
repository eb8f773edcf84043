#include "providers/admission.h"

#include "services/loan.h"
#include "services/store.h"

const fp_provider *fp_provider_of(const fp_settings *settings)
{
    /* One that this build does not know is taken for the worst. */
    static const fp_provider unknown = { "unknown", "an unknown provider",
                                         .network = FP_NETWORK_OPEN, .unconfined = true };
    fp_error ignored;
    const fp_provider *provider = fp_is_native(settings)
                                      ? fp_providers[0]
                                      : fp_provider_named(settings->provider.kind, &ignored);
    return provider ? provider : &unknown;
}

static void apply_options(json_t *config, char **options)
{
    for (; options && *options; options++) {
        g_auto(GStrv) parts = g_strsplit(*options, "=", 2);
        json_object_set_new(config, parts[0], fp_json_bytes(parts[1]));
    }
}

/* They are stored in the clear. */
static int keep_options(fp_settings *settings, const fp_provider_choice *choice,
                        const json_t *given, char **environment, fp_error *err)
{
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (const fp_provider_option *each = choice->provider->options; each && each->name; each++) {
        const char *value = fp_provider_setting(given, each->name);
        if (value && each->secret)
            return fp_fail(err, FP_INVALID_ARGS,
                           "%s is a secret; store it with `forkpen provider add`", each->name);
        if (!value && each->variable && !each->secret && !settings->owner.tenant &&
            !json_object_get(choice->config, each->name))
            value = g_environ_getenv(environment, each->variable);
        g_autofree char *option = value ? g_strconcat(each->name, "=", value, NULL) : NULL;
        if (option)
            g_strv_builder_add(kept, option);
    }
    settings->provider.options = g_strv_builder_end(kept);
    return 0;
}

int fp_provider_assign(fp_settings *settings, const char *name, const json_t *options,
                       char **environment, fp_error *err)
{
    g_auto(fp_provider_choice) choice = { 0 };
    if (fp_provider_choose(settings->owner.tenant, name, environment, &choice, err) < 0)
        return -1;
    if (!choice.provider->start)
        return fp_provider_check_config(choice.provider, options, err);
    settings->provider.name = g_strdup(choice.name);
    settings->provider.kind = g_strdup(choice.provider->name);
    settings->provider.loan = choice.lent ? fp_loan_keep(choice.lent) : NULL;
    if (keep_options(settings, &choice, options, environment, err) < 0)
        return -1;
    g_autoptr(json_t) config = json_copy(choice.config);
    apply_options(config, settings->provider.options);
    if (options)
        json_object_update(config, (json_t *)options);
    return fp_provider_check_config(choice.provider, config, err);
}

int fp_provider_recall(const fp_settings *settings, fp_provider_choice *choice, fp_error *err)
{
    if (fp_is_native(settings)) {
        *choice = (fp_provider_choice){ fp_providers[0], g_strdup("native"), json_object() };
        return 0;
    }
    g_auto(GStrv) lent = fp_loan_recall(settings->provider.loan);
    if (fp_provider_choose(settings->owner.tenant, settings->provider.name, lent, choice, err) < 0)
        return -1;
    if (choice->provider != fp_provider_of(settings))
        return fp_fail(
            err, FP_CONFLICT,
            "the provider %s was of the kind %s when this sandbox was made; add it again",
            settings->provider.name, settings->provider.kind);
    g_autoptr(json_t) stored = choice->config;
    choice->config = json_copy(stored);
    /* Only the administrator gives options, whatever an imported record says. */
    if (!settings->owner.tenant)
        apply_options(choice->config, settings->provider.options);
    return 0;
}

/* `service` is NULL if it has been removed, and then nothing can run. */
static char *account_in(const fp_provider *provider, const fp_service *service)
{
    const json_t *values = service ? service->values : NULL;
    const char *user = fp_provider_setting(values, "user"),
               *host = fp_provider_setting(values, "host");
    return user && host ? g_strconcat(user, "@", host, NULL) : g_strdup(provider->name);
}

char *fp_provider_account(const fp_provider_choice *choice)
{
    return choice->provider->unconfined ? account_in(choice->provider, choice->service) : NULL;
}

char *fp_provider_account_of(const fp_settings *settings)
{
    fp_error ignored;
    const fp_provider *provider = fp_provider_of(settings);
    if (!provider->unconfined)
        return NULL;
    g_autoptr(fp_service) service =
        fp_service_find(settings->owner.tenant, settings->provider.name, &ignored);
    return account_in(provider, service);
}

static bool has_any(char *const *list)
{
    return list && *list;
}

static const char *beyond_network(const fp_provider *provider, const fp_settings *settings)
{
    const fp_policy *policy = settings->policy;
    bool is_open = provider->network == FP_NETWORK_OPEN;
    if (has_any(settings->network.allow))
        return "a network rule (--allow-net, or a default in `forkpen net ls`)";
    if (policy->network.allow->len > 0 || policy->network.asks_unlisted ||
        (is_open && policy->network.deny->len > 0))
        return "the policy's network rules";
    if (has_any(settings->network.publish))
        return "--publish";
    if (has_any(settings->network.secrets))
        return "--secret";
    return is_open && settings->offline ? "being offline, as a command under review must be" : NULL;
}

static const char *beyond(const fp_provider *provider, const fp_settings *settings)
{
    if (settings->limits.cpus > 0 && !(provider->kernel_limits & FP_LIMIT_BIT(FP_LIMIT_CPUS)))
        return "a limit on cpus";
    if (settings->image.reference && !provider->takes_image)
        return "--image";
    if (has_any(settings->read_only) && !provider->shares_files)
        return "--ro";
    if (settings->furnishing.requirements && !provider->installs_requirements)
        return "a skill's requirements";
    if (has_any(settings->policy->paths.read_only))
        return "the policy's read-only paths";
    if (has_any(settings->policy->programs))
        return "the policy's list of programs";
    return beyond_network(provider, settings);
}

int fp_provider_admit(const fp_settings *settings, fp_error *err)
{
    const fp_provider *provider = fp_provider_of(settings);
    const char *what = fp_is_native(settings) ? NULL : beyond(provider, settings);
    return what ? fp_fail(err, FP_UNSUPPORTED,
                          "the %s provider cannot honour %s; leave that out, or use the native "
                          "provider",
                          provider->name, what)
                : 0;
}

json_t *fp_provider_guarantees(const fp_provider_choice *choice)
{
    static const char *const networks[] = { "proxy only", "none", "open" };
    const fp_provider *provider = choice->provider;
    json_t *all =
        json_pack("{ss ss ss sb}", "provider", provider->name, "project", "copied", "network",
                  networks[provider->network], "isolated", !provider->unconfined);
    if (provider->guarantees)
        json_object_update_new(all, provider->guarantees(choice->config));
    return all;
}

json_t *fp_provider_limits(const fp_provider *provider)
{
    static const fp_limit differing[] = { FP_LIMIT_CPUS, FP_LIMIT_MEMORY, FP_LIMIT_PIDS };
    json_t *limits = fp_limits_describe();
    for (size_t i = 0; provider->start && i < G_N_ELEMENTS(differing); i++) {
        fp_limit limit = differing[i];
        const char *how = provider->kernel_limits & FP_LIMIT_BIT(limit) ? "kernel"
                          : limit == FP_LIMIT_CPUS                      ? "unsupported"
                                                                        : "polled";
        json_object_set_new(json_object_get(limits, fp_limit_name(limit)), "enforced",
                            json_string(how));
    }
    return limits;
}
