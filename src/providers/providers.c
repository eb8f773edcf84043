#include "providers/provider.h"

#include "providers/docker/docker.h"
#include "providers/local/local.h"
#include "providers/native/guarantees.h"
#include "providers/remote/remote.h"

static json_t *native_guarantees(G_GNUC_UNUSED const json_t *config)
{
    return fp_native_guarantees();
}

static const fp_provider native = { "native", "this machine", .takes_image = true,
                                    .guarantees = native_guarantees };

const fp_provider *const fp_providers[] = {
    &native,          &fp_provider_directory, &fp_provider_host, &fp_provider_docker,
    &fp_provider_ssh, &fp_provider_e2b,       &fp_provider_aws,  NULL,
};

const fp_provider *fp_provider_named(const char *name, fp_error *err)
{
    for (const fp_provider *const *each = fp_providers; *each; each++)
        if (g_str_equal((*each)->name, name))
            return *each;
    g_autoptr(GString) known = g_string_new(NULL);
    for (const fp_provider *const *each = fp_providers; *each; each++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*each)->name);
    fp_error_set(err, FP_NOT_FOUND, "there is no provider named %s; there are %s", name,
                 known->str);
    return NULL;
}

static int refuse_key(const fp_provider *provider, const char *key, fp_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const fp_provider_option *each = provider->options; each && each->name; each++) {
        if (g_str_equal(each->name, key))
            return 0;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", each->name);
    }
    return fp_fail(err, FP_INVALID_ARGS, "the %s provider has no option %s; it has %s",
                   provider->name, key, known->len ? known->str : "none");
}

int fp_provider_check_config(const fp_provider *provider, const json_t *config, fp_error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)config, key, value) {
        if (refuse_key(provider, key, err) < 0)
            return -1;
        if (!json_is_string(value))
            return fp_fail(err, FP_INVALID_ARGS, "the option %s takes a string", key);
    }
    for (const fp_provider_option *each = provider->options; each && each->name; each++)
        if (each->required && !json_object_get(config, each->name))
            return fp_fail(err, FP_MISSING_ARGS, "the %s provider needs the option %s: %s",
                           provider->name, each->name, each->help);
    return 0;
}
