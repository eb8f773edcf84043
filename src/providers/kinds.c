#include "providers/kinds.h"

#include "services/kinds.h"

json_t *fp_provider_config(const fp_provider *provider, const fp_service *service)
{
    json_t *config = json_object();
    for (const fp_provider_option *each = provider->options; each && each->name; each++)
        if (fp_service_text(service, each->name))
            json_object_set(config, each->name, json_object_get(service->values, each->name));
    return config;
}

int fp_provider_test(const fp_service *service, json_t *report, fp_error *err)
{
    const fp_provider *provider = fp_provider_named(service->kind->name, err);
    return provider ? json_object_update_new(report, fp_provider_try(provider, service, err)) : -1;
}

/* A provider on this machine has no settings but its options. */
static const fp_field *fields_from_options(const fp_service_kind *kind)
{
    static GMutex lock;
    static GHashTable *known;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    known = known ? known : g_hash_table_new(NULL, NULL);
    GArray *fields = g_hash_table_lookup(known, kind);
    if (fields)
        return (fp_field *)fields->data;
    fp_error ignored;
    fields = g_array_new(TRUE, TRUE, sizeof(fp_field));
    for (const fp_provider_option *each = fp_provider_named(kind->name, &ignored)->options;
         each && each->name; each++) {
        fp_field field = { each->name,   FP_FIELD_TEXT,      each->help,    each->required,
                           each->secret, each->reaches_host, each->variable };
        g_array_append_val(fields, field);
    }
    g_hash_table_insert(known, (void *)kind, fields);
    return (fp_field *)fields->data;
}

#define ON_THIS_HOST(kind, about)                                      \
    const fp_service_kind fp_kind_##kind = { #kind,                    \
                                             about,                    \
                                             FP_RUNS_SANDBOXES,        \
                                             .administrators = true,   \
                                             .is_implicit = true,      \
                                             .test = fp_provider_test, \
                                             .find_fields = fields_from_options }

ON_THIS_HOST(directory, "A private folder, for a machine that forbids user namespaces");
ON_THIS_HOST(host, "This machine, with no isolation");
ON_THIS_HOST(docker, "A container of a Docker engine");
